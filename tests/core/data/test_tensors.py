"""Arrays, in files and in memory."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from hingeon.core.data import as_table, npy, open_table
from hingeon.core.errors import RefusalError
from hingeon.core.limits import Limits
from hingeon.core.model.frame import Frame
from tests.core.data.reading import block, column, refused, saved

IMAGES = np.arange(24.0).reshape(4, 2, 3)


@pytest.mark.parametrize("dtype", ["<f8", ">f4", ">i2", "u1", "f2", "U4", "S4"])
@pytest.mark.parametrize("order", "CF")
def test_memory_order_and_byte_order_do_not_matter(stored, dtype, order):
    array = IMAGES.astype(dtype, order=order)
    for table in stored(saved(np.save, array)), stored(saved(np.savez, x=array)), as_table(array):
        assert table.arrays["x"][:4] == ("x[0,0]", "x[0,1]", "x[0,2]", "x[1,0]")
        assert table.shapes == {"x": (2, 3)}
        flat = block(table, "float32")
        assert flat.flags.c_contiguous
        assert_array_equal(flat, IMAGES.reshape(4, 6).astype("float32"), strict=True)
        assert_array_equal(column(table, "x[1,0]").numbers(), IMAGES[:, 1, 0])


def test_columns_of_several_arrays_in_any_order(stored):
    table = stored(saved(np.savez_compressed, x=[[1, 2, 3], [4, 5, 6]], w=[7, 8], y=["b", "a"]))
    assert table.arrays == {"x": ("x[0]", "x[1]", "x[2]"), "w": ("w",), "y": ("y",)}
    mixed = block(table, "int32", ["x[2]", "w", "x[1]", "y", "x[0]"], y=["a", "b"], w=[8, 7])
    assert mixed.tolist() == [[3, 1, 2, 1, 1], [6, 0, 5, 0, 4]]


def test_a_structured_array_has_its_fields_as_columns(stored):
    rows = np.array([(1, "a", (2, 3)), (4, "b", (5, 6))], [("n", ">i4"), ("s", "U1"), ("v", "2f4")])
    table = stored(saved(np.save, rows))
    assert table.names == ("n", "s", "v[0]", "v[1]")
    assert block(table, object).tolist() == [["1", "a", "2", "3"], ["4", "b", "5", "6"]]


def test_a_fault_in_a_wide_array_is_placed(stored):
    array = np.zeros((9, 3, 250, 200))
    array[8, 2, 1, 7] = 1e39
    table = as_table(array)
    assert_array_equal(block(table), array.reshape(9, -1))
    refused(lambda: block(table, "float32"), "number_out_of_range", "index 8", "'x[2,1,7]'")
    refused(lambda: stored(saved(np.save, array), max_columns=10), "limit_exceeded")


def test_text_that_is_not_unicode(stored):
    content = saved(np.save, np.uint32([2**31 - 1, 65]).view("U1"))
    refused(lambda: block(stored(content), object), "damaged_table")


def test_y_joins_the_data_by_position():
    frame = pd.DataFrame({0: [1, 2], 1: [3, 4]})
    table = as_table(frame, pd.Series(["b", "a"], index=[1, 0]))
    assert (table.names, table.arrays) == (("0", "1", "y"), {"y": ("y",)})
    assert column(table, "y").positions(["a", "b"]).tolist() == [1, 0]
    assert as_table(frame, np.ones((2, 2))).arrays == {"y": ("y[0]", "y[1]")}
    refused(lambda: as_table(frame, [1, 2, 3]), "unequal_arrays", "'y' has 3")
    assert as_table({"y": [1, 2]}, [1, 2]).names == ("y", "y_")


def test_masked_sparse_and_nested_data():
    masked = np.ma.masked_equal([[1, -9], [3, 4]], -9)
    assert_array_equal(block(as_table(masked)), [[1, np.nan], [3, 4]])
    assert_array_equal(block(as_table(scipy.sparse.eye_array(2))), np.eye(2))
    assert block(as_table([["a", np.nan], ["b", 2]]), object).tolist() == [["a", ""], ["b", "2"]]
    refused(lambda: as_table([[1, 2], [3]]), "ragged_row")
    refused(lambda: as_table("table.csv"), "unsupported_table")


def test_the_callers_array_is_copied():
    array = np.ones((2, 2), "float32")
    assert not np.shares_memory(block(as_table(array), "float32"), array)


@pytest.fixture
def lasting(tmp_path, monkeypatch):
    """Opens bytes as the service does, mapping even small arrays."""
    monkeypatch.setattr(npy, "_WORTH_MAPPING", 0)

    def opened(content):
        path = tmp_path / str(len(list(tmp_path.iterdir())))
        path.write_bytes(content)
        return open_table(path, limits=Limits(), lasting=True)

    return opened


@pytest.mark.parametrize("dtype", ["<f4", "<f8", ">f4", "<i8", "U4"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("name", ["x", "xy", "xyz", "größe"])
def test_a_model_gets_aligned_rows_wherever_they_lie_in_an_archive(lasting, dtype, order, name):
    array = IMAGES.astype(dtype, order=order)
    for write in (np.savez, np.savez_compressed):
        table = lasting(saved(write, y=list("abcd"), **{name: array}))
        frame = Frame.of({"x": block(table, "float32", table.arrays[name])})
        for rows in (frame.inputs["x"].values[1:3], frame.take(slice(1, 3)).tensors()["x"]):
            assert rows.flags.carray
            assert_array_equal(rows, IMAGES.reshape(4, 6)[1:3].astype("float32"), strict=True)


def test_a_mapped_archive_with_any_byte_changed_is_refused_or_reads_the_same(lasting):
    content, refusals = saved(np.savez, x=np.arange(2000.0)), 0
    for at in [*range(200), 9000, *range(len(content) - 100, len(content))]:
        try:
            table = lasting(content[:at] + bytes([content[at] ^ 0x21]) + content[at + 1 :])
        except RefusalError:
            refusals += 1
        else:
            assert_array_equal(block(table).ravel(), np.arange(2000.0))
    assert refusals > 150


def test_a_callers_file_may_change_once_it_is_read(tmp_path):
    np.savez(path := tmp_path / "rows.npz", x=np.ones((2**18, 2)))
    values = block(open_table(path, limits=Limits()))
    np.savez(path, x=np.zeros((2**18, 2)))
    assert values.all()

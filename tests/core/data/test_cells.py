"""A cell's type comes from the model's input, and its value survives or is refused."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal

from hingeon.core.data import Block
from tests.core.data.reading import block, column, refused

pytestmark = pytest.mark.usefixtures("chunked")


@pytest.fixture
def holding(stored):
    """A table whose column `a` holds these cells, from row 2 on."""
    return lambda *cells: stored("a;b\n" + "".join(f"{cell};1\n" for cell in cells))


@pytest.mark.parametrize(
    ("cells", "dtype", "expected"),
    [
        (["1", "NA", "N/A", "null", "", " nan ", "#N/A", "Null"], "float32", [1] + [nan] * 7),
        (["TRUE", "FALSE", "true", "0"], "float32", [1, 0, 1, 0]),
        (["TRUE", "0", "1.0"], "bool", [True, False, True]),
        (["3.0", "+4", "1e3", "-0"], "int64", [3, 4, 1000, 0]),
        (["9007199254740993", "-9223372036854775808.0"], "int64", [2**53 + 1, -(2**63)]),
        (["18446744073709551615", "0"], "uint64", [2**64 - 1, 0]),
        (["inf", "-Infinity", "1"], "float32", [inf, -inf, 1]),
        (["1e39", "0.1"], "float64", [1e39, 0.1]),
        # Just past a tie in float32, but a tie once in float64, as pandas then scikit-learn see it.
        (["1.00000005960464477539062501", "2"], "float32", [1, 2]),
        (["12,5", "1,234", "7"], "float64", [12.5, 1.234, 7]),
        (["1,234", "0,125"], "float64", [1.234, 0.125]),
        (["1,234.5", "2,000", "3"], "float64", [1234.5, 2000, 3]),
        (["1.234.567", "2.000", "3"], "float64", [1234567, 2000, 3]),
        (["1.234,5", "2.000", "3,25"], "float64", [1234.5, 2000, 3.25]),
        (["1\u00a0234,5", "-2 000", "1'000"], "float64", [1234.5, -2000, 1000]),
        (["1.234", "2.000"], "float64", [1.234, 2]),
        (["\uff11\uff12", "3"], "float64", [12, 3]),
        (["NA", "02134", " 1.50 ", "", "null"], "object", ["NA", "02134", "1.50", "", "null"]),
    ],
)
def test_values(holding, cells, dtype, expected):
    values = block(holding(*cells), dtype, ["a"])
    assert_array_equal(values[:, 0], np.array(expected, dtype), strict=True)


@pytest.mark.parametrize(
    ("cells", "dtype", "code"),
    [
        (["5", "1,234"], "float32", "ambiguous_number"),
        (["0.5", "1,234"], "float32", "ambiguous_number"),
        (["0,5", "1.234"], "float32", "ambiguous_number"),
        (["2.5", "0,5"], "float32", "ambiguous_number"),
        (["1", "seven"], "int64", "not_a_number"),
        (["1", "2.5"], "int64", "not_an_integer"),
        (["1", "9007199254740993.5"], "int64", "not_an_integer"),
        (["1", ""], "int64", "missing_value"),
        (["1", "NA"], "bool", "missing_value"),
        (["1", "2"], "bool", "number_out_of_range"),
        (["1", "inf"], "int32", "number_out_of_range"),
        (["1", "2147483648"], "int32", "number_out_of_range"),
        (["1", "9223372036854775808"], "int64", "number_out_of_range"),
        (["1", "1e39"], "float32", "number_out_of_range"),
        (["1", "70000"], "float16", "number_out_of_range"),
        (["1", "1e400"], "float64", "number_out_of_range"),
        *(
            (["1", cell], "float32", "not_a_number")
            for cell in ["12%", "$5", "#DIV/0!", "?", "-", "1 2", "10²", "0x10", "2024-01-31"]
        ),
    ],
)
def test_refusals_name_row_and_column(holding, cells, dtype, code):
    refused(lambda: block(holding(*cells), dtype, ["b", "a"]), code, "row 3", "column 'a'")


def test_one_column_shows_another_its_decimal_mark(stored):
    assert block(stored("a;b\n1,234;1\n2,345;0,5\n"))[:, 0].tolist() == [1.234, 2.345]
    late = stored("a;b\n1.234;1\n" + "5;1\n" * 60 + "6;0,5\n")
    refused(lambda: block(late), "ambiguous_number", "row 2", "'1.234'")
    wanted = [Block(("a",), np.dtype("float32"))]
    refused(lambda: late.read(wanted, ["b"]), "ambiguous_number", "row 2", "'1.234'")


def test_categories_become_codes_by_value(holding):
    codes = block(holding("b", "NA", "", "a"), "float32", ["a"], a=["a", "b", "NA"])
    assert_array_equal(codes[:, 0], [1, 2, nan, 0])
    codes = block(holding("10.0", "5", "NA"), "float32", ["a"], a=[10, 5])
    assert_array_equal(codes[:, 0], [0, 1, nan])
    unlisted = holding("a", "c")
    refused(lambda: block(unlisted, a=["a", "b"]), "unknown_category", "row 3", "'c'", "'a', 'b'")
    refused(lambda: block(holding("a", ""), "int64", a=["a"]), "missing_value", "row 3")


@pytest.mark.parametrize(
    ("cells", "labels", "expected"),
    [
        (["1", "1.0", "TRUE", "0", "false", "2"], [0, 1], [1, 1, 1, 0, 0, -1]),
        (["1", "0.0", "True"], [False, True], [1, 0, 1]),
        (["1.0", "2", "03"], ["1", "2", "3"], [0, 1, 2]),
        (["1,0", "2"], [1, 2], [0, 1]),
        (["NA", "None", "", "null"], ["None", "NA"], [1, 0, -1, -1]),
        (["01", "1", "1.0"], ["1", "01"], [1, 0, -1]),
        (["9007199254740993", "9007199254740992"], [2**53, 2**53 + 1], [1, 0]),
        (["cafe\u0301", "Café"], ["café"], [0, -1]),
        (["yes", ""], ["no", "yes"], [1, -1]),
    ],
)
def test_positions(holding, cells, labels, expected):
    assert column(holding(*cells), "a").positions(labels).tolist() == expected


@pytest.mark.parametrize(
    ("cells", "codes", "levels"),
    [
        (["10", "2.0", "NA", "2", "0.5", ""], [2, 1, -1, 1, 0, -1], [0.5, 2, 10]),
        (["b", "NA", "", "10"], [2, 1, -1, 0], ["10", "NA", "b"]),
        (["01", "1"], [0, 1], ["01", "1"]),
        (["TRUE", "FALSE"], [1, 0], [0, 1]),
        (["1,5", "0,5"], [1, 0], [0.5, 1.5]),
    ],
)
def test_levels(holding, cells, codes, levels):
    found, values = column(holding(*cells), "a").levels()
    assert (found.tolist(), repr(values)) == (codes, repr(levels))


def test_an_empty_target_can_be_placed(stored):
    table = stored("a,y\n1,2\n\n3,\n")
    [row] = np.flatnonzero(np.isnan(column(table, "y").numbers()))
    assert table.place(row) == "row 4"


def test_a_target_refuses_text_each_time_it_is_asked(holding):
    target = column(holding("1", "1,234"), "a")
    assert target.levels()[1] == ["1", "1,234"]
    for _ in range(2):
        refused(target.numbers, "ambiguous_number", "row 3", "'a'")


def test_resolve(stored):
    table = stored("Price,age,AGE\n1,2,3\n4,5,6\n")
    assert [table.resolve(name, "target") for name in (" price", "AGE")] == ["Price", "AGE"]
    refused(lambda: table.resolve("Age", "only"), "unknown_column", "closest: 'age', 'AGE'")
    refused(lambda: table.resolve("prize", "target"), "unknown_column", "`target`", "st: 'Price'")

"""Formats other than CSV, files sent by mistake, and the limits."""

import datetime
import decimal
import gzip
import json
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from hingeon.core.data import as_table
from tests.core.data.reading import block, column, parquet, refused, saved, workbook

CASES = Path(__file__).parents[2] / "cases"
FRAME = pd.DataFrame(
    {
        "size.cm": [0.1, None, 3.0],
        "count": [7, 8, 12345678901],
        "code": ["02134", "NA", None],
        "kind": pd.Categorical(["b", "a", "b"]),
        "ok": [True, False, True],
    },
    index=[9, 4, 6],
)
WRITERS = {
    "csv": lambda frame: frame.to_csv(),
    "parquet": lambda frame: frame.to_parquet(),
    "parquet, named index": lambda frame: frame.rename_axis("id").to_parquet(row_group_size=2),
    "xlsx": lambda frame: saved(frame.to_excel),
    "xlsx, offset": lambda frame: saved(frame.to_excel, startrow=3, startcol=2),
    "json": lambda frame: frame.to_json(orient="records", indent=2).encode("utf-16"),
    "json, wrapped": lambda frame: frame.to_json(orient="table", index=False),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True),
    "jsonl, gzip": lambda frame: gzip.compress(WRITERS["jsonl"](frame).encode()),
}
HOLDERS = {
    "pandas": lambda frame: frame,
    "nullable pandas": lambda frame: frame.convert_dtypes(),
    "object pandas": lambda frame: frame.convert_dtypes().astype(object),
    "arrow": lambda frame: pa.Table.from_pandas(frame),
    "arrow, as polars hands it over": lambda frame: pa.Table.from_pandas(frame).set_column(
        3, "kind", pa.DictionaryArray.from_arrays([1, 0, 1], pa.array("ab", pa.string_view()))
    ),
    "series": lambda frame: dict(frame.convert_dtypes().items()),
    "lists": lambda frame: frame.to_dict("list"),
}


def zipped(**members):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return saved(write)


@pytest.mark.parametrize("form", [*WRITERS, *HOLDERS])
def test_every_form_gives_the_same_table(stored, form):
    table = stored(WRITERS[form](FRAME)) if form in WRITERS else as_table(HOLDERS[form](FRAME))
    assert table.names == tuple(FRAME)
    numbers = block(table, "float32", ["ok", "size.cm", "kind"], kind=["b", "a"])
    assert_array_equal(numbers, np.float32([[1, 0.1, 0], [0, np.nan, 1], [1, 3, 0]]), strict=True)
    assert numbers.flags.c_contiguous and numbers.flags.writeable
    assert block(table, "int64", ["count"])[:, 0].tolist() == [7, 8, 12345678901]
    text = block(table, object, ["code", "count", "ok"])
    assert text.tolist() == [
        ["02134", "7", "True"],
        ["NA", "8", "False"],
        ["", "12345678901", "True"],
    ]
    assert column(table, "kind").levels()[1] == ["a", "b"]
    assert column(table, "ok").positions([0, 1]).tolist() == [1, 0, 1]
    refused(lambda: block(table, "int64", ["size.cm"]), "missing_value", table.place(1))


@pytest.mark.parametrize("form", WRITERS)
def test_no_file_stays_open_for_a_runners_clones_to_share(stored, form):
    before = psutil.Process().open_files()
    table = stored(WRITERS[form](FRAME))
    block(table, "int64", ["count"])
    assert {file.path for file in psutil.Process().open_files()} <= {file.path for file in before}


def test_parquet_types(stored):
    table = stored(
        parquet(
            {
                "half": np.float16([0.5, 2]),
                "money": [decimal.Decimal("1.250"), decimal.Decimal(3)],
                "gaps": [True, None],
                "void": [None, None],
                "id": [2**53 + 1, 1],
                "day": [datetime.date(2024, 1, 31)] * 2,
                "vector": [[1], [2]],
            }
        )
    )
    expected = [[0.5, 1.25, 1, np.nan], [2, 3, np.nan, np.nan]]
    assert_array_equal(block(table, columns=table.names[:4]), expected)
    assert column(table, "half").levels()[1] == [0.5, 2]
    assert block(table, "int64", ["id"])[0, 0] == 2**53 + 1
    assert block(table, object, ["day"])[0, 0] == "2024-01-31"
    refused(lambda: block(table, columns=["day"]), "not_a_number", "row 1", "'day'")
    refused(lambda: block(table, columns=["vector"]), "unsupported_column", "'vector'")


def test_a_sheet_keeps_its_row_numbers(stored):
    rows = [[], [None, "Sales"], [], [None, "a", "b"], [None, 1, " 2 "], [], [None, "#N/A", "x"]]
    table = stored(workbook(data=rows))
    assert_array_equal(block(table, columns=["a"])[:, 0], [1, np.nan])
    refused(lambda: block(table), "not_a_number", "row 7", "'b'")


def test_which_sheet_is_read(stored):
    old, new = [["a", "b"], [0, 0], [0, 0]], [["a", "b"], [1, 2], [3, 4]]
    book = workbook(cover=[["Read me"]], empty=[], old=old, new=new, hidden=["old"])
    assert block(stored(book)).tolist() == new[1:]
    refused(lambda: stored(workbook(train=old, test=new)), "ambiguous_sheet", "'train', 'test'")


@pytest.mark.parametrize(
    ("last", "code", "place"),
    [
        (["z", "#DIV/0!"], "not_a_number", "row 4"),
        (["z", "=B2*2"], "uncomputed_formula", "B4"),
        (["Total", 3], "totals_row", "row 4"),
    ],
)
def test_sheet_refusals(stored, last, code, place):
    book = workbook(data=[["id", "a"], ["x", 1], ["y", 2], last])
    refused(lambda: block(stored(book), columns=["a"]), code, place)


def test_json_keys_may_be_absent_or_in_any_order(stored):
    records = [{"a": 1}] * 3000 + [{"b": "2.5", "a": 2**53 + 1}, {"a": 3.0, "b": None}]
    table = stored("\n\n".join(map(json.dumps, records)))
    assert block(table, "int64", ["a"])[-3:, 0].tolist() == [1, 2**53 + 1, 3]
    assert_array_equal(column(table, "b").numbers(), [np.nan] * 3000 + [2.5, np.nan])
    assert table.place(1) == "row 3"


def test_brackets_in_a_csv_header_are_not_json(stored):
    assert stored("[id],{name}\n1,2\n3,4\n").names == ("[id]", "{name}")


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (b"", "empty_table", "empty"),
        (workbook(data=[]), "empty_table", "empty"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "unsupported_table", ".xls"),
        (pickle.dumps([1]), "unsupported_table", "pickle"),
        ((CASES / "xgb_binary/model.onnx").read_bytes(), "unsupported_table", "ONNX"),
        (zipped(**{"cat.png": "x"}), "unsupported_table", "'cat.png'"),
        (zipped(**{"archive/data.pkl": "x"}), "unsupported_table", "PyTorch"),
        ("<!DOCTYPE html>\n<p>Sign in", "unsupported_table", "web page"),
        ("a,b\n1,2\n3,4\n".encode("utf-16-le"), "unsupported_table", "`encoding`"),
        (gzip.compress(parquet({"a": [1, 2]})), "unsupported_table", "gzipped"),
        (saved(np.save, np.array([{}, {}])), "unsupported_table", "pickled"),
        (saved(np.savez, y=np.array([{}, {}])), "unsupported_table", "pickled"),
        (saved(np.savez, x=np.ones(3), y=np.ones(2)), "unequal_arrays", "'x' has 3"),
        (saved(np.save, np.ones((1, 4))), "too_few_rows", "one row"),
        (saved(np.save, np.ones(9))[:-1], "damaged_table", ".npy"),
        (parquet({"a": [1, 2]})[:-9], "damaged_table", "Parquet"),
        (gzip.compress(b"a\n1\n2\n")[:-3], "damaged_table", "gzip"),
        ('{"a": 1}\n{"a": 2,}\n', "damaged_table", "line 2"),
        ('```json\n[{"a": 1}, {"a": 2}]\n```', "damaged_table", "line 1"),
        ("[" * 100_000, "damaged_table", "nested"),
        ('[{"\\ud800": 1}, {}]', "damaged_table", "JSON"),
        ("[[1, 2], [3, 4]]", "unsupported_table", "not a JSON object"),
        (FRAME.to_json(), "unsupported_table", 'orient="records"'),
        ('[{"a": 1, "a": 2}, {"a": 3}]', "duplicate_column", "'a'"),
        ('[{"age": 1}, {"Age": 2}]', "duplicate_column", "'Age'"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_refused_on_opening(stored, content, code, words):
    refused(lambda: stored(content), code, words)


@pytest.mark.parametrize("form", WRITERS)
def test_the_column_limit(stored, form):
    content = WRITERS[form](FRAME)
    assert len(stored(content, max_columns=5).names) == 5
    refused(lambda: stored(content, max_columns=4), "limit_exceeded", "MAX_COLUMNS")


def understated(archive):
    """A zip archive whose directory says that each member unpacks to one byte."""
    head, *entries = archive.split(b"PK\x01\x02")
    return b"PK\x01\x02".join([head, *(e[:20] + struct.pack("<I", 1) + e[24:] for e in entries)])


SWELLING = {
    "gzip": lambda: gzip.compress(b"a\n" + b"1\n" * 10**6),
    "npz": lambda: saved(np.savez_compressed, x=np.zeros(10**6)),
    "parquet, equal cells": lambda: parquet({"a": np.zeros(500_000)}),
    "parquet, repeated text": lambda: parquet({"a": ["x" * 10_000] * 1000}),
    "xlsx, far cell": lambda: workbook(data=[["a"], [1], *[[]] * 5000, {"XFD": 1}]),
    "xlsx, false sizes": lambda: understated(zipped(**{"xl/workbook.xml": " " * 10**7})),
    "json, rare keys": lambda: json.dumps([{str(key): 1} for key in range(1000)]),
}


@pytest.mark.parametrize("form", SWELLING)
def test_the_unpacked_limit(stored, form):
    content = SWELLING[form]()
    assert len(content) < 10**5
    refused(
        lambda: block(stored(content, max_unpacked_bytes=10**6), object),
        "limit_exceeded",
        "MAX_UNPACKED_BYTES",
    )


def test_an_npz_with_false_sizes(stored):
    refused(lambda: stored(understated(SWELLING["npz"]())), "damaged_table")


def test_thousands_of_columns(stored):
    values = np.random.default_rng(0).normal(size=(4, 5000))
    frame = pd.DataFrame(values).add_prefix("x")
    assert_array_equal(block(stored(frame.to_csv())), values)

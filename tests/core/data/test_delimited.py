"""CSV as people save it gives the clean file's result, or a refusal that names the cause."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.core.data.reading import block, column, refused

pytestmark = pytest.mark.usefixtures("chunked")

CLEAN = "size,city,y\n1.5,Zürich,0\n-2.25,Köln,1\n3,São Paulo,1\n"
HEADER, ROWS = CLEAN.split("\n", 1)


def each_line(change, text=CLEAN):
    return "".join(f"{change(line)}\n" for line in text.splitlines())


def quoted(line, separator=","):
    return separator.join(f'"{cell}"' for cell in line.split(","))


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": each_line(quoted).replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16, big-endian": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode("cp1252")),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CRLF": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "title": f"Sales\n\n{CLEAN}",
    "title with a comma": f"Sales, 2024\n{CLEAN}",
    "padded title": f"Sales,,\n,,\n{CLEAN}",
    "export details": f"Report\nExported,2024-01-31\nRows,3\n\n{CLEAN}",
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": f"\n{HEADER}\n\n   \n{ROWS}\n\n",
    "separator-only rows": f"{HEADER}\n,,\n{ROWS},,\n , ,\n,\n",
    "spaces": each_line(lambda line: f" {line.replace(',', ' , ')} "),
    "spaces around quotes": each_line(lambda line: f" {quoted(line, ' , ')} "),
    "quotes": each_line(quoted),
    "index": f",{HEADER}\n" + each_line("7,{}".format, ROWS),
    "index saved twice": f",Unnamed: 0,{HEADER}\n" + each_line("7,7,{}".format, ROWS),
    "empty last columns": each_line("{},,".format),
    "separator after each row": f"{HEADER}\n" + each_line("{},".format, ROWS),
    "separator after the header": f"{HEADER},\n{ROWS}",
    "title and a spacer column": "Sales\n" + each_line(lambda line: line.replace(",", ",,", 1)),
    "typographic minus": CLEAN.replace("-", "−"),
    "exponents": CLEAN.replace("1.5", "+1.5E+00"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_gives_the_clean_result(stored, content):
    table = stored(content)
    assert table.names == ("size", "city", "y")
    assert block(table, "float32", ["size", "y"]).tolist() == [[1.5, 0], [-2.25, 1], [3, 1]]
    assert block(table, object, ["city"])[:, 0].tolist() == ["Zürich", "Köln", "São Paulo"]
    assert column(table, "y").numbers().tolist() == [0, 1, 1]


def test_other_columns_may_hold_anything(stored):
    table = stored('a,note,b\n1,5" pipe,2\n3,"x, ""y""\nTotal",4\n5,1e999,6\n')
    assert block(table, columns=["b", "a"]).tolist() == [[2, 1], [4, 3], [6, 5]]
    assert block(table, object, ["note"])[:, 0].tolist() == ['5" pipe', 'x, "y"\nTotal', "1e999"]


def test_rows_are_numbered_by_line(stored):
    table = stored('Title\n\na,b\n1,"x\ny"\n\n2,z\n')
    assert [table.place(0), table.place(1)] == ["row 4", "row 7"]


def test_a_row_is_kept_if_any_column_is_filled(stored):
    table = stored("a,b\n1,x\n,y\nNA,\n")
    assert_array_equal(block(table, columns=["a"])[:, 0], [1, np.nan, np.nan])


def test_the_encoding_is_told_from_far_into_the_file(stored):
    rows = f"1,{'x' * 1000}\n" * 300
    for encoding in "cp1252", "utf-8":
        table = stored(f"a,b\n{rows}2,{'é' * 200_000}\n".encode(encoding))
        assert block(table, object, ["b"])[-1, 0] == "é" * 200_000


def test_a_stated_encoding(stored):
    content = "\n".join(["город,y", "Пермь,1", "Ялта,2"]).encode("cp1251")
    assert column(stored(content, "cp1251"), "город").levels()[1] == ["Пермь", "Ялта"]
    for wrong in "utf-8", "klingon", "hex":
        refused(lambda wrong=wrong: stored(content, wrong), "wrong_encoding", wrong)


def test_numbered_columns_are_a_header(stored):
    assert stored("0,1,2\n5,3,4\n1,1,1\n").names == ("0", "1", "2")


def test_total_may_be_a_category(stored):
    table = stored("brand,y\nTotal,1\nShell,2\nTotal,3\n")
    assert len(block(table, columns=["y"])) == 3


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        ("a,b\n1,2\n3,4,5\n6,7\n", "ragged_row", ["row 3", "'b'"]),
        ("a,b\n1,2\n3,4,\n6,7\n", "ragged_row", ["row 3"]),
        ("a,b\n1,2\n\n3\n6,7\n", "ragged_row", ["row 4", "'b'"]),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "ragged_row", ["row 2"]),
        ("a,b\nx,y,z\nu,v,w\nr,s,t\n", "ragged_row", ["row 2"]),
        ("a\n1,5\n2,5\n3,5\n", "ragged_row", ["row 2"]),
        ("a,b,\n" + "1,2,\n" * 60 + "3,4,5\n", "ragged_row", ["row 62"]),
        ('a,b\n1,"2\n3,4\n5,6\n', "unclosed_quote", ["row 2"]),
        ("a,b\n" + "1,2\n" * 60 + '1,"2\n3,4\n5,"6"\n', "unclosed_quote", ["row 62"]),
        ("a,b,a \n1,2,3\n4,5,6\n", "duplicate_column", ["row 1", "'a'", "1, 3"]),
        ("0.5,2\n3,4\n5,6\n", "missing_header", ["row 1"]),
        ("5.1,3.5,setosa\n4.9,3,setosa\n7,3.2,versicolor\n", "missing_header", ["row 1"]),
        ("a,b\nkg,m\n1,2\n3,4\n", "not_a_number", ["row 2", "'a'", "'kg'"]),
        ("id,a,b\nx,1,2\ny,3,4\nTotal,4,6\n\n", "totals_row", ["row 4"]),
        ("a,b\n1,2\n", "too_few_rows", ["one row"]),
        ("id\tb\n", "too_few_rows", ["no rows"]),
        ("a,b\n,\n", "too_few_rows", ["no rows"]),
        ("\n ,,\n", "empty_table", []),
    ],
)
def test_refusals(stored, content, code, words):
    def read():
        table = stored(content)
        block(table, columns=[name for name in table.names if name != "id"])

    refused(read, code, *words)

"""Any table survives any dialect, and damage gives nothing worse than a refusal."""

import csv
import gzip
import io
import json
import zipfile
from contextlib import suppress
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from hingeon.core.data import Block, delimited
from hingeon.core.errors import RefusalError
from tests.core.data.reading import block, parquet, saved, workbook

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)

words = st.text("abNA01 ,;|\t\"'\né€", max_size=8).map(str.strip)
rows = st.lists(
    st.tuples(st.floats(), st.integers(-(2**63), 2**63 - 1), words), min_size=2, max_size=8
)


def check(table, rows):
    floats, integers, text = zip(*rows, strict=True)
    assert table.names == ("f", "i", "t")
    assert_array_equal(block(table, "float64", ["f"])[:, 0], floats)
    assert block(table, "int64", ["i"])[:, 0].tolist() == list(integers)
    assert block(table, object, ["t"])[:, 0].tolist() == list(text)


@settings(seeded, max_examples=300)
@given(
    rows=rows,
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    above=st.sampled_from(["", "\n", "A title\n\n"]),
    pack=st.sampled_from([bytes, gzip.compress]),
    chunk=st.sampled_from([1, 40, 2**21]),
)
def test_round_trip_through_dialects(
    stored, rows, separator, mark, quoting, line_end, encoding, above, pack, chunk
):
    rows = [*rows, (0.5, 0, "")]  # One number that shows which mark is the decimal one.
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerows(["fit", *((repr(f).replace(".", mark), i, t) for f, i, t in rows)])
    content = (above + text.getvalue()).replace("\n", line_end).encode(encoding)
    with mock.patch.object(delimited, "CHUNK_CHARACTERS", chunk):
        check(stored(pack(content)), rows)


def in_each_format(rows):
    columns = dict(zip("fit", map(list, zip(*rows, strict=True)), strict=True))
    records = [dict(zip("fit", row, strict=True)) for row in rows]
    return {
        "parquet": parquet(columns, row_group_size=3),
        "json": json.dumps(records).encode(),
        "jsonl": "\n".join(map(json.dumps, records)).encode(),
        "npz": saved(np.savez, **columns),
    }


@seeded
@given(rows=rows)
def test_round_trip_through_formats(stored, rows):
    for content in in_each_format(rows).values():
        check(stored(content), rows)


SOME = [(0.5, 1, "a"), (2.5, 2, "b, c"), (-1.0, 3, "é")]
CSV = 'f,i,t\n0.5,1,a\n2.5,2,"b, c"\n-1,3,é\n'.encode()
INTACT = {
    **in_each_format(SOME),
    "csv": CSV,
    "gzip": gzip.compress(CSV, mtime=0),
    "npy": saved(np.save, np.ones((3, 2))),
    "xlsx": workbook(data=[list("fit"), *SOME]),
}
splices = st.lists(
    st.tuples(st.integers(0, 9999), st.sampled_from([0, 1, 1, 1, 4]), st.binary(max_size=1)),
    min_size=1,
    max_size=3,
)


def damaged(content, splices):
    for at, length, new in splices:
        at %= len(content)
        content = content[:at] + new + content[at + length :]
    return content


def read_or_refuse(stored, content):
    try:
        table = stored(content)
    except RefusalError as refusal:
        assert "tables" not in refusal.detail  # The folder's name.
        return
    for dtype in "float32", "int64", object:
        with suppress(RefusalError):
            [values], extras = table.read([Block(table.names[:1], np.dtype(dtype))], table.names)
            for extra in extras.values():
                assert len(extra.levels()[0]) == len(extra.positions([1, "a"])) == len(values)
                with suppress(RefusalError):
                    assert len(extra.numbers()) == len(values)


@pytest.mark.parametrize("form", INTACT)
@seeded
@given(splices=splices)
def test_damaged_bytes(stored, form, splices):
    read_or_refuse(stored, damaged(INTACT[form], splices))


@seeded
@given(part=st.sampled_from(["sheet1.xml", "workbook.xml", "Strings.xml"]), splices=splices)
def test_damage_inside_a_workbook(stored, part, splices):
    def write(file):
        with zipfile.ZipFile(io.BytesIO(INTACT["xlsx"])) as old, zipfile.ZipFile(file, "w") as new:
            for name in old.namelist():
                new.writestr(name, damaged(old.read(name), splices if name.endswith(part) else []))

    read_or_refuse(stored, saved(write))


@settings(seeded, max_examples=300)
@given(text=st.text('a1.,;\t"\n\r -e\0\ufeff[{', max_size=40))
def test_any_text(stored, text):
    read_or_refuse(stored, text)

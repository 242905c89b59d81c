"""JSON records and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from hingeon.core.data.batches import Batch, BatchedTable
from hingeon.core.data.cells import from_objects
from hingeon.core.data.header import check_names, is_index
from hingeon.core.data.source import TextFile, enforce_unpacked, refusing_damage
from hingeon.core.data.table import folded, require_rows
from hingeon.core.errors import RefusalError, listing
from hingeon.core.limits import Limits

Record = dict[str, Any]

OPENING = re.compile(r'\s*((```|//|#).*\s+)?(\{\s*(["}]|\'.*\'\s*:)|\[\s*([\[{\]]|-?\d+\s*,))')
"""How JSON starts, even below a comment, and a CSV header such as `[id],[name]` does not."""

_BATCH_ROWS = 2048
_SHAPE = (
    'Send one object for each row, as in [{"age": 31}, {"age": 45}], or one on each line. '
    'From pandas, use orient="records".'
)


class RecordTable(BatchedTable):
    """One object for each row. Keys are columns, in order of first use; an absent one is missing.

    The names are known only once every record is seen, so the cells are kept from that pass.
    """

    def __init__(self, file: TextFile, limits: Limits) -> None:
        self._batches: list[tuple[dict[str, pa.Array], list[int]]] = []
        uses: Counter[str] = Counter()
        count = 0
        source = _records(file)
        while some := list(islice(source, _BATCH_ROWS)):
            numbers, records = zip(*some, strict=True)
            keys = Counter(chain.from_iterable(records))
            with refusing_damage("JSON"):
                "".join(keys).encode()  # JSON can spell half a character.
            uses += keys
            count += len(records)
            limits.enforce("max_columns", len(uses), "Columns in the table")
            enforce_unpacked(limits, 8 * count * len(uses))  # An absent key takes room too.
            cells = {key: from_objects([record.get(key) for record in records]) for key in keys}
            self._batches.append((cells, list(numbers)))
        require_rows(count)
        self.names = tuple(key for key in uses if not is_index(key))
        check_names(self.names, limits)
        _refuse_respelled(uses, count)

    def batches(self, columns: list[str], floats: set[str]) -> Iterator[Batch]:
        for cells, numbers in self._batches:
            absent = pa.nulls(len(numbers))
            yield pa.record_batch({n: cells.get(n, absent) for n in columns}), np.array(numbers)


def _records(file: TextFile) -> Iterator[tuple[int, Record]]:
    for number, record in _values(file):
        if not isinstance(record, dict):
            raise RefusalError("unsupported_table", f"Row {number} is not a JSON object. {_SHAPE}")
        yield number, record


def _values(file: TextFile) -> Iterator[tuple[int, Any]]:
    """Each row's value, with its line in JSON Lines and its position in a JSON list."""
    with file.open() as text:
        filled = ((number, line) for number, line in enumerate(text, 1) if line.strip())
        head = list(islice(filled, 2))
        if len(head) == 2 and head[0][1].strip()[0] + head[0][1].strip()[-1] in ("{}", "[]"):
            yield from ((number, _parse(line, number)) for number, line in chain(head, filled))
            return
    with file.open() as text:
        document = _parse(text.read(), 1)
    if isinstance(document, dict):
        # APIs, and pandas' orient="table", put the records under one key.
        lists = [v for v in document.values() if isinstance(v, list) and v and type(v[0]) is dict]
        if len(lists) != 1:
            raise RefusalError(
                "unsupported_table",
                f"The JSON is a single object, with the keys {listing(document, 6)}. {_SHAPE}",
            )
        [document] = lists
    yield from enumerate(document, 1)


def _parse(text: str, line: int) -> Any:
    try:
        return _DECODER.decode(text.rstrip())
    except json.JSONDecodeError as error:
        cause = f"in line {line + error.lineno - 1}, at character {error.colno}: {error.msg}"
    except RefusalError:
        raise
    except (RecursionError, ValueError):
        cause = f"from line {line}: it is nested too deeply or holds too long a number"
    raise RefusalError("damaged_table", f"The JSON is not valid {cause}.")


def _record(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        check_names([key for key, _ in pairs], None, "A JSON object")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_record)


def _refuse_respelled(uses: Counter[str], count: int) -> None:
    """Refuse `Age` in some records and `age` in others, which would each seem to have gaps."""
    first: dict[str, str] = {}
    for key in uses:
        other = first.setdefault(folded(key), key)
        if other != key and uses[key] + uses[other] <= count:
            raise RefusalError(
                "duplicate_column",
                f"Some records have the key {other!r} and others {key!r}. Spell it one way.",
            )

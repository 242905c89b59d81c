"""Named arrays of numbers as bytes, with one copy to pack them and none to read them.

The format is a line of JSON with each array's name, type and shape, and then each one's values in
C order. Every part is padded with spaces to a multiple of 64 bytes.
"""

import json
import math

import numpy as np

from hingeon.core.arrays import Arrays

_ALIGNMENT = 64


def pack_arrays(arrays: Arrays) -> bytes:
    outline = [(name, values.dtype.str, values.shape) for name, values in arrays.items()]
    contents = (np.ravel(values).view(np.uint8).data for values in arrays.values())
    parts = [memoryview(f"{json.dumps(outline)}\n".encode()), *contents]
    return b"".join(piece for part in parts for piece in (part, b" " * (-len(part) % _ALIGNMENT)))


def unpack_arrays(packed: bytes) -> Arrays:
    """The arrays are read-only views of `packed`."""
    arrays, at = {}, packed.index(b"\n") + 1
    for name, dtype, shape in json.loads(packed[:at]):
        at += -at % _ALIGNMENT
        arrays[name] = np.frombuffer(packed, dtype, math.prod(shape), at).reshape(shape)
        at += arrays[name].nbytes
    return arrays

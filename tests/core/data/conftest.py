import itertools

import pytest

from hingeon.core.data import open_table
from hingeon.core.limits import Limits


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """Open text or bytes as an upload: a file without an extension."""
    folder = tmp_path_factory.mktemp("tables")
    counter = itertools.count()

    def opened(content, encoding=None, **limits):
        path = folder / str(next(counter))
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(path, limits=Limits(**limits), encoding=encoding)

    return opened


@pytest.fixture(params=["one chunk", "a chunk a line"])
def chunked(request, monkeypatch):
    """Run a test both ways, since no result may depend on where a CSV's chunks end."""
    if request.param == "a chunk a line":
        monkeypatch.setattr("hingeon.core.data.delimited.CHUNK_CHARACTERS", 1)

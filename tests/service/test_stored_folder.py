"""Data folders that earlier versions left behind open whole.

Each folder in stored/ is named after the migration that it was written under, and is never
changed. `answers.json` holds what the service said then. Its models and tables are synthetic.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.servers import serve
from tests.service.support import WAIT, final

FOLDERS = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_data_folder_opens_whole(folder, tmp_path):
    then = json.loads((folder / "answers.json").read_text())
    data_dir = shutil.copytree(folder / "data", tmp_path / "data")
    with serve(data_dir=data_dir) as service, service.client() as client:
        for path, body in then["bodies"].items():
            now = client.get(path).json()
            assert {name: now[name] for name in body} == body, path

        # One was queued, and one was killed with some of its shards done.
        for path in then["unfinished"]:
            job = final(client, path)
            assert job["status"] == "succeeded"
            again = client.post("/v1/jobs", json=job["request"], headers=WAIT).json()
            assert job["results"] == again["results"]

        replay = then["idempotent"]
        headers = {"Idempotency-Key": replay["key"]}
        assert (
            client.post("/v1/jobs", json=replay["sent"], headers=headers).json()["id"]
            == replay["id"]
        )

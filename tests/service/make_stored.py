"""Write a data folder for `test_stored_folder`, once for each release that adds a migration.

python -m tests.service.make_stored tests/service/stored/NNNN
"""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from tests.servers import serve, until
from tests.service.support import (
    LONG,
    SHARDED,
    WAIT,
    final,
    is_gone,
    large,
    linear,
    post,
    submit,
    table,
    upload,
)


def fill(service, client):
    """Leave jobs in every state, kill the service, and return what it said."""
    files = {"model": linear(), "dataset": table(rows=20)}
    ids = {f"{kind}_id": upload(client, kind, content) for kind, content in files.items()}
    paths = [f"/v1/{name.removesuffix('_id')}s/{id_}" for name, id_ in ids.items()]
    sent = ids | {"target": "y", "n_repeats": 2, "only": ["x1", "x15"]}
    others = [{"method": "partial_dependence"}, {"method": "shap", "rows": 2}]
    first = client.post("/v1/jobs", json=sent, headers=WAIT | {"Idempotency-Key": "nightly-1"})
    second = client.post("/v1/jobs", json=sent | {"methods": others}, headers=WAIT)
    for job in first.json(), second.json():
        paths += [f"/v1/jobs/{job['id']}"]
        paths += [f"/v1/jobs/{job['id']}/results/{n}" for n in range(len(job["results"]))]
    failed = post(client, {"model": linear(), "data": files["dataset"]}, target="price")
    canceled = submit(client, large(), **LONG)
    client.post(f"{canceled}/cancel")
    for address in failed.headers["Location"], canceled:
        final(client, address)
        paths.append(address)
    bodies = {path: client.get(path).json() for path in paths}

    running = submit(client, large(), **SHARDED)
    until(lambda: client.get(running).json()["progress"] > 0.2, every=0.005)
    processes = service.daemon.descendants()
    for process in processes:
        process.kill()
    queued = client.post("/v1/jobs", json=sent | {"seed": 1}).headers["Location"]
    processes += service.daemon.descendants()
    service.daemon.kill()
    until(lambda: all(map(is_gone, processes)))
    replay = {"key": "nightly-1", "sent": sent, "id": first.json()["id"]}
    return {"bodies": bodies, "unfinished": [running, queued], "idempotent": replay}


def main(folder):
    with serve(workers=1) as service, service.client() as client:
        answers = fill(service, client)
        shutil.copytree(service.data_dir / "uploads", folder / "data" / "uploads")
        with closing(sqlite3.connect(service.data_dir / "hingeon.db")) as db:
            db.execute("DELETE FROM workers")  # They name this machine.
            db.commit()
            db.execute("VACUUM INTO ?", [str(folder / "data" / "hingeon.db")])
    (folder / "answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

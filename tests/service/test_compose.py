"""docker-compose.yml as Compose reads it, and its commands run as plain processes."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.servers import Daemon, Service, environment, free_port
from tests.service import backing
from tests.service.support import run, small

ROOT = Path(__file__).parents[2]
KEY = "0123456789abcdef"
SECRETS = {
    "HINGEON_API_KEYS": f"ada:{KEY}",
    "POSTGRES_PASSWORD": backing.PASSWORD,
    "REDIS_PASSWORD": backing.PASSWORD,
}


def config(secrets):
    return subprocess.run(
        [backing.program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"],
        cwd=ROOT,
        env=environment(dict.fromkeys(SECRETS, "") | secrets),
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def services():
    resolved = config(SECRETS)
    assert resolved.returncode == 0, resolved.stderr
    return json.loads(resolved.stdout)["services"]


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(secret):
    resolved = config({name: value for name, value in SECRETS.items() if name != secret})
    assert resolved.returncode != 0
    assert secret in resolved.stderr


def test_only_the_api_is_published_and_only_it_knows_the_keys(services):
    assert [name for name in services if services[name].get("ports")] == ["api"]
    assert [name for name in services if KEY in json.dumps(services[name])] == ["api"]


def test_its_commands_variables_and_health_checks_run_a_job(services, postgres, tmp_path):
    redis_port, api_port = free_port(), free_port()
    database = services["postgres"]["environment"]
    assert (database["POSTGRES_USER"], database["POSTGRES_PASSWORD"]) == (
        "hingeon",
        backing.PASSWORD,
    )
    postgres.new_database(database["POSTGRES_DB"])
    # All that a container engine would provide: addresses, ports and mounts.
    here = {
        "@redis:6379": f"@127.0.0.1:{redis_port}",
        "@postgres:5432": f"@127.0.0.1:{postgres.port}",
        "0.0.0.0": "127.0.0.1",
        "6379": redis_port,
        "5432": postgres.port,
        "8000": api_port,
        "/srv/uploads": tmp_path / "uploads",
        "/var/lib/hingeon": tmp_path / "data",
    }
    mapped = re.sub(
        "|".join(rf"{re.escape(each)}\b" for each in here),
        lambda found: str(here[found[0]]),
        json.dumps(services).replace(backing.PASSWORD, "<password>"),
    )
    services = json.loads(mapped.replace("<password>", backing.PASSWORD))
    path = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}

    def healthy(service):
        _, name, *words = service["healthcheck"]["test"]
        command = [name if name == "python" else backing.program(name), *words]
        env = environment(service["environment"] | path)
        return subprocess.run(command, env=env, capture_output=True).returncode == 0

    assert not any(healthy(services[name]) for name in ("api", "worker", "redis"))
    with ExitStack() as stack:
        stack.enter_context(backing.Redis(tmp_path, services["redis"]["command"], redis_port))
        api, worker = (
            stack.enter_context(
                Daemon(
                    services[name]["command"], tmp_path / name, services[name]["environment"] | path
                )
            )
            for name in ("api", "worker")
        )
        service = Service(f"http://127.0.0.1:{api_port}", api, tmp_path)
        service.wait_until_ready()
        worker.until(lambda: all(map(healthy, services.values())))
        with service.client(KEY) as client:
            assert run(client, small())["status"] == "succeeded"
        assert len(list(tmp_path.glob("uploads/*/0"))) == 2
        assert list(tmp_path.glob("appendonly*"))

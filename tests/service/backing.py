"""Redis, PostgreSQL and an S3 server of the tests' own, on loopback and with explicit passwords."""

import json
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psycopg
import pytest
import redis
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.servers import Daemon, free_port

PASSWORD = secrets.token_hex(12)


def program(name):
    """Skips the test if the program is absent, except in CI, where that fails it."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *debian]))
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return found


class Redis(Daemon):
    def __init__(self, folder, command=("redis-server", "--requirepass", PASSWORD), port=None):
        self.port = port or free_port()
        flags = ["--port", self.port, "--bind", "127.0.0.1", "--dir", folder, "--save", ""]
        super().__init__([program(command[0]), *command[1:], *flags], Path(folder, "redis.log"))
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"

    def client(self):
        return redis.Redis.from_url(self.url)

    def __enter__(self):
        def answers():
            with suppress(redis.RedisError), self.client() as client:
                return client.ping()

        self.start().until(answers)
        return self


class Postgres(Daemon):
    def __init__(self, folder):
        self.port = free_port()
        user = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            account = pwd.getpwnam("postgres")
            os.chown(folder, account.pw_uid, account.pw_gid)
            user |= {"user": account.pw_uid, "group": account.pw_gid}
        Path(folder, "password").write_text(PASSWORD)
        Path(folder, "password").chmod(0o644)
        subprocess.run(
            [
                program("initdb"),
                "-NU",
                "hingeon",
                "-Ascram-sha-256",
                "-Eutf8",
                "--pwfile=password",
                "data",
            ],
            check=True,
            capture_output=True,
            **user,
        )
        command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", ""]
        super().__init__(command, Path(folder, "postgres.log"), stop_with=signal.SIGINT, **user)

    def url(self, database):
        return f"postgresql://hingeon:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, name=None):
        name = name or f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def __enter__(self):
        def answers():
            with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
                return True

        self.start().until(answers)
        return self


@contextmanager
def postgres():
    program("initdb")
    with TemporaryDirectory(prefix="hingeon-pg-") as folder, Postgres(folder) as server:
        yield server


class S3(Daemon):
    """SeaweedFS. With a key and an endpoint given, the client never asks a metadata address."""

    def __init__(self, folder):
        probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(8)]
        ports = [probe.getsockname()[1] for probe in probes]
        for probe in probes:
            probe.close()
        parts = [
            f"{part}.port{rpc}"
            for part in ("s3", "filer", "master", "volume")
            for rpc in ("", ".grpc")
        ]
        keys = [{"accessKey": "hingeon", "secretKey": PASSWORD}]
        identity = {
            "name": "hingeon",
            "credentials": keys,
            "actions": ["Admin", "Read", "Write", "List"],
        }
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [
            *(program("weed"), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"),
            *("-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0"),
            *("-master.raftHashicorp", "-master.electionTimeout=1s"),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
            *(f"-{part}={port}" for part, port in zip(parts, ports, strict=True)),
        ]
        super().__init__(command, Path(folder, "weed.log"), stop_with=signal.SIGKILL, cwd=folder)
        self._filer = f"http://127.0.0.1:{ports[2]}"
        endpoint = f"http://127.0.0.1:{ports[0]}"
        self.env = {
            "HINGEON_STORAGE_URL": "s3://audits/uploads",
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "hingeon",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_REGION": "us-east-1",
            "AWS_ALLOW_HTTP": "true",
            "NO_PROXY": "127.0.0.1",
        }
        self._bucket = S3Store(
            "audits",
            endpoint=endpoint,
            access_key_id="hingeon",
            secret_access_key=PASSWORD,
            region="us-east-1",
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def keys(self):
        return {entry["path"] for page in self._bucket.list("uploads") for entry in page}

    def __enter__(self):
        def stores():
            with suppress(httpx.TransportError, BaseError, OSError):
                httpx.post(f"{self._filer}/buckets/audits/", trust_env=False)
                return self._bucket.put("probe", b"probe")

        self.start().until(stores)
        return self

"""What is assumed of the clients of Redis and S3, held against real servers."""

import io
import os
import subprocess

import pytest

from hingeon.worker.broker import Broker
from hingeon.worker.errors import UnavailableError
from hingeon.worker.settings import Settings
from hingeon.worker.store import blobs
from tests.servers import free_port
from tests.service import backing


def test_a_redis_over_tls_must_have_a_trusted_certificate(tmp_path):
    key, certificate, port = tmp_path / "key", tmp_path / "certificate", free_port()
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", key, "-out", certificate]
    request = [backing.program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    subprocess.run([*request, *subject, *files], check=True, capture_output=True)
    tls = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key]
    command = ["redis-server", "--requirepass", backing.PASSWORD, "--tls-auth-clients", "no", *tls]
    url = f"rediss://:{backing.PASSWORD}@127.0.0.1:{port}/0"
    with backing.Redis(tmp_path, command):
        with pytest.raises(UnavailableError, match="certificate"):
            Broker(Settings(broker_url=url, data_dir=tmp_path)).backlog()
        trusting = Settings(broker_url=f"{url}?ssl_ca_certs={certificate}", data_dir=tmp_path)
        assert Broker(trusting).backlog() == 0


def test_a_bucket_gives_back_files_of_any_number_of_parts(tmp_path, monkeypatch):
    contents = [b"", os.urandom(blobs._PART_BYTES), os.urandom(2 * blobs._PART_BYTES + 1)]
    with backing.S3(tmp_path) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        bucket = blobs.open_blobs(Settings(data_dir=tmp_path / "data"))
        bucket.put("folder", [io.BytesIO(content) for content in contents])
        assert [path.read_bytes() for path in bucket.paths("folder", 3)] == contents
        assert bucket.paths("another", 1) is None

"""Start the service, audit the bundled model over HTTP, print the ranking, and stop."""

import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import httpx

HINGEON = [sys.executable, "-m", "hingeon.service.cli"]
EXAMPLE = Path(__file__).parent / "diabetes"


def is_up(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/livez", trust_env=False).is_success
    return False


def main() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    print(f"Starting Hingeon on {url}.", flush=True)
    with TemporaryDirectory() as data_dir, TemporaryFile("w+") as log:
        serve = [*HINGEON, "serve", "--port", str(port), "--data-dir", data_dir]
        with subprocess.Popen(serve, stdout=log, stderr=log) as service:
            try:
                while not is_up(url):
                    if service.poll() is not None:
                        log.seek(0)
                        sys.exit(f"The service stopped:\n{log.read()}")
                    time.sleep(0.2)
                print(
                    "What does a ridge regression of diabetes progression hinge on?\n", flush=True
                )
                files = [EXAMPLE / "model.onnx", EXAMPLE / "test.csv"]
                fields = ["--target", "progression", "--scoring", "r2", "--n-repeats", "30"]
                return subprocess.call([*HINGEON, "run", *files, *fields, "--url", url])
            finally:
                service.terminate()


if __name__ == "__main__":
    sys.exit(main())

import subprocess
import sys
from pathlib import Path

from hingeon.service.openapi import as_yaml
from tests.servers import environment
from tests.service.support import run, small

DOCUMENT = Path(__file__).parents[2] / "openapi.yaml"


def test_the_committed_document_is_current():
    assert DOCUMENT.read_text() == as_yaml(), "Run python -m hingeon.service.openapi > openapi.yaml"


def test_generated_requests_get_documented_answers_and_no_server_error(served, service, tmp_path):
    """Most ids are real ones, so that requests also get past the 404."""
    job = run(service, small(2024))
    real = {"job_id": job["id"], "n": 0} | {
        name: job["request"][name] for name in ("model_id", "dataset_id")
    }
    lines = [f"[dictionaries.{name}]\nvalues = [{value!r}]" for name, value in real.items()]
    lines += ["[parameters]"]
    for name in real:
        for place in ("path", "body") if name in job["request"] else ("path",):
            lines.append(f'"{place}.{name}" = {{ dictionary = "{name}", probability = 0.7 }}')
    (tmp_path / "schemathesis.toml").write_text("\n".join(lines))
    checks = ["not_a_server_error"]
    checks += [f"{part}_conformance" for part in ("status_code", "content_type", "response_schema")]
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", DOCUMENT, "--url", served.url),
        *("--checks", ",".join(checks), "--phases", "examples,fuzzing", "--max-examples", "20"),
        *("--seed", "1", "--request-timeout", "70", "--exclude-method", "DELETE"),
        *("--suppress-health-check", "all", "--generation-database", "none"),
    ]
    ended = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr

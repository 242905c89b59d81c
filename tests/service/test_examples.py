"""The examples and the README's snippets do what they say."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import environment
from tests.service.backing import program

ROOT = Path(__file__).parents[2]
MODEL, DATA = (ROOT / "examples" / "diabetes" / name for name in ("model.onnx", "test.csv"))
SNIPPETS = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)


def run(served, *command, cwd=ROOT, **variables):
    variables |= {"HINGEON_URL": served.url, "no_proxy": "127.0.0.1"}
    env = environment(variables)
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("language", "code"), [each for each in SNIPPETS if not each[1].startswith("make ")]
)
def test_a_snippet_of_the_readme_shows_the_ranking(served, language, code):
    program("curl")
    code = code.replace("localhost:8000", served.url.removeprefix("http://"))
    ran = run(served, "sh" if language == "sh" else sys.executable, "-c", code)
    assert ran.returncode == 0, ran.stderr
    assert "s5" in ran.stdout


def test_the_curl_and_jq_example(served, tmp_path):
    program("jq")
    script = ROOT / "examples" / "audit.sh"
    ran = run(served, script, MODEL, DATA, "progression", cwd=tmp_path)
    assert [line.split("\t")[0] for line in ran.stdout.splitlines()][:3] == ["s5", "bmi", "bp"]
    assert (tmp_path / "report.html").read_text().startswith("<!doctype html>")
    refused = run(served, script, MODEL, DATA, "@price", cwd=tmp_path)
    assert refused.returncode == 1
    assert "'@price'" in refused.stderr


def test_the_mlflow_example_logs_to_the_models_run(served, tmp_path):
    script = """if True:
        import runpy, sys, mlflow, onnx
        example, model, data = sys.argv[1:]
        with mlflow.start_run() as run:
            logged = mlflow.onnx.log_model(onnx.load(model), name="model", pip_requirements=[])
        sys.argv[1:] = logged.model_uri, data, "progression"
        runpy.run_path(example, run_name="__main__")
        assert mlflow.get_run(run.info.run_id).data.metrics["held_out_neg_mean_squared_error"] < 0
        mlflow.artifacts.download_artifacts(run_id=run.info.run_id, dst_path="logged")
    """
    ran = run(
        served,
        *(sys.executable, "-c", script, ROOT / "examples" / "mlflow_audit.py", MODEL, DATA),
        cwd=tmp_path,
        MLFLOW_TRACKING_URI=f"sqlite:///{tmp_path}/mlflow.db",
        MLFLOW_DISABLE_TELEMETRY="true",
        DO_NOT_TRACK="true",
    )
    assert ran.returncode == 0, ran.stderr
    logged = tmp_path / "logged" / "hingeon"
    assert json.loads((logged / "importances.json").read_text())["data"][0][0] == "s5"
    assert "hinges on" in (logged / "report.html").read_text()

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from hingeon.core import explain
from hingeon.service.cli import main
from hingeon.service.fields import field_schemas, from_texts
from tests.exports import Case
from tests.servers import HINGEON, environment, free_port
from tests.service.support import WIDTH, linear, model, table


@pytest.fixture
def files(tmp_path):
    names = ["[bold]x\x1b[2J", ":smile:", *(f"x{at}" for at in range(2, WIDTH))]
    (tmp_path / "model.onnx").write_bytes(linear())
    (tmp_path / "data.csv").write_bytes(table(names=names))
    return [str(tmp_path / "model.onnx"), str(tmp_path / "data.csv")]


def hingeon(*words):
    return CliRunner().invoke(main, words)


def test_help_imports_nothing_heavy():
    script = """if True:
        import sys
        from hingeon.service.cli import main
        main(["--help"], standalone_mode=False)
        assert not {"numpy", "pydantic", "sqlalchemy", "fastapi", "rich"} & sys.modules.keys()
    """
    assert b"serve" in subprocess.check_output([sys.executable, "-c", script])


def test_every_request_field_is_a_flag():
    text = hingeon("run", "--help").output
    for name in field_schemas().keys() - {"model_id", "dataset_id"}:
        assert f"--{name.replace('_', '-')} " in text


def test_a_local_run_finds_external_weights_and_leaves_nothing_behind(tmp_path):
    case = Case("torch_external_data")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in case.request.items()]
    elsewhere = {"HINGEON_DATABASE_URL": f"sqlite:///{tmp_path}/theirs.db", "TMPDIR": tmp_path}
    command = [*HINGEON, "run", case.model, case.data, *flags, "--json"]
    ended = subprocess.run(command, cwd=tmp_path, env=environment(elsewhere), capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")
    job = json.loads(ended.stdout)
    case.check(job["baseline"], job["results"][0]["importances"])
    assert not list(tmp_path.iterdir())


def test_the_table_ranks_features_and_shows_their_names_as_text(served, files):
    flags = ["--target", "y", "--scoring", "r2", "--method", '{"method": "permutation"}']
    ended = hingeon("run", *files, *flags, "--url", served.url)
    assert ended.exit_code == 0, ended.output
    assert "baseline r2 1" in ended.stdout
    order = [ended.stdout.index(name) for name in (" x15 ", " x2 ", ":smile:", r"[bold]x\x1b[2J")]
    assert order == sorted(order)
    assert "\x1b" not in ended.stdout


def test_a_dry_run_shows_the_wiring(served, files):
    ended = hingeon("run", *files, "--target", "y", "--dry-run", "--url", served.url)
    assert ":smile:, x2, x3" in ended.stdout
    assert "cpu_seconds" in ended.stdout


def test_a_failed_job_exits_non_zero_and_is_still_printed(served, files):
    ended = hingeon("run", *files, "--target", "price", "--json", "--url", served.url)
    assert ended.exit_code == 1
    assert json.loads(ended.stdout)["error"]["detail"].split(".")[0] in ended.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--n-repeats", "many"], "`n_repeats`"), (["--target", "y"], "Could not reach")],
)
def test_a_mistake_is_told_in_one_line(files, flags, words):
    ended = hingeon("run", *files, *flags, "--url", f"127.0.0.1:{free_port()}")
    assert ended.exit_code == 1
    assert words in ended.stderr
    assert len(ended.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("name", "texts", "value"),
    [
        ("target", ["2020"], "2020"),
        ("target", ["[kg] weight"], "[kg] weight"),
        ("target", ['["a", "b"]'], ["a", "b"]),
        ("only", ["a,b"], ["a,b"]),
        ("classes", ["3", "02134", "1.5", "true", "NA"], [3, "02134", 1.5, True, "NA"]),
        ("classes", ["[3, 5]"], [3, 5]),
        ("groups", ['{"g": ["a"]}'], {"g": ["a"]}),
    ],
)
def test_text_is_typed_by_its_field(name, texts, value):
    assert from_texts({name: texts}) == {name: value}


@pytest.mark.parametrize(
    ("code", "exit_code"), [("unused_feature", 3), ("not_converged", 0), ("unused_featur", 2)]
)
def test_fail_on_stops_a_pipeline_and_so_does_a_mistyped_code(served, files, code, exit_code):
    weights = np.float32([[0], *[[1]] * (WIDTH - 1)])
    Path(files[0]).write_bytes(model("y = MatMul(x, w)", w=weights))
    ended = hingeon("run", *files, "--target", "y", "--fail-on", code, "--url", served.url)
    assert ended.exit_code == exit_code, ended.output
    assert (code in ended.stderr) == bool(exit_code)


@pytest.mark.parametrize("remote", [False, True])
def test_the_report_is_written_though_a_warning_fails_the_run(served, files, tmp_path, remote):
    Path(files[0]).write_bytes(model("y = MatMul(x, w)", w=np.full((WIDTH, 1), -9, np.float32)))
    flags = ["--target", "y", "--fail-on", "warning", "--report", tmp_path / "audit.html"]
    command = [*HINGEON, "run", *files, *flags, *["--url", served.url] * remote]
    ended = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert ended.returncode == 3, ended.stderr
    assert "worse_than_constant" in ended.stderr
    assert "x15" in (tmp_path / "audit.html").read_text()


def test_a_report_that_cannot_be_written_is_told_first(served, files, tmp_path):
    ended = hingeon("run", *files, "--report", f"{tmp_path}/absent/a.html", "--url", served.url)
    assert ended.exit_code == 2
    assert "does not exist" in ended.stderr


@pytest.mark.parametrize("remote", [False, True])
def test_results_are_saved_in_full(served, files, tmp_path, remote):
    methods = [{"method": "shap", "rows": [3]}, {"method": "permutation"}]
    flags = [f"--method={json.dumps(each)}" for each in methods]
    flags += [f"--save={tmp_path / name}" for name in ("row.CSV", "all.npz", "surplus.json")]
    command = [*HINGEON, "run", *files, "--target=y", *flags, *["--url", served.url] * remote]
    ended = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert (ended.returncode, "none is left for" in ended.stderr) == (1, True), ended.stderr
    shap, permutation = explain(*files, target="y", methods=methods).results
    saved = pd.read_csv(tmp_path / "row.CSV")["value"]
    np.testing.assert_allclose(saved, shap.bulk["values"].ravel(), rtol=1e-6)
    means = [each.mean for each in permutation.importances]
    np.testing.assert_allclose(np.load(tmp_path / "all.npz")["mean"], means)


def test_a_format_that_cannot_be_saved_is_told_first(files, tmp_path):
    ended = hingeon("run", *files, "--save", f"{tmp_path}/values.xlsx")
    assert (ended.exit_code, ".parquet" in ended.stderr) == (2, True)

"""Models from real exporters, each with data, a request and scikit-learn's answer."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "cases"


@dataclass(frozen=True)
class Case:
    name: str

    @property
    def model(self):
        return FOLDER / self.name / "model.onnx"

    @property
    def data(self):
        return FOLDER / self.name / "data.csv"

    @property
    def request(self):
        return self._stated()["request"]

    def check(self, baseline, importances):
        """Compare a job's baseline and importances, as JSON, with scikit-learn's."""
        expected, scoring = self._stated()["expected"], self.request["scoring"]
        tolerance = (1e-3 if "auc" in scoring else 1e-4) * max(1, abs(expected["baseline"]))
        assert baseline[scoring] == pytest.approx(expected["baseline"], abs=tolerance)
        got = {each["feature"]: each for each in importances}
        assert got.keys() == expected["importances"].keys()
        for feature, figures in expected["importances"].items():
            for figure, value in figures.items():
                assert got[feature][figure] == pytest.approx(value, abs=tolerance), feature

    def _stated(self):
        return json.loads((FOLDER / self.name / "case.json").read_text())


CASES = [Case(path.parent.name) for path in sorted(FOLDER.glob("*/case.json"))]

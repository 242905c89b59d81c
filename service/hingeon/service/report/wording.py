"""What the report says of a job, in plain words."""

import json
import math
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from hingeon.core.methods import METHODS
from hingeon.service.phrases import task_wording
from hingeon.service.report.charts.rankings import neutral, stands_out
from hingeon.service.report.text import counted, decimals, prose
from hingeon.service.views import Body

_HEADLINES = {
    "all_zero": "No feature matters by this measure",
    "category_codes_suspect": "Category codes may not be those of training",
    "clipped_probabilities": "Some probabilities are at or past 0 or 1",
    "collinear_features": "Some features nearly repeat others",
    "column_order_suspect": "The columns may be in the wrong order",
    "correlated_features": "Some features move together",
    "dominant_feature": "One feature dominates",
    "few_reference_rows": "The rows are compared with very few others",
    "identifier_like": "A feature looks like an identifier",
    "incomplete_attributions": "Some explanations do not add up",
    "label_disagrees": "Labels and scores disagree",
    "missing_values_not_routed": "The model may mishandle missing values",
    "not_converged": "An estimate has not settled",
    "poor_linear_fit": "A straight line describes the model poorly",
    "ranking_uncertain": "The ranking is uncertain",
    "reference_mismatch": "The file does not predict as the original model did",
    "refit_suspect": "A refitted model may be wired wrongly",
    "unknown_category": "The model does not know some categories",
    "unused_feature": "The model never uses some features",
    "worse_than_constant": "The model does worse than a constant",
}
_NOT_TO_REPEAT = ("model_id", "dataset_id", "timeout")


class Verdict(NamedTuple):
    tone: str
    headline: str
    detail: str


class Score(NamedTuple):
    scorer: str
    model: str
    constant: str
    comparison: str


def verdict(job: Body) -> Verdict:
    """The first thing to know. It never says that a model is good."""
    failed = sum(bool(result["error"]) for result in job["results"])
    warnings = sum(finding["severity"] == "warning" for finding in job["findings"])
    if job["status"] in ("queued", "running"):
        return Verdict("plain", f"This audit is still {job['status']}", "It has no results yet.")
    if job["status"] == "canceled":
        return Verdict("failure", "This audit was canceled", "It has no results.")
    if 0 < failed < len(job["results"]):
        headline = f"This audit is incomplete: {failed} of {len(job['results'])} results failed"
        others = f"The others stand, with {counted(warnings, 'warning')}."
        return Verdict("failure", headline, f"{job['error']['detail']} {others}")
    if job["error"]:
        return Verdict("failure", "This audit failed", job["error"]["detail"])
    dry = "This was a dry run, which measures no importances. " * job["request"]["dry_run"]
    if warnings:
        headline = f"{counted(warnings, 'warning')} to settle before relying on these numbers"
        return Verdict("warning", headline, f"{dry}A warning means that the numbers may mislead.")
    detail = "The checks look for faults in the audit, and do not approve the model."
    return Verdict("plain", "The checks raised no warnings", dry + detail)


def findings(job: Body) -> Iterator[tuple[tuple[str, str], Iterator[Body]]]:
    """Runs of findings that can share a heading."""
    return groupby(job["findings"], itemgetter("severity", "code"))


def headline(code: str) -> str:
    return _HEADLINES.get(code, code.replace("_", " ").capitalize())


def leaders(result: Body) -> list[str]:
    """Of the first three features, those that stand out or else those that matter at all."""
    none, first = neutral(result), result["importances"][:3]
    clear = [each for each in first if stands_out(each, none)]
    return [each["feature"] for each in clear or first if each["mean"] > none]


def certainty(result: Body) -> str:
    """How many features are shown to matter, if the result has intervals."""
    judged = [each for each in result["importances"] if each["ci_low"] is not None]
    if not judged:
        return ""
    clear = sum(stands_out(each, neutral(result)) for each in judged)
    return (
        f"The 95% interval lies above {neutral(result):g} for {f'{clear:,}' if clear else 'none'} "
        f"of {counted(len(judged), 'feature')}."
    )


def purpose(result: Body) -> str:
    """The method's own description."""
    method = METHODS.get(result["method"])
    return " ".join((method.options.__doc__ or "").split()) if method else ""


def scores(job: Body) -> Iterator[Score]:
    for scorer, own in job["baseline"].items():
        constant = job["constant_baseline"].get(scorer)
        label = decimals(max(abs(own), abs(constant or 0)), 4)
        if constant is None:
            yield Score(scorer, label(own), "not defined", "")
            continue
        comparison = "better" if own > constant else "worse"
        if abs(own - constant) <= 1e-9 * abs(constant):
            comparison = "no better"
        elif scorer.startswith("neg_") and constant < own <= 0:
            gain = 1 - own / constant
            share = "over 99%" if 0.99 < gain < 1 else "under 1%" if gain < 0.01 else f"{gain:.0%}"
            comparison += f", with {share} less error"
        yield Score(scorer, label(own), label(constant), comparison)


def scope(job: Body) -> str:
    wiring = job["wiring"]
    classes = [counted(len(wiring["classes"]), "label")] if wiring["classes"] else []
    sizes = [counted(sum(map(math.prod, wiring["shapes"].values())), "feature"), *classes]
    return f"{task_wording(job)} with {prose(sizes)}, on {counted(wiring['rows'], 'row')}"


def request_lines(job: Body) -> list[str]:
    """The request as JSON, a field or a method to a line, for any copy of the two files."""

    def dumped(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    request = job["request"]
    methods = ",\n".join(f"    {dumped(_given(method))}" for method in request["methods"])
    fields = [
        f"  {dumped(name)}: " + (f"[\n{methods}\n  ]" if name == "methods" else dumped(value))
        for name, value in _given(request).items()
        if name not in _NOT_TO_REPEAT
    ]
    return ["{", *",\n".join(fields).split("\n"), "}"]


def moment(time: str) -> str:
    return f"{time[:10]} {time[11:19]} UTC"


def _given(fields: Body) -> Body:
    return {name: value for name, value in fields.items() if value is not None}

"""Wording that the command line and the report share."""

from typing import Any


def task_wording(job: dict[str, Any]) -> str:
    """With no target, a classifier's logits look just like a regressor's outputs."""
    wiring = job["wiring"]
    guessed = wiring["sources"]["task"] == "inferred" and job["request"]["target"] is None
    return "A model" if guessed and not wiring["classes"] else str(wiring["task"]).capitalize()

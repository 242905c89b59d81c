"""How the command line and the report both read a job."""

from collections.abc import Sequence
from typing import Any


def task_is_unknown(job: dict[str, Any]) -> bool:
    """With no target, a classifier's logits look just like a regressor's outputs."""
    wiring = job["wiring"]
    guessed = wiring["sources"]["task"] == "inferred" and job["request"]["target"] is None
    return guessed and not wiring["classes"]


def task_wording(job: dict[str, Any]) -> str:
    return "A model" if task_is_unknown(job) else str(job["wiring"]["task"]).capitalize()


def image_shape(wiring: dict[str, Any]) -> Sequence[int] | None:
    shapes = list(wiring["shapes"].values())
    return shapes[0] if len(shapes) == 1 and sum(size > 1 for size in shapes[0]) > 1 else None

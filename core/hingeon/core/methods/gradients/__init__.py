"""The methods that look inside a network. They are thin: `hingeon.core.gradients` does the work.

`feeds` sorts the model's inputs, `target` says which number is explained, `reader` joins both to
the interpreter, and `draws` runs and merges every method that sums a kernel over draws.
"""

from typing import Any

from hingeon.core.methods.base import Method
from hingeon.core.methods.gradients import grad_cam, paths, rollout, rules, slopes

METHODS: list[Method[Any]] = [
    *slopes.METHODS,
    *paths.METHODS,
    *rules.METHODS,
    grad_cam.METHOD,
    rollout.METHOD,
]

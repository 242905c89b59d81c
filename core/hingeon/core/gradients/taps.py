"""Tensors from inside a model, as onnxruntime computes them."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from hingeon.core.arrays import Arrays
from hingeon.core.errors import RefusalError
from hingeon.core.model.graph import Port
from hingeon.core.model.runner import Runner
from hingeon.core.model.session import Session


class Taps:
    """Runs one row at a time, since the rows need not lie along an inner tensor's first axis."""

    def __init__(self, runner: Runner, names: Sequence[str], *, once: bool = False) -> None:
        self._runner = runner
        ports = {
            name: Port(port.dtype, tuple(None if n == -1 else n for n in runner.feeds[name].shape))
            for name, port in runner.model.inputs.items()
        }
        self._session = Session(runner.model.graph, ports, list(dict.fromkeys(names)), once=once)

    def batch(self, tensors: Arrays) -> Arrays:
        """The tapped tensors of one run on these (rows, columns) inputs."""
        return self._session.run(self._runner.shaped(tensors))

    def rows(self, tensors: Arrays, copies: int) -> Arrays:
        """The tapped tensors, stacked, of a run on so many copies of each row."""
        count = len(next(iter(tensors.values())))
        runs = [
            self.batch({name: values[[row] * copies] for name, values in tensors.items()})
            for row in range(count)
        ]
        try:
            return {name: np.stack([run[name] for run in runs]) for name in runs[0]}
        except ValueError:
            raise RefusalError(
                "unsupported_model",
                "The shapes inside this model change from row to row, so it cannot be "
                "differentiated. Use occlusion, lime or shap.",
            ) from None


def copies_needed(runner: Runner, output: str, row: Arrays) -> int:
    """How often to repeat a row. A fixed batch size is often only declared, and not baked in."""
    if (runner.batch or 1) == 1:
        return 1
    expected = runner.run(row)[output].ravel()
    with suppress(RefusalError):
        alone = Taps(runner, [output], once=True).batch(row)[output].ravel()
        if alone.shape == expected.shape and np.allclose(alone, expected, 1e-4, 1e-6):
            return 1
    return runner.batch or 1

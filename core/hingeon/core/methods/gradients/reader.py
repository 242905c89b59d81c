"""Rows as the interpreter takes them, each checked against onnxruntime."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hingeon.core.arrays import Array, Arrays
from hingeon.core.engines.base import Demand
from hingeon.core.errors import RefusalError
from hingeon.core.gradients.kinds import PEAKS
from hingeon.core.gradients.route import Route
from hingeon.core.gradients.taps import Taps, copies_needed
from hingeon.core.model.prediction import Prediction
from hingeon.core.sample import Sample
from hingeon.core.study import Study

if TYPE_CHECKING:
    from hingeon.core.gradients.network import Network

ENGINE = "jax"
_TOLERANCE = 1e-3  # Of the largest output. Rounding in a deep float32 network stays far below.


@dataclass(frozen=True)
class Rows:
    x: Array
    """(rows, values): the sites."""
    sides: Arrays
    outputs: Arrays
    """onnxruntime's, as (rows, width)."""


class Reader:
    """What is compiled stays with the model, for later shards and later jobs."""

    def __init__(self, study: Study, route: Route, touchy: frozenset[str] = PEAKS) -> None:
        self._study, self._route, self._touchy = study, route, touchy
        # A session to sites near the output may as well go on. Any other would be a second model.
        late = 4 * len(route.nodes) < len(route.graph.nodes)
        self._outputs = study.reading.outputs(labels=True) if late else ()
        key = (Reader, route, study.lineage, self._outputs, touchy)
        self.network, self._taps, self._copies = study.model.memo.get(key, self._build)

    def read(self, tensors: Arrays, sample: Sample | None = None, first: int = 0) -> Rows:
        """The rows of (rows, columns) inputs. For messages, they are a sample's from `first` on."""
        study, route = self._study, self._route
        tapped = self._taps.rows(tensors, self._copies) if self._taps else tensors
        if not (self._taps and self._outputs):
            outputs = study.runtime.run(tensors, Demand(labels=True))
        else:
            shape = (len(tapped[route.output]), self._copies, -1)
            outputs = {name: tapped[name].reshape(shape)[:, 0] for name in self._outputs}
        if where := Prediction(study.reading, outputs).first_not_finite():
            if sample is None:
                detail = "The model has no finite prediction for the baseline. Choose another."
                raise RefusalError("non_finite_prediction", detail)
            raise study.not_finite_error(first + where[0], sample)
        rows = Rows(self.network.packed(tapped), {n: tapped[n] for n in route.sides}, outputs)
        self._check(rows)
        return rows

    def _check(self, rows: Rows) -> None:
        theirs, probed = rows.outputs[self._route.output], self._study.probed[self._route.output]
        gap = abs(self.network.forward(rows.x, rows.sides) - theirs).max()
        size = max(abs(theirs).max(), abs(probed[np.isfinite(probed)]).max(initial=0))
        if not gap <= float(size) * _TOLERANCE * (20 if theirs.dtype == np.float16 else 1):
            raise RefusalError(
                "forward_mismatch",
                f"The graph as it is differentiated here differs from onnxruntime by {gap:.3g}, "
                f"on outputs of up to {size:.3g}, so its gradients cannot be trusted. Use "
                "occlusion, lime or shap, which need only the model's predictions.",
            )

    def _build(self) -> tuple["Network", Taps | None, int]:
        from hingeon.core.gradients.network import Network

        route, runner = self._route, self._study.runtime.runner
        row = self._study.frame.tensors(slice(1))
        copies = copies_needed(runner, route.output, row)
        batch = {name: values.repeat(copies, axis=0) for name, values in row.items()}
        example, taps = runner.shaped(batch), None
        if route.sides or not row.keys() >= set(route.sites):
            taps = Taps(runner, [*route.sites, *route.sides, *self._outputs])
            example |= taps.batch(batch)
        example |= route.stated()
        if computed := [name for name in route.constants if name not in example]:
            example |= Taps(runner, computed, once=True).batch(batch)
        return Network(route, example, copies, self._touchy), taps, copies

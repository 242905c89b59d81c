"""What each tree was fitted to. The file does not say, so this is worked out and replayed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hingeon.core.arrays import Array, Floats
from hingeon.core.engines.base import Demand
from hingeon.core.errors import RefusalError
from hingeon.core.methods.impurity.ensembles import Ensemble, ensembles
from hingeon.core.model.graph import attribute
from hingeon.core.sample import positive_position
from hingeon.core.scales import scale_of
from hingeon.core.study import Study

Loss = Literal["squared error", "Poisson loss", "log loss", "softmax log loss"]
_PROBE_ROWS = 256


@dataclass(frozen=True)
class Booster:
    """Ensembles that were trained as one sequence of trees."""

    ensembles: Sequence[Ensemble]
    loss: Loss
    start: Floats
    """The margins before the first tree."""

    def stages(self, y: Floats, weights: Floats) -> Iterator[tuple[Ensemble, int, Floats, Floats]]:
        """Each tree, with the (rows, its outputs) gradients and hessians that it was fitted to."""
        margins = np.tile(self.start, (len(y), 1))
        first = self.ensembles[0]
        seen = margins.copy()
        if first.from_lightgbm:  # It adds its start, the labels' mean, to its first trees.
            for tree in range(min(len(self.start), first.tree_count)):
                mean = np.average(first.leaf_values(tree), axis=0, weights=weights)
                seen[:, first.outputs(tree)] += mean
        gradients, hessians = self._derivatives(seen, y)
        moved = np.zeros(len(self.start), bool)
        for ensemble in self.ensembles:
            for tree in range(ensemble.tree_count):
                own = ensemble.outputs(tree)
                if moved[own].any():  # A round has one tree for each class.
                    moved[:], (gradients, hessians) = False, self._derivatives(margins, y)
                yield ensemble, tree, gradients[:, own], hessians[:, own]
                margins[:, own] += ensemble.leaf_values(tree)
                moved[own] = True

    def losses(self, margins: Floats, y: Floats) -> Floats:
        """(..., rows) for (..., rows, outputs) margins."""
        if self.loss == "softmax log loss":
            return np.asarray(np.logaddexp.reduce(margins, axis=-1) - (margins * y).sum(axis=-1))
        if self.loss == "log loss" and y.shape[1] == 2:
            margins = margins[..., -1:]
        y = y[:, -margins.shape[-1] :]
        if self.loss == "squared error":
            return np.asarray(((margins - y) ** 2).sum(axis=-1))
        growth = np.exp(margins) if self.loss == "Poisson loss" else np.logaddexp(0, margins)
        return np.asarray((growth - margins * y).sum(axis=-1))

    def _expected(self, margins: Floats) -> Floats:
        """The (..., outputs) means or probabilities that margins stand for."""
        from scipy.special import expit, softmax

        if self.loss == "squared error":
            return margins
        if self.loss == "Poisson loss":
            return np.exp(margins)
        return np.asarray(expit(margins) if self.loss == "log loss" else softmax(margins, axis=-1))

    def _derivatives(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        expected = self._expected(margins)
        gradients = expected - y[:, -margins.shape[1] :]
        if self.loss == "squared error":
            return gradients, np.ones_like(margins)
        if self.loss == "Poisson loss":
            return gradients, expected
        hessians, classes = expected * (1 - expected), margins.shape[1]
        if self.loss == "softmax log loss":  # Each library inflates its diagonal in its own way.
            hessians *= classes / (classes - 1) if self.ensembles[0].from_lightgbm else 2
        elif classes == 2:  # CatBoost writes one margin twice, with either sign.
            gradients[:, 0] = hessians[:, 0] = 0
        return gradients, hessians


def targets(study: Study) -> Floats:
    """(rows, outputs or classes). Zeros without a target, for the measures that need none."""
    reading, truth = study.reading, study.truth
    width = len(reading.classes) or reading.width
    widths = (1, 2) if len(reading.classes) == 2 else (width,)
    if any(each.part.width not in widths for each in ensembles(study)):
        raise _unknown_training("Each of its ensembles predicts only some of the outputs")
    if truth is None:
        return np.zeros((study.rows, width))
    return np.asarray(truth.y[:, None] == np.arange(width) if truth.classes else truth.y, float)


def is_boosted(study: Study) -> bool:
    """Whether each tree corrects the ones before it, and does not predict the label by itself."""
    found = ensembles(study)
    first = found[0]
    if first.from_lightgbm or first.forest.base.any():
        return True
    if study.reading.classes:  # A forest's leaves are shares of votes, and need no link.
        return scale_of(study).name == "margin" or bool(first.forest.values.min() < 0)
    # Both halves of a forest predict alike. A booster's first half does most of the work.
    count = sum(each.tree_count for each in found)
    if count == 1 or len({each.part.width for each in found}) > 1:
        return False
    rows = study.frame.sample(_PROBE_ROWS)
    early, total = tree_sums(found, rows, count // 2), tree_sums(found, rows)
    share = (early * total).sum() / max((total * total).sum(), 1e-300)
    return bool(share - count // 2 / count > 0.1 + 0.4 / count)


def boosters(study: Study) -> list[Booster]:
    """A classifier node is a whole booster. Other nodes must add up to the model's margin."""
    found = ensembles(study)
    if all(map(_is_classifier, found)):
        softmax = attribute(found[0].node, "post_transform") == "SOFTMAX"
        loss: Loss = "softmax log loss" if softmax else "log loss"
        return [Booster([each], loss, each.forest.base) for each in found]
    return [summed(study)]


def summed(study: Study) -> Booster:
    """Refuses unless all the trees add up to the model's margin or, without one, its output."""
    found = ensembles(study)
    scale, rows = scale_of(study), study.frame.sample(_PROBE_ROWS)
    probe, everything = study.frame.take(rows), slice(0, len(rows))
    margins = scale.read(scale.study.engine.predict(probe, everything, Demand()))
    classes = study.reading.classes
    votes = scale.name == "output" and study.reading.has_probabilities
    if len(classes) == 2 and positive_position(classes, study.options.positive_class) == 0:
        margins = votes - margins  # The trees speak of the second class.
    starts = margins - tree_sums(found, rows)
    if np.ptp(starts, axis=0).max() > 1e-4 * np.abs(margins).max():
        raise _unknown_training("Its output is not the sum of its trees")
    loss: Loss = "squared error"
    if classes and not votes:
        loss = "log loss" if len(classes) == 2 else "softmax log loss"
    elif scale.name == "margin":
        output = study.engine.predict(probe, everything, Demand()).values
        loss = "Poisson loss" if np.allclose(output, np.exp(margins), 1e-3) else "log loss"
    return Booster(found, loss, starts.mean(axis=0))


def _is_classifier(ensemble: Ensemble) -> bool:
    return ensemble.node.op_type == "TreeEnsembleClassifier"


def tree_sums(found: Sequence[Ensemble], rows: Array, count: int | None = None) -> Floats:
    """(rows, outputs): what the trees add, or the first `count` of them."""
    sums = np.zeros((len(rows), found[0].part.width))
    for ensemble, tree in [(each, at) for each in found for at in range(each.tree_count)][:count]:
        sums[:, ensemble.outputs(tree)] += ensemble.leaf_values(tree, rows)
    return sums


def _unknown_training(reason: str) -> RefusalError:
    return RefusalError(
        "unsupported_model",
        f"What the model's trees were fitted to cannot be worked out. {reason}. Use permutation, "
        "or the `measure` weight or prediction_change.",
    )

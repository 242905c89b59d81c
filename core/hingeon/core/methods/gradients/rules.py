"""DeepLIFT, Deep SHAP and layer-wise relevance propagation, which need a rule for each node."""

from collections.abc import Callable
from typing import Any, Literal

from onnx import NodeProto

from hingeon.core.errors import RefusalError, listing
from hingeon.core.gradients.kinds import LAYERS, PEAKS, TESTS, differentiable, is_affine, is_curve
from hingeon.core.gradients.route import Route
from hingeon.core.methods.base import Method
from hingeon.core.methods.gradients import feeds
from hingeon.core.methods.gradients.draws import Recipe, drawn_method
from hingeon.core.methods.gradients.options import Amount, GradientOptions
from hingeon.core.methods.gradients.paths import references
from hingeon.core.methods.gradients.reader import Reader
from hingeon.core.methods.gradients.target import Target, target_of
from hingeon.core.methods.local import BackgroundOptions, BaselineOptions, background
from hingeon.core.study import Study

_STABILIZER = 1e-9
_LINK_PARTS = ("Normalizer", "Softmax")


class DeepLift(GradientOptions, BaselineOptions):
    """Each input's share of the change in a network's output from a baseline, by the Rescale rule
    in one backward pass."""

    method: Literal["deeplift"] = "deeplift"


class DeepShap(GradientOptions, BackgroundOptions):
    """DeepLIFT, averaged over the rows of a background."""

    method: Literal["deep_shap"] = "deep_shap"


class Lrp(GradientOptions):
    """A network's output, handed back layer by layer in proportion to what each unit added."""

    method: Literal["lrp"] = "lrp"

    scale: Literal["margin"] | None = None
    """Relevance starts before a last softmax or sigmoid, if there is one."""

    rule: Literal["zero", "epsilon", "gamma"] = "epsilon"
    """For dense and convolutional layers. epsilon damps weak units; gamma favours positive
    weights."""

    epsilon: Amount = 1e-6
    """What the epsilon rule adds to the size of each unit's sum."""

    gamma: Amount = 0.25
    """The share by which the gamma rule raises positive weights."""


def _rescales(node: NodeProto, route: Route) -> bool:
    """A choice that differs between the row and the reference is a jump, which has no slope.
    PyTorch guards each attention with a test for NaN, and that never differs."""
    if node.op_type in TESTS:
        return node.op_type in ("IsNaN", "IsInf")
    return bool(differentiable(node))


def _propagates(node: NodeProto, route: Route) -> bool:
    return is_affine(node, route.moving) or is_curve(node, route.moving) or node.op_type in PEAKS


def _lacking(route: Route, has_rule: Callable[[NodeProto, Route], bool]) -> list[str]:
    return sorted({node.op_type for node in route.nodes if not has_rule(node, route)})


def _suits(
    has_rule: Callable[[NodeProto, Route], bool], excused: tuple[str, ...] = ()
) -> Callable[[Study], str | None]:
    def suits(study: Study) -> str | None:
        if reason := feeds.no_gradient(study):
            return reason
        lacking = [
            op for op in _lacking(feeds.sites_of(study).route, has_rule) if op not in excused
        ]
        return f"It has no rule for {listing(lacking)} as used here." if lacking else None

    return suits


def _require_rules(
    target: Target, options: GradientOptions, has_rule: Callable[[NodeProto, Route], bool]
) -> None:
    """The scale and the held inputs may give another route than the one that `suits` saw."""
    if lacking := _lacking(feeds.sites_of(target.scale.study, options.hold).route, has_rule):
        raise RefusalError(
            "unsuited_method",
            f"{options.method} has no rule for {listing(lacking)} as used here. "
            "Use integrated_gradients or gradient_shap.",
        )


def _deeplift(study: Study, options: DeepLift | DeepShap) -> Recipe:
    target = target_of(study, options)
    _require_rules(target, options, _rescales)

    def kernel(_: Reader) -> Any:
        from hingeon.core.gradients import rules

        return rules.rescale, None, 2

    return Recipe(
        "DeepLIFT's Rescale rule",
        target,
        kernel,
        references(study, options) if isinstance(options, DeepLift) else background(study, options),
        additive=True,
        remedy="A softmax or a normalization is too steep for its rule: use integrated_gradients.",
    )


def _lrp(study: Study, options: Lrp) -> Recipe:
    target = target_of(study, options, "margin")
    _require_rules(target, options, _propagates)
    for other in {"epsilon", "gamma"} - {options.rule}:
        if getattr(options, other) != Lrp.model_fields[other].default:
            raise RefusalError("conflicting_options", f"`{other}` needs `rule` set to {other}.")
    epsilon = options.epsilon if options.rule == "epsilon" else _STABILIZER
    gamma = options.gamma if options.rule == "gamma" else 0.0

    def kernel(_: Reader) -> Any:
        from hingeon.core.gradients import rules

        return rules.relevance, rules.Relevance(epsilon, gamma), 2

    size = {"epsilon": f" at {epsilon:g}", "gamma": f" at {gamma:g}"}.get(options.rule, "")
    measured = f"Relevance by the {options.rule} rule{size}"
    return Recipe(measured, target, kernel, touchy=LAYERS if gamma else PEAKS, additive=True)


METHODS: list[Method[Any]] = [
    drawn_method(DeepLift, _deeplift, _suits(_rescales)),
    drawn_method(DeepShap, _deeplift, _suits(_rescales)),
    drawn_method(Lrp, _lrp, _suits(_propagates, _LINK_PARTS)),
]

"""Attention rollout (Abnar and Zuidema 2020). It takes no gradient, so onnxruntime does it all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from onnx import NodeProto
from pydantic import StrictInt

from hingeon.core.arrays import Arrays, spans
from hingeon.core.errors import RefusalError
from hingeon.core.gradients.route import varying_tensors
from hingeon.core.gradients.taps import Taps
from hingeon.core.media import companions, token_inputs
from hingeon.core.methods.base import Method, Piece, Progress
from hingeon.core.methods.local import explained, joined, local_result, row_pieces, tokens
from hingeon.core.methods.local.options import TokenOptions
from hingeon.core.model.graph import CARRIERS, Graph
from hingeon.core.results import Result
from hingeon.core.scales import Scale
from hingeon.core.study import Study

_BATCH_TOKENS = 256
_SCALING = CARRIERS | {"Add", "Div", "Mul", "Where"}


class AttentionRollout(TokenOptions):
    """How much of a transformer's attention reaches each token through all its layers. This is a
    diagnostic, and no attribution: it is the same for every class."""

    method: Literal["attention_rollout"] = "attention_rollout"

    position: StrictInt | Literal["mean"] = 0
    """The token whose attention is followed, from 0 or, if negative, from the end; or the mean
    over all. Classifiers usually read the first."""


@dataclass(frozen=True)
class _Layers:
    taps: Taps
    count: int
    tokens: int


def suits(study: Study) -> str | None:
    if attention_weights(study.model.graph):
        return None
    return "It needs attention: a Softmax node over the MatMul of queries and keys."


def plan(study: Study, options: AttentionRollout) -> list[Piece]:
    layers, shown = _layers(study), _shown(study)
    if options.position != "mean" and not -layers.tokens <= options.position < layers.tokens:
        detail = f"`position` is {options.position}, but a row has {layers.tokens:,} tokens."
        raise RefusalError("conflicting_options", detail)
    if shown is not None:
        tokens.token_arrays(shown, options)
    elif study.options.groups or study.options.only or options.tokens:
        raise RefusalError(
            "conflicting_options",
            f"This model attends to {layers.tokens:,} places that are not the table's columns, "
            "so attention_rollout cannot honour `groups`, `only` or `tokens`.",
        )
    return row_pieces(study, options, study.runtime.predict_cost, layers.tokens)


def run(study: Study, options: AttentionRollout, piece: Piece, progress: Progress) -> Arrays:
    layers, frame, span = _layers(study), explained(study, options).frame, piece.span("rows")

    size = study.runtime.runner.batch or min(_BATCH_TOKENS // layers.tokens or 1, len(frame))
    start = np.full(layers.tokens, 1 / layers.tokens)
    if options.position != "mean":
        start = np.eye(layers.tokens)[options.position]
    blocks = []
    for rows in spans(span.stop, size, span.start):
        padded = np.resize(np.arange(rows.start, rows.stop), size)
        shares = np.tile(start, (size, 1, 1))
        for weights in reversed(layers.taps.batch(frame.tensors(padded)).values()):
            heads = weights.reshape(size, -1, layers.tokens, layers.tokens)
            shares = (shares + shares @ heads.mean(axis=1, dtype=np.float64)) / 2
        blocks.append(shares[: rows.stop - rows.start, 0])
        progress((rows.stop - span.start) / (span.stop - span.start))
    return {"shares": np.concatenate(blocks)}


def merge(
    study: Study, options: AttentionRollout, parts: Sequence[tuple[Piece, Arrays]]
) -> list[Result]:
    layers, shown, shares = _layers(study), _shown(study), joined(parts)["shares"]
    if shown is not None:
        ids = study.frame.inputs[_token_input(study)].owners
        by_player = np.zeros((len(shares), len(shown.all_players)))
        np.add.at(by_player.T, tokens.player_numbers(shown)[ids], shares.T)
        shares = by_player
    source = "all tokens alike" if options.position == "mean" else f"token {options.position}"
    result = local_result(
        shown or study,
        options,
        Scale("output", study, ["attention"], source, None),
        shares[..., None],
        measured=f"A diagnostic and no attribution: attention rolled out through {layers.count} "
        "layers, with heads averaged and the residual counted as half",
        features=None if shown else [f"token {at}" for at in range(layers.tokens)],
        extras=tokens.token_arrays(shown, options) if shown else None,
        engine=study.runtime.name,
        engine_note=None,
    )
    return [result.model_copy(update={"scale": None})]


def attention_weights(graph: Graph) -> list[str]:
    """The softmaxes of products of two computed tensors, in running order."""
    softmaxes = [node for node in graph.nodes if node.op_type == "Softmax"]
    varying = varying_tensors(graph) if softmaxes else set()

    def scores(node: NodeProto | None, depth: int) -> bool:
        if node is None or not depth:
            return False
        operands = [name for name in node.input if name in varying]
        if node.op_type in ("Einsum", "MatMul"):
            return len(operands) == 2
        earlier = (scores(graph.producers.get(name), depth - 1) for name in operands)
        return node.op_type in _SCALING and any(earlier)

    return [node.output[0] for node in softmaxes if scores(graph.producers.get(node.input[0]), 8)]


def _layers(study: Study) -> _Layers:
    def find() -> _Layers:
        runner, names = study.runtime.runner, attention_weights(study.model.graph)
        taps = Taps(runner, names)
        example = taps.batch(study.frame.tensors(np.zeros(runner.batch or 1, int)))
        shapes = {weights.shape[-2:] for weights in example.values()}
        tokens = example[names[0]].shape[-1]
        if shapes != {(tokens, tokens)}:
            raise RefusalError(
                "unsuited_method",
                "attention_rollout needs every layer to attend from one sequence to itself, but "
                f"these attend across {sorted(shapes)}. Use integrated_gradients or occlusion.",
            )
        return _Layers(taps, len(names), tokens)

    return study.model.memo.get((_layers, study.lineage), find)


def _shown(study: Study) -> Study | None:
    """The study with only the tokens as players, if the attention is over those."""
    ids = _token_input(study)
    if not ids or len(study.sample.feeds[ids].columns) != _layers(study).tokens:
        return None
    return tokens.without_inputs(study, [name for name in study.frame.inputs if name != ids])


def _token_input(study: Study) -> str:
    return next((n for n in token_inputs(study) if n not in companions(study)), "")


METHOD = Method(AttentionRollout, plan, run, merge, kind="local", suits=suits)

"""Which inputs hold an image, which a text's token ids, and which the masks beside those."""

from hingeon.core.gradients.route import is_embedding, varying_tensors
from hingeon.core.model.graph import CARRIERS
from hingeon.core.study import Study


def input_shape(study: Study) -> tuple[int, ...] | None:
    """One row's shape, for a model whose only input has several axes a row, as an image does."""
    first, *others = study.sample.feeds.values()
    shape = tuple(size for size in first.shape if size != -1)
    return shape if not others and sum(size > 1 for size in shape) > 1 else None


def token_inputs(study: Study) -> list[str]:
    """The inputs of several columns that are looked up whole in one table of embeddings."""

    def find() -> set[str]:
        graph = study.model.graph
        varying = varying_tensors(graph)
        look_ups = (node for node in graph.nodes if is_embedding(node, varying))
        return {graph.trail(node.input[1], CARRIERS)[-1] for node in look_ups}

    embedded = study.model.memo.get(token_inputs, find)
    return [n for n, feed in study.sample.feeds.items() if n in embedded and len(feed.columns) > 1]


def companions(study: Study) -> list[str]:
    """The inputs that only mark up token ids: they have their shape, and hold just 0 and 1."""
    feeds, inputs = study.sample.feeds, study.sample.whole.inputs

    def binary(name: str) -> bool:
        return bool(((inputs[name].values == 0) | (inputs[name].values == 1)).all())

    def find() -> list[str]:
        shapes = [feeds[name].shape for name in token_inputs(study) if not binary(name)]
        return [name for name, feed in feeds.items() if feed.shape in shapes and binary(name)]

    return study.memo.get(companions, find)

"""Which inputs hold a text's token ids, and which the masks beside them."""

from hingeon.core.gradients.route import is_embedding, varying_tensors
from hingeon.core.model.graph import CARRIERS
from hingeon.core.study import Study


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

"""Make the small networks in this folder, and captum's answers for them.

    pip install torch captum onnx onnxscript
    python tests/networks/make.py

Each network gets an export from both of PyTorch's exporters, its rows in `data.npz`, and
`answers.npz`, whose keys are methods as a request spells them. Weights and rows are seeded noise.
The answers are worked out in float64, for the predicted class of the first four rows.
"""

import json
from pathlib import Path

import numpy as np
import onnx
import torch
from captum import attr
from captum.attr._utils.custom_modules import Addition_Module
from captum.attr._utils.lrp_rules import EpsilonRule, GammaRule
from torch import nn

FOLDER = Path(__file__).parent
ROWS, EXPLAINED, OTHERS = 8, slice(4), [4, 5, 6, 7]
SAMPLES = 4000


class Dense(nn.Sequential):
    def __init__(self):
        layers = nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 12), nn.Tanh(), nn.Linear(12, 3)
        super().__init__(*layers)

    def rows(self):
        return {"x": 2 * torch.randn(ROWS, 6) + 0.5}


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 6, 3, padding=1), nn.ReLU(), nn.BatchNorm2d(6), nn.MaxPool2d(2)
        )
        self.branch = nn.Sequential(nn.Conv2d(6, 6, 3, padding=1, groups=2), nn.ReLU())
        self.add = Addition_Module()
        self.last = nn.Sequential(nn.Conv2d(6, 8, 3, stride=2, padding=1), nn.ReLU())
        self.pool, self.head = nn.AvgPool2d(2), nn.Linear(32, 4)
        for values in (*self.stem[2].parameters(), self.stem[2].running_var):
            nn.init.uniform_(values, 0.5, 1.5)

    def forward(self, image):
        stem = self.stem(image)
        return self.head(self.pool(self.last(self.add(stem, self.branch(stem)))).flatten(1))

    def rows(self):
        return {"image": torch.randn(ROWS, 3, 16, 16)}


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(30, 16), nn.Parameter(torch.randn(7, 16))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(16, 2, 24, activation="gelu", batch_first=True)
            for _ in range(2)
        )
        self.head = nn.Linear(16, 3)

    def forward(self, input_ids, attention_mask):
        return self.embedded(self.words(input_ids), attention_mask)

    def embedded(self, words, mask):
        hidden = words + self.places
        for layer in self.layers:
            hidden = layer(hidden, src_key_padding_mask=mask == 0)
        return self.head(hidden[:, 0])

    def rollout(self, ids, mask):
        hidden, product = self.words(ids) + self.places, torch.eye(7).double()
        for layer in self.layers:
            _, heeded = layer.self_attn(hidden, hidden, hidden, key_padding_mask=mask == 0)
            product = (heeded + torch.eye(7)) / 2 @ product
            hidden = layer(hidden, src_key_padding_mask=mask == 0)
        return product[:, 0]

    def rows(self):
        mask = (torch.arange(7) < torch.randint(4, 8, (ROWS, 1))).long()
        return {"input_ids": torch.randint(1, 30, (ROWS, 7)) * mask, "attention_mask": mask}


def gradient_answers(forward, x, target, *fixed):
    """For any differentiable function of `x`. `fixed` are further inputs, one row for each."""
    x, others = x[EXPLAINED], x[OTHERS]
    given = {"target": target, "additional_forward_args": fixed or None}
    path = attr.IntegratedGradients(forward)
    yield {"method": "saliency"}, attr.Saliency(forward).attribute(x, **given)
    yield {"method": "integrated_gradients", "baseline": "zeros"}, path.attribute(x, **given)
    each = [path.attribute(x, other[None], n_steps=7, **given) for other in others]
    yield {"method": "integrated_gradients", "baseline": OTHERS, "n_steps": 7}, sum(each) / 4
    noisy = {"nt_samples": SAMPLES, "stdevs": 0.3, **given}
    yield (
        {"method": "smoothgrad", "noise": 0.3},
        attr.NoiseTunnel(attr.Saliency(forward)).attribute(x, **noisy),
    )
    noisy["nt_samples_batch_size"] = 500
    yield (
        {"method": "integrated_gradients", "baseline": "zeros", "n_steps": 3, "noise": 0.3},
        attr.NoiseTunnel(path).attribute(x, n_steps=3, **noisy),
    )
    yield (
        {"method": "gradient_shap", "background": OTHERS},
        attr.GradientShap(forward).attribute(x, others, SAMPLES, **given),
    )


def rule_answers(network, x, target):
    x, others = x[EXPLAINED], x[OTHERS]
    yield (
        {"method": "deeplift", "baseline": "zeros"},
        attr.DeepLift(network).attribute(x, target=target),
    )
    yield (
        {"method": "deep_shap", "background": OTHERS},
        attr.DeepLiftShap(network).attribute(x, others, target),
    )
    for options, rule in [
        ({"rule": "zero"}, EpsilonRule),
        ({"rule": "epsilon", "epsilon": 0.1}, lambda: EpsilonRule(0.1)),
        ({"rule": "gamma", "gamma": 0.25}, lambda: GammaRule(0.25)),
    ]:
        for layer in network.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.rule = rule()
        yield {"method": "lrp", **options}, attr.LRP(network).attribute(x, target)


def answers(network, first, *fixed):
    fixed = [each[EXPLAINED] for each in fixed]
    target = network(first[EXPLAINED], *fixed).argmax(dim=1)
    if isinstance(network, Transformer):
        words = network.words(first).detach()
        for method, values in gradient_answers(network.embedded, words, target, *fixed):
            yield method, values.sum(dim=-1)
        yield {"method": "attention_rollout"}, network.rollout(first[EXPLAINED], *fixed)
        return
    yield from gradient_answers(network, first, target)
    if isinstance(network, Convolutional):
        cam = attr.LayerGradCam(network, network.last)
        coarse = cam.attribute(first[EXPLAINED], target, relu_attributions=True)
        yield {"method": "grad_cam"}, attr.LayerAttribution.interpolate(coarse, 16, "bilinear")
    yield from rule_answers(network, first, target)


def export(network, rows, path, *, dynamo):
    free = (
        {"dynamic_shapes": {name: {0: "batch"} for name in rows}, "external_data": False}
        if dynamo and len(rows) > 1
        else {"dynamic_axes": {name: {0: "batch"} for name in rows}, "external_data": False}
    )
    example = tuple(values[:2] for values in rows.values())
    names = {"input_names": list(rows), "output_names": ["logits"]}
    torch.onnx.export(network, example, path, dynamo=dynamo, verbose=False, **names, **free)
    model = onnx.load(path)
    for node in (model.graph, *model.graph.node, *model.graph.value_info):
        del node.metadata_props[:]  # Stack traces, with the paths of the machine that exported.
    onnx.save(model, path)


def main():
    torch.backends.mha.set_fastpath_enabled(False)
    for kind in (Dense, Convolutional, Transformer):
        torch.manual_seed(0)
        np.random.seed(0)
        network, folder = kind().eval(), FOLDER / kind.__name__.lower()
        folder.mkdir(exist_ok=True)
        rows = network.rows()
        np.savez(folder / "data.npz", **{name: values.numpy() for name, values in rows.items()})
        export(network, rows, folder / "dynamo.onnx", dynamo=True)
        export(network, rows, folder / "torchscript.onnx", dynamo=False)
        exact = [v.double() if v.is_floating_point() else v for v in rows.values()]
        found = answers(network.double(), *exact)
        packed = {json.dumps(method): values.detach().float().numpy() for method, values in found}
        np.savez_compressed(folder / "answers.npz", **packed)


if __name__ == "__main__":
    main()

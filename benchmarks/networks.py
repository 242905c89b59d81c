"""The PyTorch side of benchmarks/gradients.py, which runs this file in the peer's interpreter.

networks.py export NAME FOLDER         writes model.onnx and data.npz
networks.py explain NAME FOLDER JOB    writes answer.npz, with the seconds that it took
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from captum import attr
from torch import nn

RESNET = "timm/resnet18.a1_in1k"
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
DENSE = {"narrow": (100, 128, 64, 3), "wide": (30, 256, 256, 2), "digits": (784, 256, 128, 10)}
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_TOKENS = 32
_OPINIONS = [
    "The plot wanders for an hour, and the ending does not reward the wait.",
    "A warm and funny film, carried by two leads who plainly enjoy each other.",
    "I wanted to like it, but the jokes are stale and the music never stops.",
    "Every scene is beautifully shot, and the last one left me in tears.",
]


class Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.conv1 = nn.Conv2d(before, after, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(after, after, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(after), nn.BatchNorm2d(after)
        skip = nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)
        self.downsample = nn.Sequential(*(skip if stride > 1 else ()))

    def forward(self, x):
        inner = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return inner.add_(self.downsample(x)).relu_()


class ResNet18(nn.Module):
    """Laid out as timm's weights expect, which saves installing timm and torchvision."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(Block(max(width // 2, 64), width), Block(width, width))
            for width in (64, 128, 256, 512)
        )
        self.fc = nn.Linear(512, 1000)

    def forward(self, image):
        x = nn.functional.max_pool2d(self.bn1(self.conv1(image)).relu_(), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))


class Sentiment(nn.Module):
    def __init__(self, attention: str) -> None:
        from transformers import AutoModelForSequenceClassification

        super().__init__()
        self.inner = AutoModelForSequenceClassification.from_pretrained(
            DISTILBERT, attn_implementation=attention
        )

    def forward(self, input_ids, attention_mask):
        return self.inner(input_ids, attention_mask).logits

    def embedded(self, words, mask):
        return self.inner(inputs_embeds=words, attention_mask=mask).logits

    @torch.inference_mode()
    def rollout(self, ids, mask):
        product = identity = torch.eye(ids.shape[1])
        for heads in self.inner(ids, mask, output_attentions=True).attentions:
            product = (heads.mean(dim=1) + identity) / 2 @ product
        return product[:, 0]


def network(name: str, attention: str = "sdpa") -> nn.Module:
    torch.manual_seed(0)
    if name in DENSE:
        sizes = DENSE[name]
        layers = [(nn.Linear(*sizes[at : at + 2]), nn.ReLU()) for at in range(len(sizes) - 1)]
        model = nn.Sequential(*[layer for pair in layers for layer in pair][:-1])
    elif name == "resnet":
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        model = ResNet18()
        model.load_state_dict(load_file(hf_hub_download(RESNET, "model.safetensors")))
    else:
        model = Sentiment(attention)
    return model.eval().requires_grad_(False)


def rows(name: str) -> dict[str, torch.Tensor]:
    torch.manual_seed(1)
    if name in DENSE:
        return {"x": torch.randn(40_000_000 // sum(DENSE[name]) // 2, DENSE[name][0])}
    if name == "resnet":
        return {"image": _crops(448)}
    from transformers import AutoTokenizer

    pairs = torch.randint(len(_OPINIONS), (512, 2)).tolist()
    texts = [" ".join(_OPINIONS[at] for at in pair[: 1 + n % 2]) for n, pair in enumerate(pairs)]
    tokens = AutoTokenizer.from_pretrained(DISTILBERT)(
        texts, padding="max_length", truncation=True, max_length=_TOKENS, return_tensors="pt"
    )
    return {key: tokens[key] for key in ("input_ids", "attention_mask")}


def _crops(count: int) -> torch.Tensor:
    """Random parts of scikit-learn's two photographs, normalized as for ImageNet."""
    from sklearn.datasets import load_sample_images

    photographs = torch.tensor(np.stack(load_sample_images().images)) / 255
    scaled = (photographs - torch.tensor(_IMAGENET[0])) / torch.tensor(_IMAGENET[1])
    corners = enumerate(torch.randint(200, (count, 2)).tolist())
    crops = [scaled[n % 2, y : y + 224, 2 * x : 2 * x + 224] for n, (y, x) in corners]
    return torch.stack(crops).permute(0, 3, 1, 2).contiguous()


def export(name: str, folder: Path) -> None:
    inputs = rows(name)
    np.savez(folder / "data.npz", **{key: values.numpy() for key, values in inputs.items()})
    torch.onnx.export(
        network(name),
        tuple(values[:2] for values in inputs.values()),
        folder / "model.onnx",
        input_names=list(inputs),
        output_names=["logits"],
        dynamic_shapes=[{0: "batch"} for _ in inputs],
        external_data=False,
        verbose=False,
    )


def explainer(model: nn.Module, job: dict, table: torch.Tensor):
    """A function from some rows to their attributions, with the job's `batch` rows to a pass."""
    method, batch, background = job["method"], job["batch"], table[job.get("background", [])]

    def top(*inputs):
        with torch.no_grad():
            return model(*inputs).argmax(dim=1)

    def grad_cam(x):
        cam = attr.LayerGradCam(model, model.layer4)
        x = x.requires_grad_(False)
        # Gradients are then recorded for the head alone, and the class needs no pass of its own.
        cam.forward_func = lambda x: model(x).max(dim=1).values
        with model.layer4.register_forward_hook(lambda _, __, out: out.requires_grad_()):
            coarse = cam.attribute(x, relu_attributions=True)
        return attr.LayerAttribution.interpolate(coarse, x.shape[2:], "bilinear")

    def path(x):
        steps = attr.IntegratedGradients(model)
        return steps.attribute(x, target=top(x), internal_batch_size=max(batch, len(x)))

    def token_path(ids, mask):
        words, steps = model.inner.get_input_embeddings()(ids), attr.IntegratedGradients
        return (
            steps(model.embedded)
            .attribute(words, None, top(ids, mask), (mask,), internal_batch_size=batch)
            .sum(dim=-1)
        )

    def saliency(x):
        return attr.Saliency(model).attribute(x.requires_grad_(), top(x))

    def smoothgrad(x):
        tunnel = attr.NoiseTunnel(attr.Saliency(model))
        return tunnel.attribute(x, nt_samples=50, stdevs=job["noise"], target=top(x))

    def gradient_shap(x):
        return attr.GradientShap(model).attribute(x, background, 200, target=top(x))

    def deeplift(x):
        return attr.DeepLift(model).attribute(x, target=top(x))

    def deep_shap(x):
        return attr.DeepLiftShap(model).attribute(x, background, top(x))

    def lrp(x):
        return attr.LRP(model).attribute(x, top(x))

    if isinstance(model, Sentiment):
        return model.rollout if method == "attention_rollout" else token_path
    others = (grad_cam, saliency, smoothgrad, gradient_shap, deeplift, deep_shap, lrp)
    return next((each for each in others if each.__name__ == method), path)


def _fused(model: nn.Module) -> nn.Module:
    """Each batch norm folded into the convolution before it, as an export has it."""
    for parent in list(model.modules()):
        for conv, norm in [("conv1", "bn1"), ("conv2", "bn2"), ("0", "1")]:
            if isinstance(getattr(parent, norm, None), nn.BatchNorm2d):
                both = getattr(parent, conv), getattr(parent, norm)
                setattr(parent, conv, nn.utils.fuse_conv_bn_eval(*both))
                setattr(parent, norm, nn.Identity())
    return model


def explain(name: str, folder: Path, job: dict) -> None:
    """Time captum on `rows` rows, `chunk` to a call: after a first call to warm it up or, if the
    job says when this script was `launched`, from then on."""
    torch.set_num_threads(job["threads"])
    model = network(name, "eager" if job["method"] == "attention_rollout" else "sdpa")
    inputs = [torch.from_numpy(v[: job["rows"]]) for v in np.load(folder / "data.npz").values()]
    if name == "resnet":
        model = _fused(model).to(memory_format=torch.channels_last)
        inputs = [inputs[0].contiguous(memory_format=torch.channels_last)]
    attribute = explainer(model, job, inputs[0])
    chunks = list(zip(*(values.split(job["chunk"]) for values in inputs), strict=True))
    if "launched" not in job:
        attribute(*chunks[0])
    started = job.get("launched", time.time())
    values = torch.cat([attribute(*chunk).detach() for chunk in chunks])
    seconds = time.time() - started
    np.savez(folder / "answer.npz", values=values.numpy(), seconds=seconds)


if __name__ == "__main__":
    command, name, folder, *job = sys.argv[1:]
    if command == "export":
        export(name, Path(folder))
    else:
        explain(name, Path(folder), json.loads(job[0]))

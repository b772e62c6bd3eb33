"""Fetches or exports the networks that `benchmarks.models` measures, each with sample inputs.

It needs PyTorch and not Cosmotron, so it can run in an environment of its own:

    pip install torch==2.13.0 transformers==4.57.6 onnx onnxscript onnxruntime
    python benchmarks/onnx_files.py FOLDER [NAME...]
"""

import argparse
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from transformers.integrations.executorch import sdpa_mask_without_vmap

TOKENS, PIXELS, OPSET = 128, 224, 17
CALIBRATION_IMAGES = 8
MINILM = "Xenova/all-MiniLM-L6-v2"
TEXT = (
    "A systolic array is a grid of small processors that pass numbers to their neighbours in step "
    "with a clock. Each one multiplies two of the numbers that go by and adds the product to a "
    "sum. Because a value is read from memory once and then used by a whole row or column, the "
    "array does far more arithmetic for each byte than an ordinary processor. That suits neural "
    "networks, whose work is mostly products of large matrices. The hard part is everything else: "
    "the layers between the products, the odd shapes at the edges, and the wait for memory. A good "
    "compiler hides those costs, so that the multipliers are busy in almost every cycle. To find "
    "out whether it does, we count the cycles of a whole network and compare them with the ideal."
)

Tensors = dict[str, np.ndarray]


def tokens(repository: str) -> Tensors:
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    return dict(tokenizer(TEXT, truncation=True, max_length=TOKENS, return_tensors="np"))


def image(seed: int = 0) -> Tensors:
    """Noise with a photograph's spectrum, normalized as the networks expect."""
    frequencies = np.fft.fftfreq(PIXELS)
    radius = np.hypot(*np.meshgrid(frequencies, frequencies)).clip(1 / PIXELS)
    noise = np.random.default_rng(seed).standard_normal((1, 3, PIXELS, PIXELS))
    field = np.fft.ifft2(np.fft.fft2(noise) / radius).real
    return {"pixel_values": ((field - field.mean()) / field.std()).astype(np.float32)}


class _Flat(torch.nn.Module):
    """A network whose inputs and outputs are flat tuples, as the exporter wants them."""

    def __init__(self, network: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.call = network, call

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.call(*tensors)


def export(
    flat: _Flat, path: Path, inputs: Tensors, outputs: list[str], axes: dict[str, dict[int, str]]
) -> None:
    torch.onnx.export(
        flat.eval(),
        tuple(map(torch.from_numpy, inputs.values())),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes=axes,
        opset_version=OPSET,
        dynamo=False,
    )


def minilm(file: str, path: Path) -> Tensors:
    shutil.copyfile(hf_hub_download(MINILM, file), path)
    return tokens(MINILM)


def encoder(repository: str, path: Path) -> Tensors:
    network, inputs = transformers.AutoModel.from_pretrained(repository), tokens(repository)
    flat = _Flat(network, lambda *given: network(**dict(zip(inputs, given, strict=True)))[0])
    axes = {name: {0: "batch", 1: "sequence"} for name in inputs}
    export(flat, path, inputs, ["last_hidden_state"], axes)
    return inputs


def classifier(repository: str, path: Path) -> Tensors:
    network = transformers.AutoModelForImageClassification.from_pretrained(repository)
    return _export_classifier(network, path)


def mobilenet(path: Path) -> Tensors:
    """Random weights, for the count of cycles alone."""
    torch.manual_seed(0)
    config = transformers.MobileNetV2Config(num_labels=1000, tf_padding=False)
    network = transformers.MobileNetV2ForImageClassification(config)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
    network.train()(torch.from_numpy(image()["pixel_values"]))  # gives batch norm its statistics
    return _export_classifier(network, path)


def _export_classifier(network: Any, path: Path) -> Tensors:
    flat = _Flat(network, lambda pixels: network(pixels).logits)
    export(flat, path, image(), ["logits"], {"pixel_values": {0: "batch"}})
    return image()


def int8_classifier(repository: str, path: Path) -> Tensors:
    class Images(quantization.CalibrationDataReader):
        seeds = iter(range(1, 1 + CALIBRATION_IMAGES))

        def get_next(self) -> Tensors | None:
            seed = next(self.seeds, None)
            return None if seed is None else image(seed)

    inputs = classifier(repository, path)
    quantization.quantize_static(path, path, Images(), per_channel=True)
    return inputs


def decoder(repository: str, path: Path) -> Tensors:
    """One graph for the prompt and for each later token, with the cache as inputs and outputs."""
    network = transformers.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    # The usual mask goes through `vmap`, which this exporter cannot trace.
    transformers.AttentionMaskInterface.register("sdpa", sdpa_mask_without_vmap)
    config = network.config
    parts = [f"{n}.{part}" for n in range(config.num_hidden_layers) for part in ("key", "value")]
    pasts = [f"past_key_values.{part}" for part in parts]
    prompt = tokens(repository)["input_ids"]

    def inputs(past: int) -> Tensors:
        cache = np.zeros((1, config.num_key_value_heads, past, config.head_dim), np.float32)
        return {
            "input_ids": prompt,
            "attention_mask": np.ones((1, past + TOKENS), np.int64),
            "position_ids": np.arange(past, past + TOKENS)[None],
        } | dict.fromkeys(pasts, cache)

    def call(ids: Any, mask: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        result = network(ids, mask, positions, cache, use_cache=True)
        return (result.logits, *(part for layer in result.past_key_values for part in layer))

    axes = {name: {0: "batch", 2: "past"} for name in pasts}
    axes |= {name: {0: "batch", 1: "sequence"} for name in ("input_ids", "position_ids")}
    axes["attention_mask"] = {0: "batch", 1: "total"}
    outputs = ["logits", *(f"present.{part}" for part in parts)]
    export(_Flat(network, call), path, inputs(past=2), outputs, axes)
    return inputs(past=0)


NETWORKS: dict[str, Callable[[Path], Tensors]] = {
    "minilm": partial(minilm, "onnx/model.onnx"),
    "minilm-quantized": partial(minilm, "onnx/model_quantized.onnx"),
    "bert-base": partial(encoder, "google-bert/bert-base-uncased"),
    "resnet18": partial(classifier, "microsoft/resnet-18"),
    "resnet18-int8": partial(int8_classifier, "microsoft/resnet-18"),
    "resnet50": partial(classifier, "microsoft/resnet-50"),
    "vit-base": partial(classifier, "google/vit-base-patch16-224"),
    "mobilenetv2": mobilenet,
    "smollm2": partial(decoder, "HuggingFaceTB/SmolLM2-135M-Instruct"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Writes NAME.onnx, and its inputs as NAME.npz.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=", ".join(NETWORKS))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NETWORKS):
        parser.error(f"unknown network '{min(unknown)}': choose from {', '.join(NETWORKS)}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or NETWORKS:
        samples: dict[str, Any] = NETWORKS[name](arguments.folder / f"{name}.onnx")
        np.savez(arguments.folder / f"{name}.npz", **samples)
        print(f"Wrote {arguments.folder / name}.onnx", flush=True)

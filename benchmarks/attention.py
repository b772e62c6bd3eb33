"""Utilization and accuracy of the bundled attention designs, and the chart of the former."""

from collections.abc import Iterator, Mapping

import numpy as np

from benchmarks import common
from benchmarks.common import Figure

STYLES = ("output-stationary", "weight-stationary")
LENGTHS = (32, 64, 128, 256, 512, 1024, 2048)
CHART = common.CHECKOUT / "docs" / "utilization.svg"


def figures() -> Iterator[Figure]:
    yield from real_tensors()
    yield from lengths()
    yield from two_lengths()
    yield from backward()


def exact(inputs: Mapping[str, np.ndarray], causal: bool = False) -> np.ndarray:
    return _softmax(inputs, causal)[0] @ inputs["V"]


def _softmax(inputs: Mapping[str, np.ndarray], causal: bool) -> tuple[np.ndarray, np.ndarray]:
    """The weights and each row's log-sum-exp. The last query sees every key."""
    q, k = (inputs[name].astype(np.float64) for name in "QK")
    scores = q @ k.swapaxes(1, 2) / np.sqrt(q.shape[2])
    if causal:
        queries, keys = scores.shape[1:]
        scores[:, *np.triu_indices(queries, 1 + keys - queries, keys)] = -np.inf
    totals = np.logaddexp.reduce(scores, axis=2)
    return np.exp(scores - totals[..., None]), totals


def _macs(inputs: Mapping[str, np.ndarray]) -> int:
    return 2 * inputs["Q"].size * inputs["K"].shape[1]


def real_tensors() -> Iterator[Figure]:
    if not (path := common.data_file("gpt2_attention.npz")):
        return
    inputs = dict(np.load(path))
    for style in STYLES:
        for spec, causal, target in (("flashattn", False, 0.95), ("flashattn_causal", True, 0.85)):
            work = f"{'Causal attention' if causal else 'Attention'} on gpt2_attention.npz, {style}"
            with common.built(spec, style) as design:
                run = common.simulate(design, inputs)
            yield common.utilization(work, run, _macs(inputs) / (1 + causal), target)
            error = common.error(run.outputs["O"], exact(inputs, causal))
            yield common.at_most(f"{work}: error", error, 1.5e-4)
            yield common.storage(work, design.report)
            others = design.report["other_multipliers"] / design.report["multipliers"]
            yield common.at_most(f"{work}: other multipliers", others, 0.1, ".1%")
        with common.built("flashattn", style, ["mapping.output_format=fp16"]) as design:
            error = common.error(common.simulate(design, inputs).outputs["O"], exact(inputs))
        work = f"Attention on gpt2_attention.npz, {style}: error with FP16 output"
        yield common.at_most(work, error, 2.5e-4)


def lengths() -> Iterator[Figure]:
    """One head of each length, all on one build for each style."""
    curves: dict[str, list[float]] = {}
    for style in STYLES:
        with common.built("flashattn", style) as design:
            for length in LENGTHS:
                inputs = common.random_tensors(**dict.fromkeys("QKV", (1, length, 64)))
                run = common.simulate(design, inputs)
                curves.setdefault(style, []).append(run.utilization or 0.0)
            for queries, keys in ((128, 4096), (4096, 128)):
                inputs = common.random_tensors(Q=(1, queries, 64), K=(1, keys, 64), V=(1, keys, 64))
                run = common.simulate(design, inputs)
                work = f"Attention, {queries} queries on {keys} keys on the same build, {style}"
                error = common.error(run.outputs["O"], exact(inputs))
                yield Figure(work, f"utilization {run.utilization:.1%}, error {error:.1e}")
    _draw(curves)


def two_lengths() -> Iterator[Figure]:
    heads, queries, keys, depth = 2, 256, 512, 64
    for spec, width, causal in (("flashattn_cross", 128, False), ("flashattn_chunk", 64, True)):
        inputs = common.random_tensors(
            Q=(heads, queries, depth), K=(heads, keys, depth), V=(heads, keys, width)
        )
        with common.built(spec) as design:
            run = common.simulate(design, inputs)
        pairs = heads * queries * (keys - causal * queries / 2)
        yield common.utilization(spec, run, pairs * (depth + width), 0.9)
        error = common.error(run.outputs["O"], exact(inputs, causal))
        yield common.at_most(f"{spec}: error", error, 3e-4)
        yield common.storage(spec, design.report)


def backward() -> Iterator[Figure]:
    spec, shape = "flashattn_backward", (2, 256, 64)
    inputs = common.random_tensors(**dict.fromkeys(("Q", "K", "V", "dO"), shape))
    q, k, v, d_output = (tensor.astype(np.float64) for tensor in inputs.values())
    weights, totals = _softmax(inputs, causal=False)
    forward = {"O": (weights @ v).astype(np.float16), "L": totals.astype(np.float32)}
    with common.built(spec) as design:
        run = common.simulate(design, inputs | forward)
    yield common.utilization(spec, run, 5 * q.size * k.shape[1], 0.9)
    d_weights = d_output @ v.mT
    d_scores = weights * (d_weights - np.sum(weights * d_weights, axis=2, keepdims=True))
    d_scores /= np.sqrt(q.shape[2])
    gradients = {"dQ": d_scores @ k, "dK": d_scores.mT @ q, "dV": weights.mT @ d_output}
    error = max(common.error(run.outputs[name], value) for name, value in gradients.items())
    yield common.at_most(f"{spec}: error of the worst gradient", error, 3e-4)
    yield common.storage(spec, design.report)


def _draw(curves: Mapping[str, list[float]]) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure as Chart

    chart = Chart(figsize=(6.4, 3.4), layout="constrained")
    axes = chart.subplots()
    for (style, shares), marker in zip(curves.items(), "os", strict=True):
        axes.plot(LENGTHS, [100 * share for share in shares], marker=marker, label=style)
    axes.set_xscale("log", base=2)
    axes.set_xticks(LENGTHS, [str(length) for length in LENGTHS])
    axes.set(xlabel="Sequence length (one head, D = 64)", ylabel="Utilization (%)", ylim=(0, 102))
    axes.set_title("Attention in simulated RTL, 256 multipliers")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    with mpl.rc_context({"svg.hashsalt": "cosmotron", "svg.fonttype": "none"}):
        chart.savefig(CHART, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    common.report(figures())

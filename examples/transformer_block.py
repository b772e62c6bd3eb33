"""One transformer block, with its matrix products and its attention in simulated RTL.

    python examples/transformer_block.py [--on rtl|hls|model]

Layer normalization runs on the host. The heads of Q, K and V are views into one matrix, and
attention writes each head into its columns of another, so nothing is rearranged in between.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import cosmotron

TOKENS, WIDTH, HEADS, HIDDEN = 45, 64, 4, 256
TOLERANCE = 2e-3
"""A few roundings to FP16, which every operand of a product goes through."""

LINEAR = Path(__file__).with_name("linear.yaml")
Kernel = Callable[..., np.ndarray]


def block(
    x: np.ndarray, w: dict[str, np.ndarray], linear: Kernel, gelu: Kernel, attention: Kernel
) -> np.ndarray:
    def normalized(y: np.ndarray) -> np.ndarray:
        return (y - y.mean(axis=1, keepdims=True)) / np.sqrt(y.var(axis=1, keepdims=True) + 1e-5)

    def heads(y: np.ndarray) -> np.ndarray:
        return y.reshape(TOKENS, HEADS, -1).swapaxes(0, 1)

    qkv = linear(normalized(x), w["qkv"], w["qkv bias"], np.zeros((TOKENS, 3 * WIDTH)))
    mixed = np.empty((TOKENS, WIDTH))
    attention(*map(heads, np.hsplit(qkv, 3)), heads(mixed))
    x = linear(mixed, w["out"], w["out bias"], x)
    hidden = gelu(normalized(x), w["up"], w["up bias"])
    return linear(hidden, w["down"], w["down bias"], x)


def in_numpy() -> list[Kernel]:
    def gelu(a: np.ndarray, b: np.ndarray, bias: np.ndarray) -> np.ndarray:
        y = a @ b + bias
        return y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)))

    def attention(q: np.ndarray, k: np.ndarray, v: np.ndarray, out: np.ndarray) -> np.ndarray:
        scores = q @ k.swapaxes(1, 2) / np.sqrt(q.shape[2])
        weights = np.tril(np.exp(scores - scores.max(axis=2, keepdims=True)))
        return np.matmul(weights / weights.sum(axis=2, keepdims=True), v, out=out)

    return [lambda a, b, bias, residual: a @ b + bias + residual, gelu, attention]


def on_accelerators(target: str, folder: Path) -> list[Kernel]:
    """Three designs, each built once and then run at whatever sizes it is given."""

    def kernel(spec: str | Path, inputs: list[str], output: str, *overrides: str) -> Kernel:
        design = cosmotron.generate(spec, folder / Path(spec).stem, overrides=overrides)

        def run(*arrays: np.ndarray) -> np.ndarray:
            given = dict(zip(inputs, arrays, strict=False))
            out = dict(zip([output], arrays[len(inputs) :], strict=False))
            result = cosmotron.run(design.directory, given, on=target, out=out)
            timing = f" in {result.cycles:,} cycles" if result.cycles else ""
            print(f"{design.report['name']}: {result.macs:,} multiply-accumulates{timing}")
            return result.outputs[output]

        return run

    return [
        kernel(LINEAR, ["A", "B", "bias", "residual"], "C"),
        kernel("gemm_gelu", ["A", "B", "bias"], "C", "mapping.array=[2,2]"),
        kernel(
            "flashattn_causal",
            ["Q", "K", "V"],
            "O",
            f"sizes.D={WIDTH // HEADS}",
            "mapping={array: [2], multipliers: 8}",
        ),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description="Runs one transformer block against numpy.")
    parser.add_argument("--on", default="rtl", choices=["rtl", "hls", "model"])
    target = parser.parse_args().on

    rng = np.random.default_rng(0)
    shapes = {"qkv": (WIDTH, 3 * WIDTH), "out": (WIDTH, WIDTH)}
    shapes |= {"up": (WIDTH, HIDDEN), "down": (HIDDEN, WIDTH)}
    weights = {name: rng.normal(0, shape[0] ** -0.5, shape) for name, shape in shapes.items()}
    weights |= {f"{name} bias": rng.normal(0, 0.1, shape[1]) for name, shape in shapes.items()}
    x = rng.normal(size=(TOKENS, WIDTH))

    with tempfile.TemporaryDirectory() as folder:
        result = block(x, weights, *on_accelerators(target, Path(folder)))
    exact = block(x, weights, *in_numpy())
    # The residual path carries x through unchanged, and would flatter the error.
    error = np.linalg.norm(result - exact) / np.linalg.norm(exact - x)
    print(f"Error against float64: {error:.1e} (tolerance {TOLERANCE:.0e})")
    return 0 if error <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())

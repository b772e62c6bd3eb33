"""One transformer block on one accelerator, with one start.

    python examples/transformer_block.py [--on rtl|chiplets|model]

Four kernels share 32 multipliers. The heads of Q, K and V are views into one matrix, and attention
writes each head into its columns of another, so nothing is rearranged in between.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import cosmotron

TOKENS, WIDTH, HEADS, HIDDEN = 45, 64, 4, 256
TOLERANCE = 2e-3
"""A few roundings to FP16, in which every tensor is stored."""

HERE = Path(__file__).parent
KERNELS: list[str | Path] = [
    HERE / "layer_norm.yaml",
    HERE / "linear.yaml",
    "flashattn_causal",
    "gemm_gelu",
]
Weights = dict[str, np.ndarray]


def heads(y: np.ndarray) -> np.ndarray:
    return y.reshape(TOKENS, HEADS, -1).swapaxes(0, 1)


def block(x: np.ndarray, w: Weights) -> cosmotron.CommandList:
    """Its last command gives the result."""
    commands = cosmotron.CommandList()

    def layer(kernel: str, output: str, columns: int, **inputs: np.ndarray) -> np.ndarray:
        result = np.empty((TOKENS, columns))
        commands.add(kernel, {**inputs, output: result})
        return result

    def normalized(y: np.ndarray, name: str) -> np.ndarray:
        return layer(
            "layer_norm", "Y", WIDTH, X=y, gain=w[f"{name} gain"], shift=w[f"{name} shift"]
        )

    def linear(y: np.ndarray, name: str, residual: np.ndarray) -> np.ndarray:
        operands = {"A": y, "B": w[name], "bias": w[f"{name} bias"], "residual": residual}
        return layer("linear", "C", residual.shape[1], **operands)

    qkv = linear(normalized(x, "first"), "qkv", np.zeros((TOKENS, 3 * WIDTH)))
    mixed = np.empty((TOKENS, WIDTH))
    parts = map(heads, [*np.hsplit(qkv, 3), mixed])
    commands.add("flashattn_causal", dict(zip("QKVO", parts, strict=True)))
    x = linear(mixed, "out", x)
    up = {"A": normalized(x, "second"), "B": w["up"], "bias": w["up bias"]}
    linear(layer("gemm_gelu", "C", HIDDEN, **up), "down", x)
    return commands


def in_numpy(x: np.ndarray, w: Weights) -> np.ndarray:
    def normalized(y: np.ndarray, name: str) -> np.ndarray:
        y = (y - y.mean(axis=1, keepdims=True)) / np.sqrt(y.var(axis=1, keepdims=True) + 1e-5)
        return y * w[f"{name} gain"] + w[f"{name} shift"]

    def linear(y: np.ndarray, name: str) -> np.ndarray:
        return y @ w[name] + w[f"{name} bias"]

    q, k, v = map(heads, np.hsplit(linear(normalized(x, "first"), "qkv"), 3))
    scores = q @ k.swapaxes(1, 2) / np.sqrt(q.shape[2])
    weights = np.tril(np.exp(scores - scores.max(axis=2, keepdims=True)))
    mixed = weights / weights.sum(axis=2, keepdims=True) @ v
    x = x + linear(mixed.swapaxes(0, 1).reshape(TOKENS, WIDTH), "out")
    y = linear(normalized(x, "second"), "up")
    return x + linear(y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3))), "down")


def main() -> int:
    parser = argparse.ArgumentParser(description="Runs one transformer block against numpy.")
    parser.add_argument("--on", default="rtl", choices=["rtl", "chiplets", "model"])
    target = parser.parse_args().on

    rng = np.random.default_rng(0)
    shapes = {"qkv": (WIDTH, 3 * WIDTH), "out": (WIDTH, WIDTH)}
    shapes |= {"up": (WIDTH, HIDDEN), "down": (HIDDEN, WIDTH)}
    weights = {name: rng.normal(0, shape[0] ** -0.5, shape) for name, shape in shapes.items()}
    weights |= {f"{name} bias": rng.normal(0, 0.1, shape[1]) for name, shape in shapes.items()}
    for name in ("first", "second"):
        weights[f"{name} gain"], weights[f"{name} shift"] = rng.normal([[1], [0]], 0.1, (2, WIDTH))
    x = rng.normal(size=(TOKENS, WIDTH))

    sizes = {"M": TOKENS, "N": HIDDEN, "K": WIDTH, "S": TOKENS, "H": HEADS, "D": WIDTH // HEADS}
    overrides = [f"sizes.{name}={value}" for name, value in sizes.items()]
    overrides += ["mapping.output_format=fp16", "mapping.bus=128"]
    result = cosmotron.run(
        KERNELS, block(x, weights), on=target, multipliers=32, overrides=overrides
    )
    for command in result.commands:
        timing = f" in {command.cycles:,} cycles" if command.cycles else ""
        print(f"{command.kernel}: {command.macs:,} multiply-accumulates{timing}")
    if result.utilization:
        print(f"The {result.multipliers} multipliers were {result.utilization:.0%} busy.")

    exact = in_numpy(x, weights)
    # The residual path carries x through unchanged, and would flatter the error.
    error = np.linalg.norm(result.outputs["C"] - exact) / np.linalg.norm(exact - x)
    print(f"Error against float64: {error:.1e} (tolerance {TOLERANCE:.0e})")
    return 0 if error <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())

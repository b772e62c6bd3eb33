"""The 30 kernels of PolyBench/C 4.2, and small problems on which to check them.

The specs have no mapping, and their sizes are those of the suite's MEDIUM data set.
"""

import inspect
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import yaml

import cosmotron
from benchmarks import common
from benchmarks.polybench import formulas
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.ir.system import System

SPECS = {path.stem: path for path in sorted((Path(__file__).parent / "specs").glob("*.yaml"))}

_BY_ELEMENT = frozenset(
    {
        *("adi", "deriche", "durbin", "fdtd-2d", "floyd-warshall", "heat-3d", "jacobi-1d"),
        *("jacobi-2d", "lu", "ludcmp", "nussinov", "seidel-2d"),
    }
)
"""Their recurrences step from element to element, so every tile stays 1."""

_UNTILED = {"atax": "N", "doitgen": "NR", "gramschmidt": "N"}
"""In other kernels, a size that is taken whole or element by element."""

_STEPS = 2
# Odd, so that tiles are ragged, and falling, so that a matrix to orthogonalize is tall.
_SMALL_SIZES = (7, 5, 3, 5, 3)


def small(kernel: str) -> System:
    """A kernel in FP32 at small sizes, on two PEs along its first index and with tiles of 2."""
    path = SPECS[kernel]
    spec = yaml.safe_load(path.read_text())
    extents = [name for name, value in spec["sizes"].items() if name != "T" and type(value) is int]
    sizes = dict(zip(extents, _SMALL_SIZES, strict=False))
    tiles = {n: 2 for n in sizes if kernel not in _BY_ELEMENT and n != _UNTILED.get(kernel)}
    sizes |= {"T": _STEPS} if "T" in spec["sizes"] else {}
    mapping = {"space": [next(iter(spec["indices"]))], "array": [2], "tile": tiles, "bus": 64}
    settings = [f"sizes={sizes}", f"mapping={mapping}"]
    return cosmotron.load(path, format="fp32", overrides=settings)


def largest_error(system: System, on: str) -> float:
    """Runs a kernel on random inputs, and gives the error of its worst output against numpy."""
    inputs = _inputs(system)
    found, exact = cosmotron.run(system, inputs, on=on).outputs, _expected(system, inputs)
    return float(np.max([common.error(found[name], exact[name]) for name in exact]))


def _inputs(system: System) -> dict[str, np.ndarray]:
    inputs = random_inputs(system, np.random.default_rng(0))
    if system.name == "durbin":
        # Small lags keep the Toeplitz matrix positive definite.
        inputs["r"] = inputs["r"] / 16
    return inputs


def _expected(system: System, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The outputs by the kernel's formula, in float64."""
    formula = getattr(formulas, system.name)
    known: dict[str, object] = {name: size.value for name, size in system.sizes.items()}
    known |= {name: param.value for name, param in system.params.items()}
    known |= {name: np.asarray(tensor, np.float64) for name, tensor in inputs.items()}
    results = formula(*(known[name] for name in inspect.signature(formula).parameters))
    return {tensor.name: result for tensor, result in zip(system.outputs, results, strict=True)}

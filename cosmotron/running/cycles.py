"""Counts the cycles that one RTL build takes on problems of several sizes."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from cosmotron.evaluate.inputs import random_inputs
from cosmotron.ir.system import System
from cosmotron.lang.load import resized
from cosmotron.plan.machine import Machine
from cosmotron.project.design import build_design
from cosmotron.running.hardware import run_rtl
from cosmotron.running.image import dense_image


def rtl_cycles(
    system: System, problems: Sequence[Mapping[str, int]], machine: Machine
) -> list[int]:
    """Simulates each distinct set of sizes once, on random inputs, and gives the cycles of each."""
    design, rng = build_design(system, ["rtl"]), np.random.default_rng(0)

    @cache
    def cycles(*sizes: tuple[str, int]) -> int:
        problem = resized(system, dict(sizes))
        _, figures = run_rtl(design, dense_image(problem, random_inputs(problem, rng)), machine)
        return figures["cycles"]

    return [cycles(*sizes.items()) for sizes in problems]

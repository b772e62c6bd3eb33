"""Runs a system on the `chiplets` target."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cosmotron.chiplets import simulate
from cosmotron.ir.system import System
from cosmotron.plan.machine import Machine
from cosmotron.progress import announce
from cosmotron.schedule import build_network


def run_chiplets(
    system: System,
    built: System,
    inputs: Mapping[str, np.ndarray] | None,
    machine: Machine,
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Simulates the sizes of `system` on the network that was scheduled for `built`."""
    network = replace(build_network(built), system=system)
    announce("Simulating the chiplets")
    simulation = simulate(network, inputs, machine)
    return dict(simulation.outputs), {
        "cycles": simulation.cycles,
        "multipliers": network.multipliers,
        "pes": network.pes,
        "bytes_read": simulation.memory_bytes.read,
        "bytes_written": simulation.memory_bytes.written,
        "simulation": simulation,
    }

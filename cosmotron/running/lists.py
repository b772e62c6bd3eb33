"""Runs a command list on an image of memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from cosmotron import evaluate
from cosmotron.chiplets import simulate
from cosmotron.errors import CosmotronError, Position
from cosmotron.evaluate.demand import check_demand, useful_macs
from cosmotron.evaluate.rounds import Arrays, Round, rounds_of, run_rounds, written_by
from cosmotron.ir.network import Network
from cosmotron.ir.system import System
from cosmotron.lang.load import resized
from cosmotron.plan.command_list import Command
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.plan.machine import REFERENCE, Machine
from cosmotron.progress import announce
from cosmotron.results import CommandResult
from cosmotron.running.image import Image, commanded_image

LIST_TARGETS = ("reference", "model", "rtl", "soc", "chiplets")

_FIGURES = ("cycles", "bytes_read", "bytes_written")


@dataclass(frozen=True)
class ListRun:
    commands: tuple[CommandResult, ...]
    cycles: int | None = None
    bytes_read: int | None = None
    bytes_written: int | None = None


def run_commands(
    kernel_set: KernelSet,
    design: Any,
    memory: np.ndarray,
    commands: Sequence[Command],
    on: str,
    machine: Machine = REFERENCE,
    after: Callable[[int], None] | None = None,
) -> ListRun:
    """Changes `memory` as the commands do. Without a `design`, one is built if need be.

    A target on the host calls `after` with the number of each command that it has finished.
    """
    images = list(command_images(kernel_set, commands, memory))
    results, known = [], _Outcomes()
    for number, image in enumerate(images):
        announce(f"Running the list: command {number + 1} of {len(images)}")
        figures: dict[str, int] = {}
        step: Callable[[System, Arrays], Arrays] = evaluate.model
        if on == "reference":
            step = evaluate.reference
        elif on == "chiplets":
            step = _simulator(kernel_set.networks[image.system.name], machine, figures)
        macs = _evaluate(image, step, on == "reference", known)
        results.append(CommandResult(image.system.name, macs, **figures))
        if after:
            after(number)
    timed = _FIGURES if on == "chiplets" else ()
    return ListRun(tuple(results), **{k: sum(getattr(r, k) or 0 for r in results) for k in timed})


def command_images(
    kernel_set: KernelSet, commands: Sequence[Command], memory: np.ndarray
) -> Iterator[Image]:
    """Each command's view of the memory. It refuses what the hardware would."""

    @cache
    def sized(kernel: str, *values: tuple[str, float]) -> System:
        system = kernel_set.kernels[kernel]
        sizes = {name: int(value) for name, value in values if name in system.sizes}
        params = {name: value for name, value in values if name in system.params}
        result = resized(system, sizes, params)
        if not result.rounds:
            check_demand(result)
        return result

    for number, command in enumerate(commands):
        place = Position(f"command {number}")
        kernel_set.kernel(command.kernel, place)
        registers = kernel_set.list_format.arguments[command.kernel]
        for name, size in registers.sizes.items():
            if not 1 <= command.values[name] <= (size.limit or 0):
                cause = f"Size {name} is {command.values[name]}, but {command.kernel} takes 1 to "
                remedy = f"Generate the accelerator with a larger mapping.limits.{name}."
                raise CosmotronError(f"{cause}{size.limit}.", place, remedy)
        names = (*registers.sizes, *registers.params)
        system = sized(command.kernel, *((name, command.values[name]) for name in names))
        image = commanded_image(system, command, memory)
        for name, placement in image.placements.items():
            if placement.address < 0 or placement.end > memory.size:
                raise CosmotronError(f"'{name}' lies outside the memory.", place)
        yield image


class _Outcomes:
    """What a command writes and how much it multiplies, worked out once for equal commands."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[dict[str, np.ndarray], int]] = {}

    def of(
        self, system: System, rounds: list[Round], inputs: Arrays
    ) -> tuple[dict[str, np.ndarray], int]:
        if system.rounds or id(system) not in self._known:
            macs = sum(useful_macs(each.system) for each in rounds if not each.blank)
            self._known[id(system)] = written_by(system, rounds, inputs), macs
        return self._known[id(system)]


def _evaluate(
    image: Image, step: Callable[[System, Arrays], Arrays], exact: bool, known: _Outcomes
) -> int:
    """Carries out one command on the host. Gives its multiply-accumulates."""
    system = image.system
    inputs = {tensor.name: image.values(tensor) for tensor in system.memory_inputs}
    rounds = rounds_of(system, inputs)
    outputs = run_rounds(system, rounds, inputs, step, exact)
    written, macs = known.of(system, rounds, inputs)
    for tensor in system.memory_outputs:
        image.store(tensor, outputs[tensor.name], written[tensor.name])
    return macs


def _simulator(
    network: Network, machine: Machine, figures: dict[str, int]
) -> Callable[[System, Arrays], Arrays]:
    """Simulates one round at a time, and adds to `figures`."""

    def step(system: System, inputs: Arrays) -> Arrays:
        simulation = simulate(replace(network, system=system), inputs, machine)
        for key, value in zip(_FIGURES, (simulation.cycles, *simulation.memory_bytes), strict=True):
            figures[key] = figures.get(key, 0) + value
        return simulation.outputs

    return step

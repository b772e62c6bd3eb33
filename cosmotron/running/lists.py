"""Runs a command list on an image of memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from cosmotron import evaluate
from cosmotron.chiplets import simulate
from cosmotron.errors import CosmotronError, Position
from cosmotron.evaluate.demand import check_demand, useful_macs
from cosmotron.evaluate.order import evaluation_order, grid_of
from cosmotron.evaluate.rounds import Arrays, Round, rounds_of, run_rounds, written_by
from cosmotron.ir.network import Network
from cosmotron.ir.system import System
from cosmotron.lang.load import resized
from cosmotron.ops.operation import MatrixOperation
from cosmotron.plan.command_list import Command, ListFormat
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.plan.machine import REFERENCE, Machine
from cosmotron.progress import announce
from cosmotron.project.accelerator import build_accelerator
from cosmotron.project.design import AcceleratorDesign
from cosmotron.results import CommandResult
from cosmotron.running.image import Image, commanded_image
from cosmotron.running.list_image import ListImage
from cosmotron.running.targets import Bench, Hardware, require, target_named

T = TypeVar("T")

FIGURES = ("cycles", "bytes_read", "bytes_written")


@dataclass(frozen=True)
class ListRun:
    commands: tuple[CommandResult, ...]
    cycles: int | None = None
    bytes_read: int | None = None
    bytes_written: int | None = None
    read_bursts: int | None = None
    write_bursts: int | None = None


def run_commands(
    kernel_set: KernelSet,
    design: AcceleratorDesign | None,
    memory: np.ndarray,
    commands: Sequence[Command],
    on: str,
    machine: Machine = REFERENCE,
    after: Callable[[int], None] | None = None,
    board: str | Path | None = None,
    port: str | None = None,
) -> ListRun:
    """Changes `memory` as the commands do. Without a `design`, one is built if need be.

    A target on the host calls `after` with the number of each command that it has finished.
    """
    require(on, "runs_lists", "runs no command list")
    list_format = (design or kernel_set).list_format
    images = list(command_images(kernel_set, commands, memory, list_format))
    if isinstance(hardware := target_named(on).runner, Hardware):
        hardware.find_tools()
        design = design or build_accelerator(kernel_set, ["rtl"])
        job = ListImage(list_format, images, memory)
        result, measured = hardware.simulate(design, job, Bench(machine, board, port))
        memory[:] = result[: memory.size]
        return _measured(images, measured)
    results, macs, masks = [], cache_by_system(_macs), cache_by_system(written_masks)
    orders = cache_by_system(lambda image: evaluation_order(grid_of(image.system)))
    for number, image in enumerate(images):
        announce(f"Running the list: command {number + 1} of {len(images)}")
        figures: dict[str, int] = {}
        step: Callable[[System, Arrays], Arrays] = evaluate.model
        if on == "reference":
            step = evaluate.reference
        elif on == "chiplets":
            step = _simulator(kernel_set.networks[image.system.name], machine, figures)
        elif not image.system.rounds:
            step = partial(evaluate.model, order=orders(image))
        with in_command(number):
            system, inputs, written = image.system, inputs_of(image), masks(image)
        outputs = run_rounds(system, rounds_of(system, inputs), inputs, step, on == "reference")
        for tensor in system.memory_outputs:
            image.store(tensor, outputs[tensor.name], written[tensor.name])
        results.append(CommandResult(system.name, macs(image), **figures))
        if after:
            after(number)
    timed = FIGURES if on == "chiplets" else ()
    return ListRun(tuple(results), **{k: sum(getattr(r, k) or 0 for r in results) for k in timed})


def _measured(images: Sequence[Image], figures: dict[str, Any]) -> ListRun:
    """Shares the figures of the hardware out among the commands, where it marked their ends."""
    macs = cache_by_system(_macs)
    results = [CommandResult(image.system.name, macs(image)) for image in images]
    before = [0] * len(FIGURES)
    for number, (cycle, product, write, *traffic) in enumerate(figures.pop("commands", ())):
        so_far = [cycle, *traffic]
        own = {key: now - then for key, now, then in zip(FIGURES, so_far, before, strict=True)}
        events: dict[str, Any] = {"first_product": product or None, "last_write": write or None}
        results[number], before = replace(results[number], **own, **events), so_far
    return ListRun(tuple(results), **figures)


@contextmanager
def in_command(number: int) -> Iterator[None]:
    """Errors within name the command in place of a line of its spec."""
    try:
        yield
    except CosmotronError as error:
        raise type(error)(error.cause, Position(f"command {number}"), error.remedy) from None


def command_images(
    kernel_set: KernelSet,
    commands: Sequence[Command],
    memory: np.ndarray,
    list_format: ListFormat | None = None,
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
        registers = (list_format or kernel_set.list_format).arguments[command.kernel]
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


def inputs_of(image: Image) -> dict[str, Any]:
    return {tensor.name: image.values(tensor) for tensor in image.system.memory_inputs}


def command_rounds(image: Image) -> tuple[list[Round], Arrays]:
    """Only tables decide the rounds, so nothing else is read."""
    system = image.system
    tables = system.rounds.tables if system.rounds else ()
    inputs = {name: image.values(system.memory[name]) for name in tables}
    return rounds_of(system, inputs), inputs


def _macs(image: Image) -> int:
    parts = image.system.one_round.expressions()
    if not any(isinstance(part.operation, MatrixOperation) for part in parts):
        return 0  # A later command may have overwritten its tables.
    return sum(useful_macs(each.system) for each in command_rounds(image)[0] if not each.blank)


def written_masks(image: Image) -> dict[str, np.ndarray]:
    return written_by(image.system, *command_rounds(image))


def cache_by_system(work_out: Callable[[Image], T]) -> Callable[[Image], T]:
    """Works a fact out once for equal commands, unless tables have a say in it."""
    known: dict[int, T] = {}

    def recalled(image: Image) -> T:
        if image.system.rounds or id(image.system) not in known:
            known[id(image.system)] = work_out(image)
        return known[id(image.system)]

    return recalled


def _simulator(
    network: Network, machine: Machine, figures: dict[str, int]
) -> Callable[[System, Arrays], Arrays]:
    """Simulates one round at a time, and adds to `figures`."""

    def step(system: System, inputs: Arrays) -> Arrays:
        simulation = simulate(replace(network, system=system), inputs, machine)
        for key, value in zip(FIGURES, (simulation.cycles, *simulation.memory_bytes), strict=True):
            figures[key] = figures.get(key, 0) + value
        return simulation.outputs

    return step

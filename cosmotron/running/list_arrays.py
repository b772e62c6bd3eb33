"""Gives the numpy arrays of a `CommandList` their places in the accelerator's memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from cosmotron.commands import Call, CommandList
from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.formats.packing import to_host
from cosmotron.ir.system import System, Tensor
from cosmotron.lang.load import resized
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.plan.machine import Machine
from cosmotron.project.design import AcceleratorDesign
from cosmotron.results import RunResult
from cosmotron.running import binding
from cosmotron.running.dispatch import output_warnings
from cosmotron.running.image import ArrayPlacement, Image, dense_placements, next_page
from cosmotron.running.list_image import overlap
from cosmotron.running.lists import in_command, run_commands, written_masks

_SIMULATED_APART = "Each command is simulated alone, so none reads ahead."


@dataclass(frozen=True, eq=False)
class _Use:
    """One tensor of one command."""

    command: int
    system: System
    tensor: Tensor
    given: Any
    """The user's array with its axes as they lie in memory, or an MX tensor's codes."""

    @property
    def host_bytes(self) -> range:
        return range(*byte_bounds(self.given)) if isinstance(self.given, np.ndarray) else range(0)

    @property
    def steps(self) -> list[int] | None:
        """Its strides in elements, if the hardware can follow them."""
        array, format = self.given, self.tensor.format
        if format.is_scaled or format.packed > 1:
            return None
        pairs = zip(array.shape, array.strides, strict=True)
        steps = [stride / array.itemsize if length > 1 else 0 for length, stride in pairs]
        is_plain = all(step >= 0 and step % 1 == 0 for step in steps) and steps[-1] in (0, 1)
        return (
            [*map(int, steps[:-1]), 1] if is_plain and (steps[-1] or array.shape[-1] == 1) else None
        )

    def __str__(self) -> str:
        return f"'{self.tensor.name}' of command {self.command}"


def run_list(
    kernel_set: KernelSet,
    design: AcceleratorDesign | None,
    commands: CommandList,
    on: str,
    machine: Machine,
    board: str | Path | None,
    port: str | None,
) -> RunResult:
    """Writes the results into the commands' own arrays. Its `outputs` are those of the last."""
    if not len(commands):
        raise CosmotronError("The list has no commands.", remedy="Add one with its `add`.")
    systems, uses = [], []
    for number, call in enumerate(commands):
        with in_command(number):
            system, own = _bound(kernel_set, number, call)
        systems.append(system)
        uses += own
    images = _images(systems, uses)
    for use in uses:
        _store(images[use.command], use, uses)
    memory, listed = images[0].memory, [image.command for image in images]
    ran = run_commands(kernel_set, design, memory, listed, on, machine, board=board, port=port)
    warnings = [_SIMULATED_APART] if on == "chiplets" else []
    for number, image in enumerate(images):
        own = [use for use in uses if use.command == number and use.tensor.is_output]
        warnings += (f"Command {number}: {warning}" for warning in _fetch(image, own))
    last = [*commands][-1].tensors
    figures = dict(vars(ran))
    for key in ("multipliers", "pes") if ran.cycles else ():
        figures[key] = design.report[key] if design else getattr(kernel_set, key)
    return RunResult(
        outputs={t.name: np.asarray(last[t.name]) for t in systems[-1].memory_outputs},
        target=on,
        sizes={},
        macs=sum(command.macs for command in ran.commands),
        warnings=tuple(warnings),
        **figures,
        modelled=on == "chiplets",
    )


def _bound(kernel_set: KernelSet, number: int, call: Call) -> tuple[System, list[_Use]]:
    """The kernel with the sizes of a command's tensors, and those tensors."""
    built = kernel_set.kernel(call.kernel, Position(""))
    for name in call.tensors:
        if name.partition(".")[0] not in built.memory:
            raise CosmotronError(f"Unknown tensor '{name}'.", remedy=suggest(name, built.memory))
    wanted = [tensor.name for tensor in built.memory_outputs]
    if missing := [name for name in wanted if name not in call.tensors]:
        remedy = "Give one, as from numpy.zeros."
        raise CosmotronError(f"The output '{missing[0]}' has no array.", remedy=remedy)
    tensors: dict[str, Any] = dict(call.tensors)
    arrays = binding.input_arrays(built, tensors)
    arrays |= binding.output_arrays(built, {name: tensors[name] for name in wanted})
    system = resized(binding.sized_for(built, arrays), {}, call.params)
    binding.check_sizes(built, {}, system)
    # Checking may have copied an array, and only the user's own says what it shares.
    own = binding.as_in_memory(system, tensors)
    arrays |= {n: own[n] for n, a in arrays.items() if isinstance(own.get(n), np.ndarray)}
    return system, [_Use(number, system, system.memory[n], array) for n, array in arrays.items()]


def _images(systems: Sequence[System], uses: Sequence[_Use]) -> list[Image]:
    placements: list[dict[str, ArrayPlacement]] = [{} for _ in systems]
    end = 0
    for region in _regions(uses):
        placed = _place(region, end)
        for use, own in zip(region, placed, strict=True):
            placements[use.command] |= own
        end = next_page(max(place.end for own in placed for place in own.values()))
    memory = np.zeros(end, np.uint8)
    return [Image(system, own, memory) for system, own in zip(systems, placements, strict=True)]


def _regions(uses: Sequence[_Use]) -> Iterator[list[_Use]]:
    """The uses that must lie together. Inputs that nothing writes may be copied."""
    touching: list[list[_Use]] = []
    end = 0
    for use in sorted(uses, key=lambda use: use.host_bytes.start):
        if not touching or use.host_bytes.start >= end:
            touching.append([])
        touching[-1].append(use)
        end = max(end, use.host_bytes.stop)
    for region in touching:
        if any(use.tensor.is_output for use in region):
            _check_can_share(region)
            yield region
            continue
        alike: dict[object, list[_Use]] = {}
        for use in region:
            alike.setdefault((use.tensor.format, use.given.dtype) if use.steps else use, []).append(
                use
            )
        yield from alike.values()


def _check_can_share(region: Sequence[_Use]) -> None:
    writer = next(use for use in region if use.tensor.is_output)
    for use in region:
        place = Position(f"command {use.command}")
        if (use.tensor.format, use.given.dtype) != (writer.tensor.format, writer.given.dtype):
            raise CosmotronError(
                f"{use} is {use.tensor.format} in an array of {use.given.dtype}, but shares memory "
                f"with {writer}, which is {writer.tensor.format} in one of {writer.given.dtype}.",
                place,
                "Give both one format, with the specs' `output_format` or `formats`.",
            )
        if not (use.steps and writer.steps) and _layout(use) != _layout(writer):
            raise CosmotronError(
                f"{use} shares memory with {writer}, in a way that the hardware cannot follow.",
                place,
                "Rows must run forward without gaps. Pass 4-bit and MX tensors whole.",
            )
        same_command = (u for u in region if u.command == use.command and u is not use)
        for other in same_command if use.tensor.is_output else ():
            if np.shares_memory(use.given, other.given):
                raise CosmotronError(f"{use} overlaps {other}.", place, "Give it its own array.")


def _layout(use: _Use) -> object:
    return use.host_bytes, use.given.shape, use.given.strides, use.tensor.blocked_axis


def _place(region: Sequence[_Use], start: int) -> list[dict[str, ArrayPlacement]]:
    """As they lie on the host or, where they are all the same array, without gaps."""
    first, placed = region[0].host_bytes.start, []
    for use in region:
        dense = dense_placements(use.system, start, [use.tensor])
        if steps := use.steps:
            size, name = use.tensor.format.stored_bytes, use.tensor.name
            address = start + (use.host_bytes.start - first) // use.given.itemsize * size
            strides = tuple(step * size for step in steps)
            dense = {name: replace(dense[name], address=address, strides=strides)}
        placed.append(dense)
    return placed


def _store(image: Image, use: _Use, uses: Sequence[_Use]) -> None:
    """An input's values. What an earlier command is going to write may hold anything."""
    if use.tensor.is_output:
        return
    earlier = (other for other in uses if other.tensor.is_output and other.command < use.command)
    if not any(overlap(use.host_bytes, other.host_bytes) for other in earlier):
        with in_command(use.command):
            binding.check_range(image.system, {use.tensor.name: use.given})
    image.store(use.tensor, use.given)


def _fetch(image: Image, outputs: Sequence[_Use]) -> Iterator[str]:
    """Copies what a command wrote into its arrays. Gives warnings about those values."""
    masks = written_masks(image)
    for use in outputs:
        name = use.tensor.name
        values = np.asarray(to_host(image.bits(use.tensor, image.memory), use.tensor.format))
        np.copyto(use.given, values, "unsafe", masks[name])
        yield from output_warnings(image.system, {name: np.where(masks[name], values, 0)})

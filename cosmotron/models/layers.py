"""The report for each layer, and the figures that a model of time gives it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from cosmotron.chiplets import simulate
from cosmotron.ir.network import Network
from cosmotron.models.linking import LinkedModel
from cosmotron.performance.estimation import estimate
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.plan.machine import REFERENCE, Machine
from cosmotron.progress import announce
from cosmotron.results import CommandResult, LayerResult
from cosmotron.running.lists import FIGURES, command_images, command_rounds

Timer = Callable[[Network, Machine], tuple[int, int, int]]
"""Gives the `FIGURES` of one run."""


def by_estimate(network: Network, machine: Machine) -> tuple[int, int, int]:
    found = estimate(network, None, machine)
    return found.cycles, found.bytes_read, found.bytes_written


def by_simulation(network: Network, machine: Machine) -> tuple[int, int, int]:
    found = simulate(network, None, machine)
    return found.cycles, *found.memory_bytes


def timed_layers(
    linked: LinkedModel, kernel_set: KernelSet, timer: Timer, machine: Machine = REFERENCE
) -> tuple[LayerResult, ...]:
    """Times each distinct command once, by itself and without values."""
    known: dict[object, CommandResult] = {}
    results = []
    memory = linked.fresh_memory()
    for number, image in enumerate(command_images(kernel_set, linked.commands, memory)):
        announce(f"Timing the list: command {number + 1} of {len(linked.commands)}")
        system, network = image.system, kernel_set.networks[image.system.name]
        integers = (param.value for param in system.params.values() if param.integer)
        key = (system.name, *(size.value for size in system.sizes.values()), *integers)
        if key not in known:
            rounds, _ = command_rounds(image)
            each = [timer(replace(network, system=round.system), machine) for round in rounds]
            sums = dict(zip(FIGURES, map(sum, zip(*each, strict=True)), strict=True))
            known[key] = CommandResult(system.name, 0, **sums)
        results.append(known[key])
    return layer_results(linked, results, kernel_set.multipliers)


def layer_results(
    linked: LinkedModel, commands: Sequence[CommandResult], multipliers: int
) -> tuple[LayerResult, ...]:
    results = []
    for layer, span in linked.manifest.spans():
        kernels = "+".join(dict.fromkeys(command.kernel for command in commands[span]))
        named = LayerResult(layer.name, kernels, layer.nodes, layer.macs)
        results.append(_with_figures(named, commands[span], multipliers))
    return tuple(results)


def by_kernel(layers: Sequence[LayerResult], multipliers: int) -> list[LayerResult]:
    """The sum over each kernel's layers, the slowest first. `kernel` holds how many they are."""
    sums = []
    for kernel in dict.fromkeys(layer.kernel for layer in layers):
        own = [layer for layer in layers if layer.kernel == kernel]
        named = LayerResult(kernel, str(len(own)), (), sum(layer.macs for layer in own))
        sums.append(_with_figures(named, own, multipliers))
    return sorted(sums, key=lambda row: -(row.cycles or 0))


def _with_figures(
    layer: LayerResult, parts: Sequence[CommandResult | LayerResult], multipliers: int
) -> LayerResult:
    cycles, read, written = (_total(parts, figure) for figure in FIGURES)
    share = layer.macs / (cycles * multipliers) if cycles and multipliers else None
    return replace(layer, cycles=cycles, utilization=share, bytes_read=read, bytes_written=written)


def totals(parts: Sequence[LayerResult]) -> dict[str, int | None]:
    return {figure: _total(parts, figure) for figure in FIGURES}


def _total(parts: Sequence[CommandResult | LayerResult], figure: str) -> int | None:
    values = [getattr(part, figure) for part in parts]
    return None if None in values else int(sum(values))

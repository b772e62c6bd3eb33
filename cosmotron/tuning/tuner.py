"""Searches for the best mapping of a spec under a budget."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cosmotron.errors import CosmotronError, Position
from cosmotron.evaluate.demand import check_demand, useful_macs
from cosmotron.ir.system import System
from cosmotron.lang.load import resized, with_mapping
from cosmotron.plan.devices import Device, device_machine, device_reference, read_device
from cosmotron.plan.machine import REFERENCE, Machine
from cosmotron.progress import announce
from cosmotron.schedule import build_network
from cosmotron.tuning.budget import Budget
from cosmotron.tuning.forms import other_forms
from cosmotron.tuning.probe import Probe, layered, probes, with_large_tiles
from cosmotron.tuning.shortlist import fill
from cosmotron.tuning.trials import THOROUGH, Choice, Effort, Trials
from cosmotron.tuning.workload import Layer

_POINTS_TO_COUNT = 1 << 15


@dataclass(frozen=True)
class TuneResult:
    winner: Choice
    front: tuple[Choice, ...]
    """The choices that no other beats in cycles, logic and storage at once, the fastest first."""
    layers: tuple[Layer, ...]
    macs: int
    budget: Budget
    scheduled: int
    warnings: tuple[str, ...]
    rtl_cycles: tuple[int, ...] | None = None
    """The winner's for each layer, where it was confirmed."""

    @property
    def rtl_utilization(self) -> float | None:
        if not self.rtl_cycles or not self.winner.resources.multipliers:
            return None
        return self.macs / sum(self.rtl_cycles) / self.winner.resources.multipliers


def tune_system(
    system: System,
    layers: Sequence[Layer],
    budget: Budget,
    machine: Machine,
    effort: Effort = THOROUGH,
    kept: Mapping[str, Any] | None = None,
    growth: Sequence[int] = (),
) -> tuple[TuneResult, System]:
    """The result of the search, and the system under the winning mapping.

    Without layers it tunes for the system's own sizes. The search leaves the `kept` keys alone.
    It may go on to the multiples of the budget's storage in `growth`.
    """
    kept = kept or {}
    given, set_keys = _given_keys(system, budget), _set_keys(system)
    device, counted = _named_device(system, budget), system
    if system.mapping.is_open:
        counted = with_large_tiles(system, _tile_to_count(system))
    problems = [resized(counted, layer.sizes) for layer in layers] or [counted]
    layers = [
        replace(layer, sizes={name: size.value for name, size in problem.sizes.items()})
        for layer, problem in zip(layers or [Layer(system.name, {})], problems, strict=True)
    ]
    check_demand(problems[0])
    described = read_device(*device) if device else None
    ports = () if "ports" in set_keys else _port_counts(described)
    if described and described.bus and "bus" not in set_keys:
        given["bus"] = described.bus
    system = _sized_for_all(with_mapping(system, given, over=True), layers)
    macs = [layer.repeats * useful_macs(p) for layer, p in zip(layers, problems, strict=True)]
    trials = Trials(system, layers, macs, budget, machine, effort, kept)
    announce("Trying each choice of space indices")
    found = list(probes(system, {}, kept, ports))
    if not found and system.mapping.is_open:
        build_network(system)  # Its refusal says why.

    def in_other_forms() -> list[Probe]:
        return [
            p
            for form in other_forms(system, layers, kept)
            for p in probes(system, form, kept, ports)
        ]

    fill(trials, found, in_other_forms, growth)
    tunable = {size for probe in found for size in probe.tunable}
    winner = trials.winner(tunable)

    def whole(choice: Choice) -> Choice:
        return replace(choice, mapping=layered(choice.mapping, layered(given, choice.mapping)))

    warnings = list(system.warnings)
    if not tunable:
        sizes = ", ".join(dict.fromkeys(system.indices.values()))
        warnings.append(f"The tile along {sizes} stays: the spec's meaning depends on it.")
    if winner.source == "estimated":
        warnings.append("No part of the problem is small enough to simulate: cycles are estimates.")
    result = TuneResult(
        winner=whole(winner),
        front=tuple(map(whole, _front(trials.choices, winner))),
        layers=tuple(layers),
        macs=sum(macs),
        budget=budget,
        scheduled=len(trials.tried),
        warnings=tuple(warnings),
    )
    return result, with_mapping(system, winner.mapping, over=True)


def _tile_to_count(system: System) -> int:
    """The shortest that leaves few points. The masked half of a diagonal tile counts as work."""
    extents = [system.sizes[size].value for size in system.indices.values()]
    few = (n for n in (8, 16, 32) if math.prod(-(-e // n) for e in extents) <= _POINTS_TO_COUNT)
    return next(few, 64)


def own_machine(system: System, budget: Budget) -> Machine:
    """The memory of the named device, or else the reference."""
    device = _named_device(system, budget)
    return device_machine(*device) if device else REFERENCE


def _named_device(system: System, budget: Budget) -> tuple[str, Position | None] | None:
    """The budget's or else the mapping's, with the place that names it."""
    if budget.device:
        return budget.device, None
    mapping = system.mapping
    return (mapping.device, mapping.origins.get("device")) if mapping.device else None


def _set_keys(system: System) -> set[str]:
    return {dotted.split(".")[0] for dotted in system.mapping.origins}


def _port_counts(device: Device | None) -> tuple[int, ...]:
    """Those worth trying: the powers of two, and all that the device has. None if it has one."""
    if not device or device.ports == 1:
        return ()
    return tuple(sorted({*(1 << n for n in range(device.ports.bit_length())), device.ports}))


def _given_keys(system: System, budget: Budget) -> dict[str, Any]:
    """The mapping keys that are not the spec's own, without which `gen` builds another design."""
    mapping, origins = system.document["mapping"], system.mapping.origins
    outside = (key for key, origin in origins.items() if origin.file != system.position.file)
    keys = {key: mapping[key] for key in (dotted.split(".")[0] for dotted in outside)}
    if "style" in keys and origins["style"].file != "--style":
        keys["styles"] = mapping["styles"]  # The spec may not know this one.
    if budget.device:
        keys["device"] = budget.device
    elif "device" in keys:
        keys["device"] = device_reference(keys["device"], origins["device"])
    return keys


def _sized_for_all(system: System, layers: Sequence[Layer]) -> System:
    """With each size at its largest, so that one build's limits hold every layer."""
    largest = {}
    for name, size in system.sizes.items():
        values = {layer.sizes[name] for layer in layers}
        if size.fixed and len(values) > 1:
            cause = f"size {name} is fixed in hardware, but the layers have {sorted(values)}"
            raise CosmotronError(cause, size.position, "Tune for each value on its own.")
        if size.expression is None:
            largest[name] = max(values)
    limits = {
        n: max(most, *(each.sizes[n] for each in layers))
        for n, most in system.mapping.limits.items()
    }
    return resized(with_mapping(system, {"limits": limits}, over=True), largest)


def _front(choices: Sequence[Choice], winner: Choice) -> list[Choice]:
    """The Pareto front, less any choice that beats the winner's cycles only by a model."""
    front: list[Choice] = []
    for choice in sorted(choices, key=lambda choice: choice.merits):
        unproven = choice.source != "simulated" and choice.cycles <= winner.cycles
        beaten = any(np.less_equal(other.merits, choice.merits).all() for other in front)
        if choice is winner or not (unproven or beaten):
            front.append(choice)
    return front

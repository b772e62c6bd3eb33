"""Refuses, by the area model, a design that leaves its SoC no room, and finds one that does."""

import json
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cosmotron.errors import CosmotronError, Position
from cosmotron.ir.system import System
from cosmotron.lang.load import system_from_document
from cosmotron.performance.area import resources
from cosmotron.plan.devices import USUAL_DEVICES, Device
from cosmotron.progress import announce
from cosmotron.schedule import build_network
from cosmotron.synthesis.area import LIMITED, capacity

_SOC = {"luts": 4000, "flip_flops": 2000, "dsps": 0, "block_rams": 10}
_A_MASTER = {"luts": 500, "flip_flops": 300}
_A_BUS_BIT = {"luts": 6, "flip_flops": 4}
"""What the SoC takes by Yosys's counts: in any case, for each master, and for each of its bits."""

_AMPLE_BUS = 64
"""Twice what any SDRAM moves in a cycle."""

_Changes = dict[str, Any]
"""Values for keys of the mapping, such as `bus` or `tile.M`."""


def check_room(system: System, device: Device) -> tuple[str, ...]:
    """Raises if the SoC cannot fit, and gives a warning if it may be too dense to route."""
    needs, has = soc_needs(system), capacity(device)
    if _load(needs, device) <= device.usable:
        return ()
    over = [
        f"{count:,} {LIMITED[name]} of {has[name]:,}"
        for name, count in needs.items()
        if count > has[name]
    ]
    if not over:
        return (f"The SoC fills about {_load(needs, device):.0%} of the FPGA, so may not route.",)
    announce("Looking for a mapping that fits")
    raise CosmotronError(
        f"With its SoC, {system.name} does not fit {device.part}. "
        f"By the area model it needs {' and '.join(over)}.",
        Position("--board"),
        _remedy(system, device),
    )


def soc_needs(system: System) -> dict[str, int]:
    mapping = replace(system.mapping, device=USUAL_DEVICES["ecp5"])
    network = build_network(system)
    kernel = resources(replace(network, system=replace(network.system, mapping=mapping)))
    return {
        name: getattr(kernel, name)
        + fixed
        + mapping.port_count * (_A_MASTER.get(name, 0) + mapping.bus * _A_BUS_BIT.get(name, 0))
        for name, fixed in _SOC.items()
    }


def _load(needs: Mapping[str, int], device: Device) -> float:
    """The largest share of any resource."""
    return max(count / capacity(device)[name] for name, count in needs.items())


def _remedy(system: System, device: Device) -> str:
    """Takes the first step that makes the design smaller, again and again until it fits."""
    changes: _Changes = {}
    current, load = system, _load(soc_needs(system), device)
    while load > device.usable:
        for step in _steps(current):
            with suppress(CosmotronError):  # Not every spec allows every step.
                smaller = _changed(system, changes | step)
                if (less := _load(soc_needs(smaller), device)) < load:
                    current, load, changes = smaller, less, changes | step
                    break
        else:
            return "No smaller array or tile fits. Try smaller sizes, limits or formats."
    settings = (
        f"mapping.{key}={json.dumps(value, separators=(',', ':'))}"
        for key, value in changes.items()
    )
    return (
        f"These options for the spec fit: {' '.join(f'--set {shlex.quote(s)}' for s in settings)}"
    )


def _steps(system: System) -> Iterator[_Changes]:
    """Those that cost no speed on this DRAM come first."""
    mapping, array = system.mapping, list(system.mapping.array)
    if mapping.bus > _AMPLE_BUS:
        yield {"bus": _AMPLE_BUS}
    if mapping.port_count > 1:
        yield {"ports": 1}
    for axis in sorted(range(len(array)), key=lambda axis: -array[axis]):
        if array[axis] > 1:
            yield {"array": [*array[:axis], array[axis] // 2, *array[axis + 1 :]]}
    if isinstance(count := system.document["mapping"].get("multipliers"), int) and count > 1:
        yield {"multipliers": count // 2}
    tiles = {name: size.tile for name, size in system.sizes.items() if (size.tile or 1) > 1}
    for name in sorted(tiles, key=lambda name: -tiles[name]):
        yield {f"tile.{name}": tiles[name] // 2}
    if mapping.bus == _AMPLE_BUS:
        yield {"bus": _AMPLE_BUS // 2}


def _changed(system: System, changes: _Changes) -> System:
    mapping = dict(system.document["mapping"])
    for path, value in changes.items():
        key, _, inner = path.partition(".")
        mapping[key] = {**mapping.get(key, {}), inner: value} if inner else value
    return system_from_document({**system.document, "mapping": mapping}, system.position.file)

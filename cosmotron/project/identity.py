"""What a design's Verilog is built from: the key under which it is cached, and its prefix."""

import sys
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cosmotron import resources
from cosmotron.errors import Position
from cosmotron.ir.network import Network
from cosmotron.ir.system import System
from cosmotron.plan.devices import Device
from cosmotron.plan.machine import REFERENCE
from cosmotron.rtl.verilog.attributes import Available
from cosmotron.tools.cache import digest

_NOT_IN_THE_HARDWARE = ("clock", "device")
"""Of a device, the Verilog knows only what `hardware_of` and `available_on` take."""


def hardware_of(network: Network, device: Device) -> Network:
    """Strips the network of what cannot affect its Verilog, such as run-time sizes.

    The Verilog is written from this and cached under all of it, so it cannot depend on anything
    that its key leaves out.
    """
    system = _without_run_time_values(network.system)
    return replace(network, system=system, dsp=device.dsp, slow_ram=device.family == "ecp5")


def available_on(device: Device) -> Available:
    """The primitives that the Verilog may ask Vivado for."""
    if device.family != "xilinx":
        return Available()
    return Available(device.dsps, int(device.ultra_rams * device.usable))


def compiler_key() -> str:
    """Changes with Cosmotron's code, and with the libraries that shape what it makes."""
    package = Path(resources.__file__).parent
    compiler = {str(path.relative_to(package)): path.read_bytes() for path in package.rglob("*.py")}
    return digest(compiler, sys.version, *map(version, ("amaranth", "numpy", "ml_dtypes")))


def verilog_key(
    hardware: Network | Mapping[str, Network], prefix: str, available: Available
) -> str:
    sized_for = repr((REFERENCE.memory, available))
    return digest(_fingerprint(hardware), prefix, compiler_key(), sized_for)


def module_prefix(network: Network) -> str:
    """The start of every inner module's name. It differs between designs, so none clash.

    It follows from the spec and not from the schedule, so it outlasts changes to the compiler.
    """
    system = network.system
    spec = {key: value for key, value in system.document.items() if key not in ("sizes", "params")}
    mapping = spec["mapping"]
    spec["mapping"] = {key: mapping[key] for key in sorted(mapping.keys() - _NOT_IN_THE_HARDWARE)}
    sizes = [(s.name, s.tile, s.value if s.fixed else None) for s in system.sizes.values()]
    params = [(param.name, param.integer) for param in system.params.values()]
    # A host works out the other sizes' formulas, but those of a round are built in.
    formulas = [system.sizes[name].expression for name in system.round_sizes]
    built_in = [repr(formulas)] if system.rounds else []
    return f"{system.name}_{digest(repr((spec, sizes, params, network.limits)), *built_in)[:6]}"


def _without_run_time_values(system: System) -> System:
    mapping, rounds = system.mapping, system.rounds
    origins = {key: at for key, at in mapping.origins.items() if key not in _NOT_IN_THE_HARDWARE}
    return replace(
        system,
        sizes={
            n: size if size.fixed else replace(size, value=1) for n, size in system.sizes.items()
        },
        params={name: replace(param, value=0) for name, param in system.params.items()},
        mapping=replace(mapping, clock=None, device=None, origins=origins),
        rounds=rounds and replace(rounds, body=_without_run_time_values(rounds.body)),
        document={},
        source=None,
        warnings=(),
    )


def _fingerprint(root: object) -> str:
    """A hash of nested dataclasses and collections, less the positions that errors quote.

    A shared part is hashed once, and any depth will do.
    """
    known: dict[int, str] = {}
    pending: list[tuple[object, list[object] | None]] = [(root, None)]
    while pending:
        value, parts = pending.pop()
        if parts is not None:
            hashes = [known[id(part)] for part in parts]
            ordered = sorted(hashes) if isinstance(value, Set) else hashes
            known[id(value)] = digest(type(value).__name__, *ordered)
        elif id(value) not in known:
            if (parts := _parts(value)) is None:
                known[id(value)] = "" if isinstance(value, Position) else repr(value)
            else:
                pending += [(value, parts), *((part, None) for part in parts)]
    return known[id(root)]


def _parts(value: Any) -> list[object] | None:
    if is_dataclass(value) and not isinstance(value, Position):
        return [getattr(value, field.name) for field in fields(value) if field.init]
    if isinstance(value, Mapping):
        return [part for item in value.items() for part in item]
    return list(value) if isinstance(value, tuple | list | Set) else None

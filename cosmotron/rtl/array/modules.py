"""What cells and rows have in common: their ports, and how they are placed and wired."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeAlias, TypeVar

from amaranth import Cat, Module, Shape, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.ir.network import Channel, Network, Place
from cosmotron.plan.classes import CellClass, RowClass
from cosmotron.rtl.beats import beat_layout
from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import shared
from cosmotron.rtl.verilog.naming import free_name

Symbols = tuple[tuple[str, Shape], ...]
"""The run-time values and coordinates that a module is given."""


class FabricModule(wiring.Component):
    """A cell or a row.

    `idle` rises once its work is done. `moving` tells whether anything is going on.
    `full` and `empty` have a bit for each of `watched`, the channels whose storage it holds.
    """

    @property
    def datasheet(self) -> Datasheet:
        raise NotImplementedError

    def __init__(
        self, symbols: Symbols, watched: Sequence[int], members: Mapping[str, wiring.Member]
    ) -> None:
        self.watched = watched
        taken: set[str] = set()
        self.symbol_ports = {name: free_name(f"arg_{name}", taken) for name, _ in symbols}
        arguments = {self.symbol_ports[name]: In(shape) for name, shape in symbols}
        count = len(watched)
        status = {"idle": Out(1), "moving": Out(1), "full": Out(count), "empty": Out(count)}
        super().__init__({**arguments, **members, **status})

    @property
    def symbols(self) -> dict[str, Value]:
        return {name: getattr(self, port) for name, port in self.symbol_ports.items()}


ModuleT = TypeVar("ModuleT", bound=FabricModule)
ClassT = TypeVar("ClassT", CellClass, RowClass)

LinkPort: TypeAlias = wiring.PureInterface
"""A port with a `link_signature`."""


def link_signature(channel: Channel, count: int = 1, columns: int = 0) -> wiring.Signature:
    """The wires of `count` links side by side, as their senders see them.

    One link may stand for those to the PEs in some `columns` of a row. The process at its other end
    then flags the PEs that it sends to, or gives the number of the one that it takes from.
    """
    beat = beat_layout(channel.stream)
    members = {
        "payload": Out(beat if count == 1 else count * beat.size),
        "valid": Out(count),
        "ready": In(count),
    }
    if channel.buffer:
        members["slot"] = Out(count * Shape.cast(range(channel.buffer.slots)).width)
    if columns:
        members["columns"] = In(range(columns)) if channel.sender.site else Out(columns)
    return wiring.Signature(members)


def wire_up(m: Module, senders: Sequence[LinkPort], receivers: Sequence[LinkPort]) -> None:
    """Joins links, given on each side as ports of `link_signature` with as many in all."""
    for name, member in senders[0].signature.members.items():
        given, taken = (Cat(getattr(port, name) for port in side) for side in (senders, receivers))
        m.d.comb += taken.eq(given) if member.flow == Out else given.eq(taken)


def place_module(
    m: Module,
    factory: Callable[[ClassT, Symbols], ModuleT],
    plan: ClassT,
    symbols: Mapping[str, Value],
    coordinates: Mapping[int, int],
) -> ModuleT:
    """Instantiates a cell or a row, and drives its symbols and its coordinates along some axes."""
    network = plan.network
    values: dict[str, Value | int] = {**symbols}
    shapes = {symbol: signal.shape() for symbol, signal in symbols.items()}
    for axis, at in coordinates.items():
        coordinate = network.coordinates[axis]
        values[coordinate], shapes[coordinate] = at, Shape.cast(range(network.array[axis]))
    used = tuple(item for item in shapes.items() if item[0] in plan.symbols)
    module = shared(factory, plan, used)
    m.d.comb += [getattr(module, port).eq(values[s]) for s, port in module.symbol_ports.items()]
    return module


def describe_places(network: Network, axes: Sequence[int], places: Sequence[Place]) -> list[str]:
    """Where the copies of a module lie: a word for each axis, such as `row0` or `col1to6`."""
    words = []
    for axis, along in zip(axes, zip(*places, strict=True), strict=True):
        label = ("row", "col")[axis] if len(network.array) == 2 else "at"
        low, high = min(along), max(along)
        words.append(f"{label}{low}" + f"to{high}" * (high > low))
    return words


def channel_flags(modules: Collection[FabricModule], channels: Sequence[int]) -> list[Value]:
    """A bit for each channel that is full in any of the modules, and one for each that is empty."""
    full: dict[int, list[Value]] = defaultdict(list)
    empty: dict[int, list[Value]] = defaultdict(list)
    for module in modules:
        for number, channel in enumerate(module.watched):
            full[channel].append(module.full[number])
            empty[channel].append(module.empty[number])
    return [Cat(Cat(bits[channel]).any() for channel in channels) for bits in (full, empty)]

"""The `Network`: processes in loop nests, joined by bounded channels. Every back end reads it.

A process applies one operation to one tile at a time. The hardware holds a copy of it at each
position along the array axes in its `site`. In a 2-D array the site (0, 1) means one copy in each
PE, (0,) one at the edge of each row, and () one for the whole array. Its expressions may name

- the counters of its nest,
- `Network.coordinates[axis]` for each axis in its site: which copy this is,
- sizes that are not fixed, their `tile_count`s, and integer parameters.

At each step of its nest where `domain` holds, a process takes one tile on each input port, from
the one channel whose `receive` holds, and gives its result to every channel whose `send` holds.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from cosmotron.ir.system import System
from cosmotron.ops import cost
from cosmotron.ops.operation import Matmul, Operation, RowByRow, Solve
from cosmotron.ops.pairing import DspBits
from cosmotron.ops.stream import Stream
from cosmotron.poly.affine import Affine, Condition, Piecewise
from cosmotron.poly.sets import Set

Site = tuple[int, ...]
"""The array axes along which something is copied, in rising order."""

Place = tuple[int, ...]
"""One copy: a coordinate for each axis of a site."""

Role = Literal["outer", "inner", "pe", "pass"]
"""What a counter counts. Tile number `(outer * block + inner) * PEs + pe` of an index has three:
`pe` picks the PE, `inner` one of the `block` tiles that a PE interleaves, and `outer` the rest.
Where an index is swept more than once, `pass` numbers the sweeps; it never needs a `Loop`."""


def peer(axis: int) -> str:
    """The symbol for the coordinate of a channel's far end, where only that end has the axis."""
    return f".peer{axis}"


@dataclass(frozen=True)
class Loop:
    """A counter that starts at 0, and steps once more whenever `more` holds after its body."""

    counter: str
    more: Condition
    maximum: int
    """The largest value that the counter takes at any size."""
    index: str
    """The spec's index that it counts along."""
    role: Role


@dataclass(frozen=True)
class Nest:
    """Loops, outermost first, that some processes of one site share.

    A step is one run of the innermost body. Each process takes the steps at its own speed.
    """

    name: str
    site: Site
    loops: tuple[Loop, ...]

    def steps(self, values: Mapping[str, int], depth: int = 0) -> Iterator[dict[str, int]]:
        """`values` with the counters added, for each step in order."""
        if depth == len(self.loops):
            yield dict(values)
            return
        loop = self.loops[depth]
        for count in itertools.count():
            inner = {**values, loop.counter: count}
            yield from self.steps(inner, depth + 1)
            if not loop.more.evaluate(inner):
                return


@dataclass(frozen=True)
class Process:
    """One operation on tiles, and where and when it runs."""

    name: str
    """An identifier, unique among processes whatever its case, made from the spec's names."""
    operation: Operation
    nest: Nest
    present: Condition
    """The coordinates at which a copy exists."""
    domain: Condition
    """The steps of its nest at which it runs."""
    inputs: tuple[Stream, ...]
    output: Stream | None
    lag: int
    """How many of its steps the nest's first process may run ahead of it, at full speed."""
    comment: str
    """The equation that it comes from."""
    subject: str
    """The variable or tensor whose tiles it computes or moves."""
    point: tuple[Affine, ...] = ()
    """The tile that a step works on, along each of the system's indices. Only for display."""
    points: Set | None = field(default=None, compare=False, repr=False)
    """Those of the iteration space that it works for. Only for models."""

    @property
    def site(self) -> Site:
        return self.nest.site

    @property
    def takes_turns(self) -> bool:
        """Whether it is a product that shares its multipliers with others."""
        return isinstance(self.operation, Matmul) and self.operation.pool is not None

    @property
    def matmul_plan(self) -> cost.MatmulPlan:
        assert isinstance(self.operation, Matmul)
        assert self.output is not None
        return cost.MatmulPlan(self.operation, self.inputs, self.output)


@dataclass(frozen=True)
class Pool:
    """Multipliers in the PEs, and the products that run on them.

    Several products take turns of a whole tile. One asks for a turn only when it has its operands
    and room for its result, so every turn ends, and sharing changes nothing but the timing.
    """

    dots: cost.Dots
    products: tuple[Process, ...]
    copies: int
    """The PEs that have any of the products."""


UnitKind = Literal["multipliers", "lanes", "engine", "ram"]


class Borrower(NamedTuple):
    """A process, or for a RAM a channel, that works on a unit outside its own cell."""

    unit: UnitKind
    name: str


@dataclass(frozen=True)
class Buffer:
    """Slots of one tile each, for tiles that are read again or out of order.

    The sender waits until its slot is free. The receiver waits until its slot is full, and frees
    it after a read at which `release` holds.
    """

    slots: int
    write_slot: Piecewise
    read_slot: Piecewise
    release: Condition


@dataclass(frozen=True)
class Channel:
    """A bounded queue, or a `Buffer`, from one process to one input port of another.

    One end's site includes the other's, and the channel has a copy at each place of that larger
    site where `present` holds. Between equal sites the sender lies at the receiver's place minus
    `offset`. Otherwise the end with the smaller site meets many copies, and its condition names
    the `peer` coordinates that it lacks. A buffer's receiver never has the smaller site.
    """

    name: str
    sender: Process
    receiver: Process
    port: int
    present: Condition
    offset: tuple[int, ...]
    send: Condition
    receive: Condition
    stream: Stream
    """As stored. It has at least the lanes of either end; the ends repack."""
    depth: int
    """In beats. Less than a tile only where the receiver is sure to drain it meanwhile."""
    buffer: Buffer | None = None
    carried: bool = False
    """Whether its tiles are read in another iteration, or another PE, than they are made in."""
    waiting: tuple[tuple[str, int], ...] = ()
    """The counters in which the tiles that wait in it differ, each with how many values."""

    @property
    def site(self) -> Site:
        return max(self.sender.site, self.receiver.site, key=len)


@dataclass(frozen=True, slots=True)
class Link:
    """One copy of a channel, and the copies of the processes at its ends."""

    channel: Channel
    place: Place
    sender: Place
    receiver: Place
    peers: dict[str, int]
    """The values of the `peer` symbols in the channel's conditions."""


@dataclass(frozen=True)
class Network:
    """A system as scheduled under its mapping. It holds for all values of the run-time sizes."""

    system: System
    coordinates: tuple[str, ...]
    """The symbol for a PE's position along each array axis."""
    processes: tuple[Process, ...]
    channels: tuple[Channel, ...]
    limits: Mapping[str, int]
    """The largest value of each size on which storage depends."""
    order: Mapping[str, str]
    """Every counter and coordinate, with the index that it counts along. Loops nested in this
    order, the first outermost, would be a legal sequential program."""
    block: Mapping[str, int]
    """For each index, how many of its tiles a PE interleaves."""
    carried: tuple[str, ...]
    """The indices along which some point reads another: those with a loop-carried dependence."""
    step_cycles: int
    """Cycles that a PE's slowest operator, or pool of multipliers, takes for one point."""
    downward: tuple[str, ...] = ()
    """The indices whose counters count from their last tile, in some phase or in all."""
    skew: tuple[tuple[str, tuple[Affine, ...]], ...] = ()
    """Where the loops do not count the spec's indices: each variable and output, with what they
    count for it in their place. The indices that this class names are then those of the loops."""
    sliding: Mapping[str, int] = field(default_factory=dict)
    """If windows overlap, the trips of each carried index's loops that line buffers allow for."""
    strips: str | None = None
    """The index along which its loops walk strips of a tensor, if they do."""
    dsp: DspBits | None = None
    """The multiplier that its Verilog is written for. The schedule does not depend on it."""
    slow_ram: bool = False
    """Likewise, whether the read of a block RAM takes over half of a period."""
    borrowers: frozenset[Borrower] = frozenset()
    """Those whose unit stands outside the kernel, for other kernels to use too."""

    @property
    def array(self) -> tuple[int, ...]:
        return self.system.mapping.array

    @property
    def pes(self) -> int:
        return math.prod(self.array)

    @cached_property
    def multipliers(self) -> int:
        """The multipliers in all copies of all matrix units."""
        solves = (p for p in self.processes if isinstance(p.operation, Solve))
        solving = sum(cost.multipliers(p.operation, p.output) * len(self.places(p)) for p in solves)
        return solving + sum(pool.dots.multipliers * pool.copies for pool in self.pools)

    @cached_property
    def pools(self) -> tuple[Pool, ...]:
        """Each product is in one, alone unless it `takes_turns`."""
        members: dict[cost.Dots | str, list[Process]] = {}
        for p in self.processes:
            if isinstance(p.operation, Matmul):
                members.setdefault(p.matmul_plan.dots if p.takes_turns else p.name, []).append(p)
        return tuple(
            Pool(
                own[0].matmul_plan.dots, tuple(own), len({*itertools.chain(*map(self.places, own))})
            )
            for own in members.values()
        )

    @property
    def shared_pools(self) -> list[Pool]:
        return [pool for pool in self.pools if pool.products[0].takes_turns]

    @cached_property
    def ending_early(self) -> frozenset[str]:
        """The processes whose tiles may end early: products, and what takes theirs row by row."""
        found: set[str] = set()
        pending = [p for p in self.processes if isinstance(p.operation, Matmul)]
        while pending:
            process = pending.pop()
            if process.name not in found and process.output and process.output.tile.rows > 1:
                found.add(process.name)
                readers = (channel.receiver for channel in self.outgoing(process))
                pending += (p for p in readers if isinstance(p.operation, RowByRow))
        return frozenset(found)

    @cached_property
    def around_passes(self) -> tuple[str, ...]:
        """The counters outside all passes. Along them, one pass may run ahead of the next.

        There are none where passes share multipliers, which then take one after the other.
        """
        if any(len({p.nest.name for p in pool.products}) > 1 for pool in self.shared_pools):
            return ()
        return tuple(itertools.takewhile(lambda name: not name.endswith(".pass"), self.order))

    @cached_property
    def nests(self) -> tuple[Nest, ...]:
        return tuple({process.nest.name: process.nest for process in self.processes}.values())

    def incoming(self, process: Process, port: int) -> list[Channel]:
        return list(self._ends.get((process.name, port), ()))

    def outgoing(self, process: Process) -> list[Channel]:
        return list(self._ends.get((process.name, None), ()))

    @cached_property
    def _ends(self) -> dict[tuple[str, int | None], list[Channel]]:
        """The channels at each input port of a process, and under None at its output."""
        ends: dict[tuple[str, int | None], list[Channel]] = {}
        for channel in self.channels:
            ends.setdefault((channel.receiver.name, channel.port), []).append(channel)
            ends.setdefault((channel.sender.name, None), []).append(channel)
        return ends

    def position(self, site: Site, place: Place) -> dict[str, int]:
        """A place as values of the coordinate symbols."""
        return {self.coordinates[axis]: at for axis, at in zip(site, place, strict=True)}

    def places(self, item: Process | Channel) -> list[Place]:
        """Where the copies of a process or a channel are."""
        key = item.site, item.present
        if key not in self._places:
            every = itertools.product(*(range(self.array[axis]) for axis in item.site))
            found = (at for at in every if item.present.evaluate(self.position(item.site, at)))
            self._places[key] = tuple(found)
        return list(self._places[key])

    @cached_property
    def _places(self) -> dict[tuple[Site, Condition], tuple[Place, ...]]:
        return {}

    def links(self, channel: Channel) -> Iterator[Link]:
        """Every copy of a channel."""
        site, both = channel.site, set(channel.sender.site) & set(channel.receiver.site)
        senders = [(site.index(axis), channel.offset[axis]) for axis in channel.sender.site]
        receivers = [site.index(axis) for axis in channel.receiver.site]
        peers = [(peer(axis), n) for n, axis in enumerate(site) if axis not in both]
        for at in self.places(channel):
            sender = tuple([at[n] - offset for n, offset in senders])
            receiver = tuple([at[n] for n in receivers])
            yield Link(channel, at, sender, receiver, {name: at[n] for name, n in peers})

"""Binds the products, vector operators, transfers and buffers of several kernels to common units.

One kernel runs at a time, so a unit may serve every kernel once, and is as large as its largest
user. Sequencers, operand buffers and small queues stay private.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cosmotron.formats.factors import enclosing
from cosmotron.formats.format import Format
from cosmotron.ir.network import Borrower, Channel, Network, Place, Process, UnitKind
from cosmotron.ops.cost import MatmulPlan
from cosmotron.ops.operation import Load, Store
from cosmotron.ops.stream import Stream
from cosmotron.plan.channels import beat_bits, plan_channel
from cosmotron.plan.dma import plan_dma
from cosmotron.plan.lanes import lane_count, lane_operator, lane_pools
from cosmotron.plan.modes import engine_family
from cosmotron.plan.ports import ports_of

_MOST_LUT_RAM_WORDS = 64
"""A RAM that is no deeper is made of LUTs, fewer than would multiplex its users."""

_LEAST_SHARED_BITS = 16 * 1024
"""Sharing a RAM must save about a block RAM."""


class User(NamedTuple):
    """One copy of a process or a channel."""

    kernel: str
    item: Process | Channel
    place: Place
    ram: tuple[int, int] = (0, 0)
    """The width and the depth of a channel's storage."""


@dataclass(frozen=True)
class SharedUnit:
    kind: UnitKind
    users: tuple[User, ...]
    family: Hashable
    """What all of its users have in common: the shape of a pool, or an operator's name."""
    width: int
    """Its multipliers, its lanes, or the bits of a word."""
    depth: int = 1
    """The words of a RAM."""

    @property
    def kernels(self) -> list[str]:
        return list(dict.fromkeys(user.kernel for user in self.users))

    @property
    def size(self) -> int:
        return self.width * self.depth

    @property
    def processes(self) -> list[Process]:
        return [user.item for user in self.users if isinstance(user.item, Process)]

    def borrower(self, user: User) -> Borrower:
        return Borrower(self.kind, user.item.name)

    def joined(self, other: SharedUnit) -> SharedUnit:
        width, depth = max(self.width, other.width), max(self.depth, other.depth)
        return replace(self, users=self.users + other.users, width=width, depth=depth)


@dataclass(frozen=True)
class Binding:
    networks: Mapping[str, Network]
    """With their `borrowers`."""
    units: tuple[SharedUnit, ...]

    @property
    def multipliers(self) -> int:
        """Each pool counts once. Solves keep their own multipliers."""
        networks = self.networks.values()
        pooled = sum(p.dots.multipliers * p.copies for n in networks for p in n.shared_pools)
        common = sum(unit.width for unit in self.units if unit.kind == "multipliers")
        return sum(network.multipliers for network in networks) - pooled + common


def pooled_plans(products: Sequence[Process]) -> tuple[MatmulPlan, ...]:
    """Those of the products on one pool, with their operands in the pool's formats."""
    plans = [product.matmul_plan for product in products]
    factors = enclosing([plan.dots.factors for plan in plans])

    def retyped(tiles: Stream, format: Format) -> Stream:
        return replace(tiles, tile=replace(tiles.tile, format=format))

    formats = factors.a, factors.b
    return tuple(replace(plan, inputs=tuple(map(retyped, plan.inputs, formats))) for plan in plans)


def bind(networks: Mapping[str, Network]) -> Binding:
    """Every pool and engine stands outside the kernels, and of lanes and RAMs those that pay."""
    units = [*_bound(networks, _pools), *_bound(networks, _engines)]
    optional = [*_bound(networks, _lanes), *_bound(networks, _rams, _saves_ram)]

    def borrowers(unit: SharedUnit) -> set[tuple[str, Borrower]]:
        return {(user.kernel, unit.borrower(user)) for user in unit.users}

    # All copies of a process are one module, so if one borrows, all do.
    borrowing = {b for unit in optional if len(unit.kernels) > 1 for b in borrowers(unit)}
    units += [unit for unit in optional if borrowers(unit) & borrowing]
    every = {borrower for unit in units for borrower in borrowers(unit)}
    lending = {
        name: replace(network, borrowers=frozenset(b for kernel, b in every if kernel == name))
        for name, network in networks.items()
    }
    return Binding(lending, tuple(units))


def _bound(
    networks: Mapping[str, Network],
    needs: Callable[[str, Network], Iterator[SharedUnit]],
    pays: Callable[[SharedUnit, SharedUnit], bool] = lambda unit, need: True,
) -> list[SharedUnit]:
    """The largest need first, each on the first unit that its kernel does not use yet."""
    wanted = [need for name, network in networks.items() for need in needs(name, network)]
    units: list[SharedUnit] = []
    for need in sorted(wanted, key=lambda need: -need.size):
        for number, unit in enumerate(units):
            is_free = need.kernels[0] not in unit.kernels
            if is_free and unit.family == need.family and pays(unit, need):
                units[number] = unit.joined(need)
                break
        else:
            units.append(need)
    return units


def _at_each_place(
    kernel: str, network: Network, processes: tuple[Process, ...]
) -> Iterator[tuple[User, ...]]:
    users = [User(kernel, p, place) for p in processes for place in network.places(p)]
    for place in sorted({user.place for user in users}):
        yield tuple(user for user in users if user.place == place)


def _pools(kernel: str, network: Network) -> Iterator[SharedUnit]:
    for pool in network.shared_pools:
        for users in _at_each_place(kernel, network, pool.products):
            dots = pool.dots
            family = dots.factors.family, dots.group, dots.lanes, dots.stages
            yield SharedUnit("multipliers", users, family, dots.multipliers)


def _lanes(kernel: str, network: Network) -> Iterator[SharedUnit]:
    pools = lane_pools(network)
    pooled = {process.name for pool in pools for process in pool}
    alone = ((p,) for p in network.processes if lane_operator(p) and p.name not in pooled)
    for pool in (*pools, *alone):
        for users in _at_each_place(kernel, network, pool):
            yield SharedUnit("lanes", users, lane_operator(pool[0]), lane_count(pool[0]))


def _engines(kernel: str, network: Network) -> Iterator[SharedUnit]:
    for process in network.processes:
        if isinstance(process.operation, Load | Store):
            dma = plan_dma(network, process)
            family = engine_family(dma), ports_of(network, process)
            yield SharedUnit("engine", (User(kernel, process, ()),), family, beat_bits(dma.stream))


def _rams(kernel: str, network: Network) -> Iterator[SharedUnit]:
    for channel in network.channels:
        tiles, depth, _ = plan_channel(network, channel).storage
        for place in network.places(channel) if depth > _MOST_LUT_RAM_WORDS else ():
            shape = beat_bits(tiles), depth
            yield SharedUnit("ram", (User(kernel, channel, place, shape),), None, *shape)


def _saves_ram(unit: SharedUnit, need: SharedUnit) -> bool:
    return unit.size + need.size - unit.joined(need).size >= _LEAST_SHARED_BITS

"""Binds the operators, transfers and buffers of several kernels to common units."""

from collections import Counter
from collections.abc import Iterable

from cosmotron.ir.network import Network
from cosmotron.ops.cost import Dots


def multipliers_together(networks: Iterable[Network]) -> int:
    """Each pool counts once. Solves keep their own multipliers."""
    pools: Counter[Dots] = Counter()
    private = 0
    for network in networks:
        own = Counter({pool.dots: pool.copies for pool in network.shared_pools})
        pools |= own
        private += network.multipliers - sum(dots.multipliers * n for dots, n in own.items())
    return private + sum(dots.multipliers * copies for dots, copies in pools.items())

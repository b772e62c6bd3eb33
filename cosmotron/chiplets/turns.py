"""The arbiter of a pool of multipliers."""

from collections.abc import Generator

import simpy

from cosmotron.chiplets.links import Watched


class Turns(Watched):
    """Serves its products round-robin, a whole tile at a time. `rtl.units.pool` builds it."""

    def __init__(self, env: simpy.Environment, products: int) -> None:
        super().__init__(env)
        self._products, self._owner, self._free = products, 0, 0.0
        self._waiting: set[int] = set()

    def take(
        self, product: int, asked: float, cycles: float
    ) -> Generator[simpy.Event, None, float]:
        """Waits for a turn of so many cycles, and gives its start."""
        self._waiting.add(product)
        while (busy := self._free - self._env.now) > 0 or self._next() != product:
            yield self._env.timeout(busy) if busy > 0 else self.changed()
        # The grant takes a cycle to move, which the turn before may hide.
        start = max(asked + (product != self._owner), self._free)
        self._owner, self._free = product, start + cycles
        self._waiting.remove(product)
        self.notify()
        return start

    def _next(self) -> int:
        return min(self._waiting, key=lambda product: (product - self._owner - 1) % self._products)

"""Runs a `Network` in Python, a tile at a time, over channels of the real depths."""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from cosmotron.evaluate.firing import Evaluator, NetworkError
from cosmotron.ir.network import Link, Network, Place, Process
from cosmotron.ops.meaning import Tiles
from cosmotron.ops.number_systems import EXACT


def interpret(
    network: Network,
    inputs: Mapping[str, np.ndarray],
    *,
    bit_accurate: bool = False,
    sizes: Mapping[str, int] | None = None,
    seed: int = 0,
) -> dict[str, np.ndarray]:
    """Runs the network and returns its outputs. `seed` decides the order in which processes run.

    `sizes` replace the system's run-time sizes.
    """
    arithmetic = network.system.arithmetic if bit_accurate else EXACT
    evaluator = Evaluator(network, inputs, arithmetic, sizes or {})
    _Run(network, evaluator).finish(random.Random(seed))
    return evaluator.outputs()


@dataclass(eq=False)
class _Store:
    """What one copy of a channel holds."""

    link: Link
    queue: deque[Tiles] = field(default_factory=deque)
    slots: dict[int, Tiles] = field(default_factory=dict)

    def offer(self, tile: Tiles, values: Mapping[str, int]) -> bool:
        channel = self.link.channel
        if channel.buffer:
            slot = channel.buffer.write_slot.evaluate(values)
            if not 0 <= slot < channel.buffer.slots:
                raise NetworkError(f"{self} has no slot {slot}")
            if slot in self.slots:
                return False
            self.slots[slot] = tile
            return True
        # A queue shallower than a tile passes that tile through while its receiver drains it.
        if len(self.queue) >= max(channel.depth // channel.stream.beats, 1):
            return False
        self.queue.append(tile)
        return True

    def take(self, values: Mapping[str, int]) -> Tiles | None:
        buffer = self.link.channel.buffer
        if buffer is None:
            return self.queue.popleft() if self.queue else None
        slot = buffer.read_slot.evaluate(values)
        tile = self.slots.get(slot)
        if buffer.release.evaluate(values):
            self.slots.pop(slot, None)
        return tile

    def __str__(self) -> str:
        return f"{self.link.channel.name}{list(self.link.place)}"


_Copy = tuple[str, Place]


@dataclass(frozen=True)
class _Wait:
    store: _Store
    other: _Copy


class _Run:
    def __init__(self, network: Network, evaluator: Evaluator) -> None:
        self.network, self.evaluator, self.symbols = network, evaluator, evaluator.symbols
        self.stores = [_Store(link) for c in network.channels for link in network.links(c)]
        self.moved = 0

    def finish(self, rng: random.Random) -> None:
        running = {
            (process.name, place): self._steps(process, place)
            for process in self.network.processes
            for place in self.network.places(process)
        }
        while running:
            before = self.moved, len(running)
            waits = {}
            for copy in rng.sample(list(running), len(running)):
                if (wait := next(running[copy], None)) is None:
                    del running[copy]
                else:
                    waits[copy] = wait
            if (self.moved, len(running)) == before:
                raise NetworkError(_deadlock(waits))
        if left := [str(store) for store in self.stores if store.queue or store.slots]:
            raise NetworkError(f"tiles were left in {', '.join(left)}")

    def _steps(self, process: Process, place: Place) -> Iterator[_Wait]:
        ports: list[list[_Store]] = [[] for _ in process.inputs]
        taps = []
        for store in self.stores:
            link = store.link
            if link.channel.receiver is process and link.receiver == place:
                ports[link.channel.port].append(store)
            if link.channel.sender is process and link.sender == place:
                taps.append(store)
        for values in process.nest.steps(self.symbols | self.network.position(process.site, place)):
            if not process.domain.evaluate(values):
                continue
            operands = []
            for port in ports:
                chosen = [s for s in port if s.link.channel.receive.evaluate(values | s.link.peers)]
                if len(chosen) != 1:
                    raise NetworkError(f"{process.name} has {len(chosen)} sources at {values}")
                store, link = chosen[0], chosen[0].link
                while (operand := store.take(values)) is None:
                    yield _Wait(store, (link.channel.sender.name, link.sender))
                self.moved += 1
                operands.append(operand)
            if (result := self.evaluator.fire(process, operands, values)) is None:
                continue
            for store in taps:
                link = store.link
                if link.channel.send.evaluate(values | link.peers):
                    while not store.offer(result, values):
                        yield _Wait(store, (link.channel.receiver.name, link.receiver))
                    self.moved += 1


def _deadlock(waits: Mapping[_Copy, _Wait]) -> str:
    """Follows who waits for whom, until that closes a cycle or reaches a finished process."""
    chain = [min(waits)]
    while (other := waits[chain[-1]].other) in waits and other not in chain:
        chain.append(other)
    cycle = chain[chain.index(other) :] if other in chain else chain
    steps = [f"{name}{list(place)} waits on {waits[name, place].store}" for name, place in cycle]
    return f"deadlock: {', '.join(steps)}" + ("" if other in chain else f"; {other[0]} has ended")

"""One rank's loop. It keeps the transfers of the next steps under way while it computes."""

from __future__ import annotations

import heapq
import math
import os
import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from mpi4py import MPI

from .description import Window
from .graph import NOTHING, PUT
from .layout import Index
from .plan import NOWHERE, Plan
from .routes import Hop, hops_of

Tiles = Mapping[str, Mapping[Index, np.ndarray]]

_POLL_SECONDS = 2e-4
_SPIN_SECONDS = 2e-3
"""A rank that has waited for this long sleeps between polls, in case it shares its core."""

_SPARE_SHARE = 4
"""A rank looks further ahead than `buffers` steps while that takes under 1/4 of its share."""
_LEAST_BYTES = 4096

_HUGE_BYTES = 1 << 22
"""From this size on numpy asks for huge pages, so smaller buffers are made several at once."""
_MOST_AT_ONCE = 16


class Task(NamedTuple):
    position: int
    node: int
    step: int
    kind: int
    point: list[int]
    sources: list[int]
    shape: tuple[int, int]
    home: int
    whole: bool


class Transfer(NamedTuple):
    tile: int
    hop: Hop
    step: int
    tag: int


class Schedule:
    """A rank's own part of a plan. Its steps are those in which it has something to do."""

    def __init__(self, plan: Plan, rank: int) -> None:
        graph, program = plan.graph, plan.graph.problem.program
        self.plan, self.rank = plan, rank
        self.nodes = plan.order[graph.rank[plan.order] == rank]
        hops = hops_of(plan, rank)
        hop_steps = np.array([hop.step for _, hop in hops], np.int32)
        steps = np.union1d(plan.step[self.nodes], hop_steps)
        self._first_task = [*plan.step[self.nodes].searchsorted(steps).tolist(), len(self.nodes)]
        self.transfers: list[list[Transfer]] = [[] for _ in steps]
        self.uses = np.bincount(graph.sources[self.nodes].ravel(), minlength=len(graph.kind))
        """How often the rank reads or sends each tile."""

        itemsize = np.dtype(program.dtype).itemsize
        sizes = np.maximum(plan.shape.prod(axis=0, dtype=np.int64) * itemsize, _LEAST_BYTES)
        fresh = self.nodes[plan.home[self.nodes] == NOWHERE]
        cost = np.bincount(steps.searchsorted(plan.step[fresh]), sizes[fresh], len(steps))
        # Both ends of a link list its messages in one order, so a running number tells them apart.
        sent: Counter[tuple[int, int | None]] = Counter()
        tags = MPI.COMM_WORLD.Get_attr(MPI.TAG_UB) or 32767
        for (tile, hop), step in zip(hops, steps.searchsorted(hop_steps).tolist(), strict=True):
            link = hop.sender, hop.receiver
            self.transfers[step].append(Transfer(tile, hop, step, sent[link] % tags))
            sent[link] += 1
            if hop.sender == rank:
                self.uses[tile] += 1
            else:
                cost[step] += sizes[tile]

        elements = sum(np.prod(layout.shape) for layout in graph.layouts.values())
        spare = elements * itemsize / np.prod(graph.grid) / _SPARE_SHARE
        total = np.cumsum(cost)
        affordable = total.searchsorted(total - cost + spare, "right")
        buffered = np.minimum(np.arange(len(steps)) + program.buffers, len(steps))
        self.horizon: list[int] = np.maximum(affordable, buffered).tolist()
        """For each step, the first that stays closed while it is unfinished."""

    def tasks(self, step: int) -> list[Task]:
        plan, graph = self.plan, self.plan.graph
        start, end = self._first_task[step : step + 2]
        nodes = self.nodes[start:end]
        columns = (
            range(start, end),
            nodes.tolist(),
            [step] * len(nodes),
            graph.kind[nodes].tolist(),
            np.transpose(graph.point(graph.cell[nodes])).tolist(),
            graph.sources[nodes].tolist(),
            map(tuple, plan.shape[:, nodes].T.tolist()),
            plan.home[nodes].tolist(),
            plan.whole[nodes].tolist(),
        )
        return list(map(Task._make, zip(*columns, strict=True)))


class Executor:
    """Runs a schedule once. Of the tasks whose operands are here, it takes the earliest."""

    def __init__(
        self,
        schedule: Schedule,
        grid: MPI.Cartcomm,
        lines: Sequence[MPI.Cartcomm],
        inputs: Tiles,
        outputs: Tiles,
    ) -> None:
        self.schedule, self.plan, self.graph = schedule, schedule.plan, schedule.plan.graph
        self.grid, self.lines, self.rank = grid, lines, schedule.rank
        self.program = self.graph.problem.program
        self.bytes_sent = 0
        self._outputs = outputs
        self._held: dict[int, Any] = {NOTHING: None}
        for name, first in self.graph.first_tile.items():
            layout = self.graph.layouts[name]
            indices = np.array(list(inputs[name]), np.int64).reshape(-1, len(layout.shape))
            numbers = layout.number(list(indices.T))
            self._held.update(zip((first + numbers).tolist(), inputs[name].values(), strict=True))
        self._uses_left: dict[int, int] = {}
        """For the tiles in buffers of our own, which go back to `_spare` after their last use."""
        self._spare: dict[tuple[int, ...], list[np.ndarray]] = defaultdict(list)
        self._ready: list[Task] = []
        self._lacking: dict[int, int] = {}
        self._waiting: dict[int, list[Task | Transfer]] = defaultdict(list)
        self._broadcasts: list[deque[Transfer]] = [deque() for _ in self.graph.grid]
        self._requests: list[MPI.Request] = []
        self._under_way: list[tuple[Transfer, np.ndarray]] = []
        self._unfinished: list[int] = []
        """For each step that is open or over, its tasks and transfers that have not ended."""

    def run(self) -> None:
        polled = 0.0
        for step, horizon in enumerate(self.schedule.horizon):
            while len(self._unfinished) < horizon:
                self._open(len(self._unfinished))
            while self._unfinished[step]:
                if not self._ready:
                    self._wait()
                    continue
                if self._requests and time.perf_counter() > polled + _POLL_SECONDS:
                    while self._poll():
                        pass
                    polled = time.perf_counter()
                self._compute(heapq.heappop(self._ready))

    def _open(self, step: int) -> None:
        tasks, transfers = self.schedule.tasks(step), self.schedule.transfers[step]
        self._unfinished.append(len(tasks) + len(transfers))
        for transfer in transfers:
            if transfer.hop.axis is not None:
                self._broadcasts[transfer.hop.axis].append(transfer)
            elif self._can_start(transfer):
                self._start(transfer)
            else:
                self._waiting[transfer.tile].append(transfer)
        self._start_broadcasts()
        for task in tasks:
            if absent := {source for source in task.sources if source not in self._held}:
                self._lacking[task.node] = len(absent)
                for source in absent:
                    self._waiting[source].append(task)
            else:
                heapq.heappush(self._ready, task)

    def _can_start(self, transfer: Transfer) -> bool:
        return transfer.hop.sender != self.rank or transfer.tile in self._held

    def _start_broadcasts(self) -> None:
        """All ranks of a row must start its collectives in one order."""
        for queue in self._broadcasts:
            while queue and self._can_start(queue[0]):
                self._start(queue.popleft())

    def _start(self, transfer: Transfer) -> None:
        hop, sending = transfer.hop, transfer.hop.sender == self.rank
        if sending:
            buffer = self._held[transfer.tile]
        else:
            buffer = self._buffer(tuple(self.plan.shape[:, transfer.tile].tolist()))
        receivers = 1
        if hop.axis is not None:
            line = self.lines[hop.axis]
            request = line.Ibcast(buffer, self.grid.Get_coords(hop.sender)[hop.axis])
            receivers = line.size - 1
        elif sending:
            assert hop.receiver is not None
            request = self.grid.Isend(buffer, hop.receiver, transfer.tag)
        else:
            request = self.grid.Irecv(buffer, hop.sender, transfer.tag)
        self.bytes_sent += sending * receivers * buffer.nbytes
        self._requests.append(request)
        self._under_way.append((transfer, buffer))

    def _poll(self) -> bool:
        ended = sorted(MPI.Request.Testsome(self._requests) or ())
        arrivals = [self._under_way[number] for number in ended]
        for number in reversed(ended):
            del self._requests[number], self._under_way[number]
        for transfer, buffer in arrivals:
            self._unfinished[transfer.step] -= 1
            if transfer.hop.sender == self.rank:
                self._release(transfer.tile)
            else:
                self._keep(transfer.tile, buffer, own=True)
        return bool(ended)

    def _wait(self) -> None:
        start = time.perf_counter()
        while not self._poll():
            if time.perf_counter() > start + _SPIN_SECONDS:
                time.sleep(_POLL_SECONDS)
            else:
                os.sched_yield()

    def _buffer(self, shape: tuple[int, ...]) -> np.ndarray:
        spare = self._spare[shape]
        if not spare:
            size = math.prod(shape) * np.dtype(self.program.dtype).itemsize
            count = min(math.ceil(_HUGE_BYTES / size), _MOST_AT_ONCE)
            spare.extend(np.empty((count, *shape), self.program.dtype))
        return spare.pop()

    def _keep(self, node: int, tile: np.ndarray, own: bool) -> None:
        self._held[node] = tile
        if own:
            self._uses_left[node] = int(self.schedule.uses[node])
        for waiter in self._waiting.pop(node, ()):
            if isinstance(waiter, Transfer):
                self._start(waiter)
                continue
            self._lacking[waiter.node] -= 1
            if not self._lacking[waiter.node]:
                del self._lacking[waiter.node]
                heapq.heappush(self._ready, waiter)
        self._start_broadcasts()

    def _release(self, node: int) -> None:
        if node in self._uses_left:
            self._uses_left[node] -= 1
            if not self._uses_left[node]:
                del self._uses_left[node]
                tile = self._held.pop(node)
                self._spare[tile.shape].append(tile)

    def _compute(self, task: Task) -> None:
        if task.kind == PUT:
            self._put(task)
        else:
            equation = self.graph.equations[task.kind]
            assert equation.body
            operands = self._operands(task)
            out = self._memory_for(task)
            hints = {"lower": not task.whole} if equation.takes_lower else {}
            equation.body(*task.point, *operands, out=out, **hints)
            self._keep(task.node, out, own=task.home == NOWHERE)
        for source in task.sources:
            self._release(source)
        self._unfinished[task.step] -= 1

    def _operands(self, task: Task) -> list[np.ndarray]:
        reads = self.graph.equations[task.kind].reads(*task.point)
        return [
            self._assemble(read, task.sources[columns])
            if isinstance(read, Window)
            else self._held[task.sources[columns.start]]
            for read, columns in zip(reads, self.plan.columns[task.kind], strict=True)
        ]

    def _assemble(self, window: Window, sources: Sequence[int]) -> np.ndarray:
        layout, first = self.graph.layouts[window.name], self.graph.first_tile[window.name]
        part = np.full(layout.spanned_shape(window), layout.pad or 0, self.program.dtype)
        for source in sources:
            if source != NOTHING:
                held, wanted = layout.overlap(source - first, self._held[source], window, part)
                wanted[...] = held
        rows, cols = window.steps
        return np.ascontiguousarray(part[::rows, ::cols])

    def _memory_for(self, task: Task) -> np.ndarray:
        """The output tile in which the task's chain ends, a dying operand, or a spare buffer."""
        if task.home != NOWHERE:
            return self._output_tile(task.home)
        if (column := self.plan.updated[task.kind]) != NOWHERE:
            source = task.sources[column]
            if self._uses_left.get(source) == 1 and self._held[source].shape == task.shape:
                del self._uses_left[source]
                return self._held.pop(source)
        return self._buffer(task.shape)

    def _output_tile(self, node: int) -> np.ndarray:
        put = node - self.graph.first_put
        name = list(self.program.outputs)[self.graph.put_tensor[put]]
        return self._outputs[name][self.graph.layouts[name].index(self.graph.put_tile[put])]

    def _put(self, task: Task) -> None:
        graph, put = self.graph, task.node - self.graph.first_put
        tile, value = self._output_tile(task.node), self._held[task.sources[0]]
        if value is not tile:
            writer = graph.put_value[put]
            window = graph.written(
                graph.equations[graph.kind[writer]], graph.point(graph.cell[writer])
            )
            place, part = graph.layouts[window.name].overlap(
                graph.put_tile[put], tile, window, value
            )
            place[...] = part

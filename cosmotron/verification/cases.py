"""Chooses the problems, memory layouts, stalls and faults of a regression."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmotron.errors import CosmotronError, Position
from cosmotron.evaluate.demand import check_demand
from cosmotron.evaluate.inputs import random_sizes
from cosmotron.evaluate.random_tables import out_of_range, random_problem
from cosmotron.evaluate.rounds import rounds_of
from cosmotron.formats.mx import Quantized
from cosmotron.formats.packing import round_to
from cosmotron.ir.system import System, Tensor
from cosmotron.lang.load import resized
from cosmotron.plan.registers import Status
from cosmotron.project.design import Design
from cosmotron.running import binding
from cosmotron.running.image import Image, guarded_image
from cosmotron.verification.bench import AXI_CHANNELS, BenchJob

_LAYOUTS = ("aligned", "scattered", "page-end", "scattered")
_DRAWS = 20
_BUSY_CYCLES, _FEWEST_POINTS, _MOST_POINTS = 2000, 32, 2000
"""cocotb is slow, so a random problem keeps the array busy for about this long at most."""
_MOST_ROUNDS = 4
_SystemAndInputs = tuple[System, Mapping[str, np.ndarray]]


@dataclass(frozen=True)
class VerifyOptions:
    """The arguments of `verify` that choose the cases."""

    seed: int
    runs: int
    sizes: Sequence[Mapping[str, int]]
    inputs: Sequence[Mapping[str, ArrayLike]]
    faults: bool


@dataclass(frozen=True)
class VerifyCase:
    """A job for the bench, with its inputs and the status with which it must end."""

    job: BenchJob
    inputs: Mapping[str, np.ndarray]
    """Already rounded to their formats."""
    status: Status = Status.OK

    @property
    def image(self) -> Image:
        assert isinstance(self.job.image, Image)
        return self.job.image

    @property
    def system(self) -> System:
        return self.image.system


def make_cases(system: System, design: Design, options: VerifyOptions) -> list[VerifyCase]:
    """The first case has a plain layout and no stalls, so that it fails only for its values."""
    maker = CaseMaker(system, design, np.random.default_rng(options.seed))
    cases = [maker.random(number) for number in range(options.runs)]
    cases += [maker.of_sizes(number, sizes) for number, sizes in enumerate(options.sizes)]
    cases += [maker.of_inputs(number, inputs) for number, inputs in enumerate(options.inputs)]
    if options.faults:
        cases += maker.faults()
    if not cases:
        raise CosmotronError("There is nothing to run.", Position("--runs"), "Ask for at least 1.")
    return cases


class CaseMaker:
    def __init__(self, system: System, design: Design, rng: np.random.Generator) -> None:
        self.system, self.design, self.rng = system, design, rng
        busy_points = _BUSY_CYCLES * design.report["pes"] // design.report["step_cycles"]
        self.points = min(max(busy_points, _FEWEST_POINTS), _MOST_POINTS)
        counts = system.rounds.counters.values() if system.rounds else ()
        self._largest = {n: _MOST_ROUNDS for count in counts for n in count.symbols} | design.limits

    def random(self, number: int) -> VerifyCase:
        """A case of random sizes, except that the second always overflows the array by one tile."""
        problem = self._folded_problem() if number == 1 else self._random_problem({}, self.points)
        layout = _LAYOUTS[number % len(_LAYOUTS)]
        name = f"random {number + 1} ({layout}{', stalls' if number else ''})"
        return self._case(name, *problem, layout, number > 0)

    def short(self, share: int) -> VerifyCase:
        """A case of random sizes and a random layout, that many times shorter than the others."""
        problem = self._random_problem({}, max(self.points // share, _FEWEST_POINTS // 2))
        return self._case(self.system.name, *problem, str(self.rng.choice(_LAYOUTS)))

    def of_sizes(self, number: int, sizes: Mapping[str, int]) -> VerifyCase:
        binding.check_free_sizes(self.system, sizes)
        return self._case(f"given sizes {number + 1}", *self._random_problem(sizes, self.points))

    def of_inputs(self, number: int, inputs: Mapping[str, ArrayLike]) -> VerifyCase:
        arrays = binding.input_arrays(self.system, inputs)
        system = binding.sized_for(self.system, arrays)
        binding.check_fits(self.design, system)
        binding.check_range(system, arrays)
        for round in rounds_of(system, arrays):
            binding.check_fits(self.design, round.system)
        return self._case(f"given inputs {number + 1}", system, arrays)

    def faults(self) -> Iterator[VerifyCase]:
        """A case for each error status, then good cases that show that the design has recovered."""
        system, inputs = self._random_problem({}, self.points // 8)
        good = self._case("after errors", system, inputs)

        def variant(name: str, status: Status, **changes: Any) -> VerifyCase:
            return VerifyCase(replace(good.job, name=name, **changes), good.inputs, status)

        if limits := {name: r.limit or 0 for name, r in self.design.registers.sizes.items()}:
            zero = {str(self.rng.choice(list(limits))): 0}
            yield variant("size of zero", Status.SIZE_ZERO, false_sizes=zero)
            tightest = min(limits, key=limits.__getitem__)
            past = {tightest: limits[tightest] + 1}
            yield variant("size past limit", Status.SIZE_PAST_LIMIT, false_sizes=past)
        if system.inputs:
            yield variant("read error", Status.READ_ERROR, fault="read")
        yield variant("write error", Status.WRITE_ERROR, fault="write")
        if bad_tables := out_of_range(system, inputs):
            job = self._case("index out of range", system, bad_tables).job
            yield VerifyCase(job, good.inputs, Status.INDEX_OUT_OF_RANGE)
        yield good
        yield variant("after reset mid-run", Status.OK, fault="reset")

    def _random_problem(self, given: Mapping[str, int], points: int) -> _SystemAndInputs:
        """Keeps the given sizes and draws the others, aiming at no more than `points` points."""
        system, refusal = self.system, None
        tiles = [system.sizes[size].tile for size in system.indices.values()]
        whole = [size.value for size in system.sizes.values() if size.fixed]
        budget = points * math.prod(tiles) * max(whole, default=1)
        drawn = []
        for _ in range(_DRAWS):
            sizes = random_sizes(system, self.rng, self._largest, budget)
            try:
                drawn.append(self._problem_of(sizes | dict(given)))
            except CosmotronError as error:
                refusal = error
                continue
            if given or _padded_points(drawn[-1][0]) <= 2 * points:
                return drawn[-1]
        if refusal and not drawn:
            raise refusal
        return min(drawn, key=lambda problem: _padded_points(problem[0]))

    def _folded_problem(self) -> _SystemAndInputs:
        """Makes each free size one partial tile longer than the array holds at once."""
        system, mapping = self.system, self.system.mapping
        pes = {system.indices[i]: n for i, n in zip(mapping.space, mapping.array, strict=True)}
        sizes = {}
        for name, size in system.sizes.items():
            if not size.fixed and not size.expression:
                value = pes.get(name, 1) * size.tile + int(self.rng.integers(1, max(size.tile, 2)))
                sizes[name] = min(value, self.design.limits.get(name, value))
        try:
            return self._problem_of(sizes)
        except CosmotronError:
            return self._random_problem({}, self.points)

    def _problem_of(self, sizes: Mapping[str, int]) -> _SystemAndInputs:
        system = resized(self.system, sizes)
        binding.check_fits(self.design, system)
        check_demand(system)
        return system, random_problem(system, self.rng, self.design.limits)

    def _case(
        self,
        name: str,
        system: System,
        inputs: Mapping[str, np.ndarray],
        layout: str = "scattered",
        stalled: bool = True,
    ) -> VerifyCase:
        rounded = {t.name: _rounded(inputs[t.name], t) for t in system.memory_inputs}
        stalls = random_stalls(self.rng) if stalled else {}
        return VerifyCase(
            BenchJob(name, guarded_image(system, rounded, self.rng, layout), stalls), rounded
        )


def random_stalls(rng: np.random.Generator) -> dict[str, float]:
    return {channel: rng.uniform(0.1, 0.6) for channel in AXI_CHANNELS}


def _padded_points(system: System) -> int:
    """Counts the points with each index rounded up to whole folds, as a measure of run time."""
    pes = dict(zip(system.mapping.space, system.mapping.array, strict=True))
    points = 1
    for index, name in system.indices.items():
        size, along = system.sizes[name], pes.get(index, 1)
        points *= -(-size.value // (size.tile * along)) * along
    return points


def _rounded(values: np.ndarray, tensor: Tensor) -> np.ndarray:
    if isinstance(values, Quantized):
        return values
    return round_to(values, tensor.format, tensor.blocked_axis)

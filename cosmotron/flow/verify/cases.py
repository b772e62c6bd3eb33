"""Chooses the problems, memory layouts, stalls and faults of a regression."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.evaluate.demand import check_demand
from cosmotron.evaluate.inputs import random_inputs, random_sizes
from cosmotron.flow import binding
from cosmotron.flow.bench import CHANNELS, Job
from cosmotron.flow.design import Design
from cosmotron.flow.image import guarded_image
from cosmotron.formats.packing import round_to
from cosmotron.lang.load import resized
from cosmotron.lang.system import System
from cosmotron.registers import Status

_LAYOUTS = ("aligned", "scattered", "page-end", "scattered")
_DRAWS = 40
_SIZES = Position("--sizes")


@dataclass(frozen=True)
class Plan:
    seed: int
    runs: int
    sizes: Sequence[Mapping[str, int]]
    inputs: Sequence[Mapping[str, ArrayLike]]
    faults: bool


@dataclass(frozen=True)
class Case:
    job: Job
    inputs: Mapping[str, np.ndarray]
    """Already rounded to their formats."""
    status: Status = Status.OK

    @property
    def system(self) -> System:
        return self.job.image.system


def make_cases(system: System, design: Design, plan: Plan) -> list[Case]:
    """The first case has a plain layout and no stalls, so that it fails only for its values."""
    maker = _Maker(system, design, np.random.default_rng(plan.seed))
    cases = [maker.random(number) for number in range(plan.runs)]
    cases += [maker.of_sizes(number, sizes) for number, sizes in enumerate(plan.sizes)]
    cases += [maker.of_inputs(number, inputs) for number, inputs in enumerate(plan.inputs)]
    if plan.faults:
        cases += maker.faults()
    if not cases:
        raise CosmotronError("There is nothing to run.", Position("--runs"), "Ask for at least 1.")
    return cases


class _Maker:
    def __init__(self, system: System, design: Design, rng: np.random.Generator) -> None:
        self.system, self.design, self.rng = system, design, rng

    def random(self, number: int) -> Case:
        """Every fourth problem folds along every size; the others are drawn freely."""
        system = self._drawn({}, folded=number % 4 == 1)
        layout = _LAYOUTS[number % len(_LAYOUTS)]
        name = f"random {number + 1} ({layout}{', stalls' if number else ''})"
        return self._case(name, system, random_inputs(system, self.rng), layout, number > 0)

    def of_sizes(self, number: int, sizes: Mapping[str, int]) -> Case:
        for name in sizes:
            if name not in self.system.sizes:
                remedy = suggest(name, self.system.sizes)
                raise CosmotronError(f"Unknown size '{name}'.", _SIZES, remedy)
            if expression := self.system.sizes[name].expression:
                remedy = "Give the sizes that it follows from."
                raise CosmotronError(f"Size {name} is {expression}.", _SIZES, remedy)
        system = self._drawn(sizes)
        return self._case(f"given sizes {number + 1}", system, random_inputs(system, self.rng))

    def of_inputs(self, number: int, inputs: Mapping[str, ArrayLike]) -> Case:
        arrays = binding.input_arrays(self.system, inputs)
        system = binding.sized_for(self.system, arrays)
        binding.check_fits(self.design, system)
        binding.check_range(system, arrays)
        return self._case(f"given inputs {number + 1}", system, arrays)

    def faults(self) -> Iterator[Case]:
        """Each way to fail, and then good runs that show that nothing was left behind."""
        system = self._drawn({}, most_tiles=2)
        good = self._case("after errors", system, random_inputs(system, self.rng))

        def variant(name: str, status: Status, **changes: Any) -> Case:
            return Case(replace(good.job, name=name, **changes), good.inputs, status)

        if limits := {name: r.limit or 0 for name, r in self.design.registers.sizes.items()}:
            zero = {str(self.rng.choice(list(limits))): 0}
            yield variant("size of zero", Status.SIZE_ZERO, false_sizes=zero)
            tightest = min(limits, key=limits.__getitem__)
            past = {tightest: limits[tightest] + 1}
            yield variant("size past limit", Status.SIZE_PAST_LIMIT, false_sizes=past)
        if system.inputs:
            yield variant("read error", Status.READ_ERROR, fault="read")
        yield variant("write error", Status.WRITE_ERROR, fault="write")
        yield good
        yield variant("after reset mid-run", Status.OK, fault="reset")

    def _drawn(
        self, given: Mapping[str, int], folded: bool = False, most_tiles: int | None = None
    ) -> System:
        """Random sizes, apart from the given ones, that the spec and the design both allow."""
        refusal = None
        for attempt in range(_DRAWS):
            sizes = dict(random_sizes(self.system, self.rng))
            for name, value in sizes.items():
                tile = self.system.sizes[name].tile
                if attempt < _DRAWS // 2 and folded:
                    value = self._fold(name) * tile + int(self.rng.integers(1, tile + 1))
                elif attempt < _DRAWS // 2 and most_tiles:
                    value = (value - 1) % (most_tiles * tile) + 1
                sizes[name] = min(value, self.design.limits.get(name, value))
            try:
                system = resized(self.system, sizes | dict(given))
                binding.check_fits(self.design, system)
                check_demand(system)
                return system
            except CosmotronError as error:
                refusal = error
        if given and refusal:
            raise refusal
        return self.system

    def _fold(self, size: str) -> int:
        """The most tiles along a size that fit the array at once."""
        mapping = self.system.mapping
        axes = zip(mapping.space, mapping.array, strict=True)
        return max((pes for index, pes in axes if self.system.indices[index] == size), default=1)

    def _case(
        self,
        name: str,
        system: System,
        inputs: Mapping[str, np.ndarray],
        layout: str = "scattered",
        stalled: bool = True,
    ) -> Case:
        rounded = {t.name: round_to(inputs[t.name], t.format) for t in system.inputs}
        stalls = {channel: self.rng.uniform(0.1, 0.6) for channel in CHANNELS if stalled}
        return Case(Job(name, guarded_image(system, rounded, self.rng, layout), stalls), rounded)

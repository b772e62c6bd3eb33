"""Draws the command lists of an accelerator's regression."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cosmotron.errors import CosmotronError, Position
from cosmotron.evaluate.random_tables import out_of_range
from cosmotron.plan.command_list import KERNEL, argument_alignments
from cosmotron.plan.registers import Status
from cosmotron.project.design import AcceleratorDesign
from cosmotron.running.image import PAGE, Image, next_page
from cosmotron.running.list_image import ListImage
from cosmotron.verification.bench import BenchJob
from cosmotron.verification.cases import CaseMaker, VerifyCase, VerifyOptions, random_stalls

_MORE_COMMANDS = 3
"""A list has every kernel once, and so many drawn ones."""

_SHORTER = 4
"""How many times shorter a command is than the run of a single kernel."""

_SHARE_CHAINED = 0.5


@dataclass(frozen=True)
class ListCase:
    """A job for the bench, and how it must end."""

    job: BenchJob
    completed: int
    chained: frozenset[int]
    """The commands that read what the one before wrote, which may not suit their kernel."""
    status: Status = Status.OK

    @property
    def image(self) -> ListImage:
        assert isinstance(self.job.image, ListImage)
        return self.job.image


def draw_lists(design: AcceleratorDesign, options: VerifyOptions) -> list[ListCase]:
    """The first has no stalls, so that it fails only for its values."""
    maker = _ListMaker(design, np.random.default_rng(options.seed))
    cases = [
        maker.random(f"list {n + 1}{' (stalls)' * bool(n)}", n > 0) for n in range(options.runs)
    ]
    cases += maker.faults() if options.faults else ()
    if not cases:
        raise CosmotronError("There is nothing to run.", Position("--runs"), "Ask for at least 1.")
    return cases


class _ListMaker:
    def __init__(self, design: AcceleratorDesign, rng: np.random.Generator) -> None:
        self.format, self.rng = design.list_format, rng
        kernels = map(design.kernel, design.kernel_set.kernels)
        self.makers = [CaseMaker(kernel.system, kernel, rng) for kernel in kernels]

    def random(self, name: str, stalled: bool) -> ListCase:
        count = len(self.makers)
        order = self.rng.permutation(
            [*range(count), *self.rng.integers(count, size=_MORE_COMMANDS)]
        )
        return self._list(name, [self.makers[n].short(_SHORTER) for n in order], stalled)

    def faults(self) -> Iterator[ListCase]:
        """Each spoils the middle command of three, while the first runs and the last waits."""
        drawn = self.rng.integers(len(self.makers), size=3)
        commands = [self.makers[n].short(_SHORTER**2) for n in drawn]
        good = self._list("after errors", commands, stalled=True)

        def variant(name: str, status: Status, completed: int, **changes: Any) -> ListCase:
            job = replace(good.job, name=name, **changes)
            return replace(good, job=job, completed=completed, status=status)

        def spoilt(name: str, status: Status, offset: int, word: int) -> ListCase:
            image = replace(good.image, false_words={(1, offset): word})
            return variant(name, status, 1, image=image)

        system = commands[1].system
        arguments = self.format.arguments[system.name]
        yield spoilt("unknown kernel", Status.BAD_COMMAND, KERNEL, len(self.makers))
        for size in list(arguments.sizes.values())[:1]:
            yield spoilt("size of zero", Status.SIZE_ZERO, size.offset, 0)
            yield spoilt(
                "size past limit", Status.SIZE_PAST_LIMIT, size.offset, (size.limit or 0) + 1
            )
        for register in [r for r, n in argument_alignments(system, arguments).items() if n > 1][:1]:
            odd = int(good.image.records[1, register.offset // 4]) + 1
            yield spoilt("address within an element", Status.BAD_COMMAND, register.offset, odd)
        yield variant("read error", Status.READ_ERROR, 0, fault="read")
        yield variant("write error", Status.WRITE_ERROR, 0, fault="write")
        for tabled in (maker.short(_SHORTER**2) for maker in self.makers if maker.system.rounds):
            if bad := out_of_range(tabled.system, tabled.inputs):
                middle = [commands[0], replace(tabled, inputs=bad), commands[2]]
                case = self._list(f"index out of range in {tabled.system.name}", middle, True, 0)
                yield replace(case, completed=1, status=Status.INDEX_OUT_OF_RANGE)
        yield good
        yield variant("after reset mid-run", Status.OK, len(commands), fault="reset")

    def _list(
        self, name: str, cases: Sequence[VerifyCase], stalled: bool, chain: float = _SHARE_CHAINED
    ) -> ListCase:
        """Puts the cases' memories one after another, with random bytes around their tensors."""
        images, end = [], 0
        for case in cases:
            images.append(case.image.moved(end))
            end += case.image.memory.size
        chained = set()
        for number in range(1, len(images)):
            pair = self._chain(images[number - 1], images[number], end)
            if pair and self.rng.random() < chain:
                images[number - 1 : number + 1], end = pair
                chained.add(number)
        memory = self.rng.integers(256, size=end, dtype=np.uint8)
        images = [replace(image, memory=memory) for image in images]
        for image, case in zip(images, cases, strict=True):
            for tensor in image.system.memory_inputs:
                image.store(tensor, case.inputs[tensor.name])
        stalls = random_stalls(self.rng) if stalled else {}
        job = BenchJob(name, ListImage(self.format, images, memory), stalls)
        return ListCase(job, len(images), frozenset(chained))

    def _chain(self, earlier: Image, later: Image, free: int) -> tuple[list[Image], int] | None:
        """Moves an output and an input of its format to one address. Gives where they end, too."""
        tables = later.system.rounds.tables if later.system.rounds else ()
        pairs = [
            (output.name, operand.name)
            for output in earlier.system.memory_outputs
            for operand in later.system.memory_inputs
            if output.format == operand.format and operand.name not in tables
            if output.format.packed == 1 and not output.format.is_scaled
        ]
        if not pairs:
            return None
        images, end = [], free
        for image, name in zip((earlier, later), pairs[self.rng.integers(len(pairs))], strict=True):
            place = replace(image.placements[name], address=free)
            images.append(replace(image, placements={**image.placements, name: place}))
            end = max(end, next_page(place.end) + PAGE)
        return images, end

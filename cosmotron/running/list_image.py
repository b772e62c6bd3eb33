"""Lays a command list out in memory, behind its tensors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from cosmotron.plan.command_list import LIST, LIST_ALIGNMENT, ListFormat
from cosmotron.plan.registers import RegisterMap
from cosmotron.running.image import Image


@dataclass(frozen=True)
class ListImage:
    """The memory at the start of a list. `images` are the commands' views of `tensors`."""

    list_format: ListFormat
    images: Sequence[Image]
    tensors: np.ndarray
    origin: int = 0
    false_words: Mapping[tuple[int, int], int] = field(default_factory=dict)
    """Illegal values, by the number of a command and an offset in its record."""

    @property
    def start(self) -> int:
        return -(-self.tensors.size // LIST_ALIGNMENT) * LIST_ALIGNMENT

    @cached_property
    def memory(self) -> np.ndarray:
        gap = np.zeros(self.start - self.tensors.size, np.uint8)
        return np.concatenate([self.tensors, gap, self.records.view(np.uint8).ravel()])

    @property
    def records(self) -> np.ndarray:
        """A row of words for each command."""
        records = np.zeros((len(self.images), self.list_format.record_bytes // 4), "<u4")
        for number, (image, ahead) in enumerate(zip(self.images, self._ahead(), strict=True)):
            records[number] = self.list_format.record(image.moved(self.origin).command, ahead)
        for (number, offset), word in self.false_words.items():
            records[number, offset // 4] = word
        return records

    def register_writes(self, registers: RegisterMap) -> list[tuple[int, int]]:
        return registers.writes({LIST: self.origin + self.start}, {}, {LIST: len(self.images)})

    def spans(self, written: bool = False) -> dict[str, range]:
        if not written:
            return {"the list and its tensors": range(self.memory.size)}
        spans = (image.spans(written=True).items() for image in self.images)
        return {
            f"{name} at {span.start}+{len(span)}": span for each in spans for name, span in each
        }

    def moved(self, origin: int) -> Self:
        return replace(self, origin=self.origin + origin)

    def _ahead(self) -> Iterator[list[str]]:
        """For each command, the inputs that the one before it does not write."""
        before: list[range] = []
        for image in self.images:
            outputs = image.spans(written=True)
            yield [
                name
                for name, span in image.spans().items()
                if name not in outputs and not any(overlap(span, other) for other in before)
            ]
            before = list(outputs.values())


def overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop

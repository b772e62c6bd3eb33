"""What every kernel of a model has: a form, which leaves sizes open, and runs."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from cosmotron.formats.format import Format
from cosmotron.lang.python.expression import Expression
from cosmotron.lang.python.spec import PythonSpec
from cosmotron.lang.python.symbols import Tensor
from cosmotron.models.importer.layouts import Loop
from cosmotron.models.importer.terms import Stored

RESULT = "Y"


class Declared(NamedTuple):
    axes: tuple[str | int, ...]
    """Names of sizes, or 1."""
    format: Format


class Symbols(NamedTuple):
    kernel: PythonSpec
    tensors: Mapping[str, Tensor]
    params: Mapping[str, Expression]
    indices: Mapping[str, Expression]
    """By the size whose tiles each counts."""


@dataclass(frozen=True)
class Form(ABC):
    format: Format
    """That of the mapping."""

    @property
    @abstractmethod
    def stem(self) -> str:
        """The start of the kernel's name."""

    @abstractmethod
    def tensors(self) -> dict[str, Declared]: ...

    @abstractmethod
    def indices(self) -> dict[str, str]: ...

    @abstractmethod
    def write_equations(self, symbols: Symbols) -> None: ...

    def params(self) -> dict[str, float]:
        """A default that is whole makes an integer of its parameter."""
        return {}

    def sizes(self) -> list[str]:
        axes = (axis for tensor in self.tensors().values() for axis in tensor.axes)
        return list(
            dict.fromkeys(a for a in (*axes, *self.indices().values()) if isinstance(a, str))
        )

    def joined(self, other: Form) -> Form | None:
        """A form that can stand in for both."""
        return self if self == other else None

    def selecting(self, part: Form) -> dict[str, float]:
        """The parameters that make this form compute one of those that were joined in it."""
        return {}

    @property
    def name(self) -> str:
        return f"{self.stem}_{hashlib.sha256(repr(self).encode()).hexdigest()[:6]}"

    def kernel(self, sizes: Mapping[str, int]) -> PythonSpec:
        k, declared = PythonSpec(self.name, **sizes), self.tensors()
        params = {name: k.param(name, default) for name, default in self.params().items()}
        tensors = {
            name: k.output(name, *axes) if name == RESULT else k.input(name, *axes)
            for name, (axes, _) in declared.items()
        }
        indices = dict(zip(self.indices().values(), k.indices(**self.indices()), strict=True))
        self.write_equations(Symbols(k, tensors, params, indices))
        formats = {name: tensor.format.name for name, tensor in declared.items()}
        k.mapping(format=self.format.name, formats=formats)
        return k


@dataclass
class Run:
    """A form on tensors in memory. A size that it leaves out is 1."""

    form: Form
    operands: Mapping[str, Stored]
    loops: Mapping[str, Loop]
    """For each size. Strides are in the order of the operands."""
    repeats: list[Loop] = field(default_factory=list)
    """Loops for which the kernel has no index. Each pass through them is a step."""
    params: Mapping[str, float] = field(default_factory=dict)
    macs: int = 0


def loop_along(operands: Mapping[str, Stored], size: int, **axes: int) -> Loop:
    """A loop along one axis of some operands, in which the others stand still."""
    strides = (x.layout.stride(axes[name]) if name in axes else 0 for name, x in operands.items())
    return Loop(size, tuple(stride or 0 for stride in strides))


def named_loops(loops: list[Loop], sizes: str) -> tuple[dict[str, Loop], list[Loop]]:
    """Gives the longest loops these sizes, and leaves the others to be repeated."""
    longest = sorted(range(len(loops)), key=lambda at: -loops[at].size)[: len(sizes)]
    named = dict(zip(reversed(sizes), (loops[at] for at in sorted(longest)[::-1]), strict=False))
    return named, [loop for at, loop in enumerate(loops) if at not in longest]

"""`CommandList`, with which Python describes what one start of an accelerator does."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Call(NamedTuple):
    kernel: str
    tensors: Mapping[str, ArrayLike]
    params: Mapping[str, float]


class CommandList:
    """Kernels to run in order, on numpy arrays. `run` takes it in place of inputs.

    Arrays that share memory on the host share it in the accelerator. So a command may read what an
    earlier one wrote, or any slice of it.
    """

    def __init__(self) -> None:
        self._calls: list[Call] = []

    def add(
        self,
        kernel: str,
        tensors: Mapping[str, ArrayLike],
        params: Mapping[str, float] | None = None,
    ) -> None:
        """`tensors` has the kernel's inputs, and arrays for its outputs. They give the sizes."""
        self._calls.append(Call(kernel, dict(tensors), dict(params or {})))

    def __iter__(self) -> Iterator[Call]:
        return iter(self._calls)

    def __len__(self) -> int:
        return len(self._calls)

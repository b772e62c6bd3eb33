"""Single tiles of .npy files. Nothing here maps or holds a whole tensor, and nothing unpickles."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from .description import ProgramError
from .layout import Index

Places = Mapping[Index, Sequence[slice]]


@contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ProgramError(f"Cannot {action} {path}: {error.strerror}.") from None


class TensorFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with explained("read", path), path.open("rb") as file:
            try:
                old = npy.read_magic(file) == (1, 0)
                header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
                self.shape, self._fortran, self.dtype = header(file)
            except ValueError:
                raise ProgramError(
                    f"{path} is not a .npy file. Write it with numpy.save."
                ) from None
            self._start = file.tell()
            length = file.seek(0, os.SEEK_END)
        if self.dtype.kind not in "fiub":
            raise ProgramError(f"{path} holds {self.dtype}. Save real numbers, such as float32.")
        if length < self._start + math.prod(self.shape) * self.dtype.itemsize:
            raise ProgramError(f"{path} is cut short. Write it again.")

    @staticmethod
    def create(path: Path, shape: tuple[int, ...], dtype: type) -> None:
        """A file of zeros, which take no room until they are written."""
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        with explained("write", path), path.open("wb") as file:
            npy.write_array_header_1_0(file, header)
            file.truncate(file.tell() + math.prod(shape) * np.dtype(dtype).itemsize)

    def read(self, places: Places, tiles: Mapping[Index, np.ndarray]) -> None:
        with explained("read", self.path), self.path.open("rb") as file:
            for index, slices in places.items():
                lengths = [cut.stop - cut.start for cut in slices]
                stored = np.empty(lengths[::-1] if self._fortran else lengths, self.dtype)
                for offset, run in self._runs(slices, stored):
                    if os.preadv(file.fileno(), [run.data], offset) < run.nbytes:
                        raise ProgramError(f"{self.path} is cut short. Write it again.")
                tiles[index][...] = stored.T if self._fortran else stored

    def write(self, places: Places, tiles: Mapping[Index, np.ndarray]) -> None:
        with explained("write", self.path), self.path.open("r+b") as file:
            for index, slices in places.items():
                for offset, run in self._runs(slices, tiles[index]):
                    done = 0
                    while done < run.nbytes:
                        done += os.pwrite(file.fileno(), run[done:].data, offset + done)
            os.fsync(file.fileno())

    def _runs(self, slices: Sequence[slice], tile: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """The stretches of a tile that are contiguous in the file, as bytes, with their offsets."""
        order = -1 if self._fortran else 1
        (*outer, inner), shape = slices[::order], self.shape[::order]
        starts = np.zeros(1, np.int64)
        for cut, extent in zip(outer, shape[1:], strict=True):
            starts = (starts[:, None] + np.arange(cut.start, cut.stop)).ravel() * extent
        offsets = self._start + (starts + inner.start) * self.dtype.itemsize
        return zip(offsets.tolist(), tile.reshape(len(starts), -1).view(np.uint8), strict=True)

"""Which elements of its outputs a system writes. The rest must be left alone in memory."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cosmotron.evaluate.values import Values
from cosmotron.ir.system import System
from cosmotron.ops.meaning import Symbols, Tiles
from cosmotron.ops.number_systems import EXACT
from cosmotron.ops.operation import Store


def written_elements(system: System, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A mask for each output."""
    return {name: marks != 0 for name, marks in _Marks(system, inputs, EXACT).outputs().items()}


class _Marks(Values):
    def write(self, target: Store, tiles: Tiles, symbols: Symbols) -> None:
        super().write(target, replace(tiles, data=np.ones_like(tiles.data)), symbols)

"""A size and its number of tiles, as the cells of a design are given them."""

from collections.abc import Mapping

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.utils import exact_log2

from cosmotron.ir.system import tile_count
from cosmotron.ops.stream import power_of_two
from cosmotron.plan.registers import Register


class TileCounts:
    def __init__(self, sizes: Mapping[str, Register]) -> None:
        self._tiles = {name: register.tile or 1 for name, register in sizes.items()}
        self.limits = {name: register.limit or 0 for name, register in sizes.items()}
        self.symbols: dict[str, Signal] = {}
        self.steps = 0
        """The cycles that the division takes where a tile is not a power of two."""
        for name, limit in self.limits.items():
            tile = self._tiles[name]
            self.symbols[name] = Signal(range(limit + 1), name=f"elements_{name}")
            tiles = Signal(range(-(-limit // tile) + 1), name=f"tiles_{name}")
            self.symbols[tile_count(name)] = tiles
            if tile != power_of_two(tile):
                self.steps = max(self.steps, (limit + tile - 1).bit_length())

    def build(self, m: Module, values: Mapping[str, Value], load: Value, step: Value) -> None:
        """The symbols are right a cycle after `load`, and `steps` cycles of `step` after that."""
        for name, tile in self._tiles.items():
            size, tiles = self.symbols[name], self.symbols[tile_count(name)]
            m.d.comb += size.eq(values[name])
            if tile == power_of_two(tile):
                m.d.sync += tiles.eq((size + (tile - 1)) >> exact_log2(tile))
                continue
            # Long division: the dividend leaves `digits` at the top as the quotient enters below.
            digits = Signal(self.steps, name=f"digits_{name}")
            remainder = Signal(range(tile), name=f"remainder_{name}")
            partial = Cat(digits[-1], remainder)
            with m.If(load):
                m.d.sync += [digits.eq(size + (tile - 1)), remainder.eq(0)]
            with m.Elif(step):
                m.d.sync += digits.eq(Cat(partial >= tile, digits))
                m.d.sync += remainder.eq(Mux(partial >= tile, partial - tile, partial))
            m.d.comb += tiles.eq(digits)

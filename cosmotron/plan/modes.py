"""One loader or storer for the tiles of several kernels, with a mode for each.

Only the listing of rows and beats depends on a tile's shape. The rest, which is most of an engine,
is sized for the most demanding mode.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.plan.dma import Dma
from cosmotron.plan.geometry import Geometry
from cosmotron.plan.panels import Panel


def _largest(name: str) -> property:
    return property(lambda geometry: max(getattr(mode, name) for mode in geometry.modes))


@dataclass(frozen=True)
class ModalGeometry(Geometry):
    """Its tile and its windows enclose those of every mode. All modes have its rank."""

    each: tuple[Geometry, ...] = ()

    @property
    def modes(self) -> tuple[Geometry, ...]:
        return self.each

    slots = _largest("slots")
    rows_ahead = _largest("rows_ahead")
    first_lines = _largest("first_lines")
    cache_lines = _largest("cache_lines")
    least_lines_ahead = _largest("least_lines_ahead")


def engine_family(dma: Dma) -> Hashable:
    """Transfers of one family can use the same engine."""
    geometry = dma.elements
    if dma != Dma(dma.loads, dma.stream, geometry):
        return dma
    # An engine that copies its corner takes two cycles for a tile of one beat.
    has_time = geometry.copies_corner or geometry.tile_cycles > 1
    return dma.loads, geometry.element_bits, geometry.bus, has_time


def common_engine(dmas: Sequence[Dma]) -> Dma:
    """For transfers of one family. Unless they are equal, its modes are theirs, in order."""
    if len(set(dmas)) == 1:
        return dmas[0]
    geometries = [dma.elements for dma in dmas]
    rank, has_panel = max(g.rank for g in geometries), any(g.panel for g in geometries)
    # A storer's panel has room for a whole burst in each row, so no longer one may set that.
    bursts = max(g.burst_lines for g in geometries if dmas[0].loads or g.panel or not has_panel)

    def mode(geometry: Geometry) -> Geometry:
        more, panel = rank - geometry.rank, geometry.panel
        if has_panel:
            panel = panel or Panel((1,) * (geometry.rank - 1), geometry.stream.tile.cols)
            panel = panel._replace(lengths=(1,) * more + panel.lengths)
        windows = ((1, False),) * more + geometry.windows
        return replace(geometry, windows=windows, panel=panel, burst_lines=bursts)

    modes = tuple(map(mode, geometries))
    lengths = [
        max(length for length, _ in axis) for axis in zip(*(m.windows for m in modes), strict=True)
    ]
    *_, rows, cols = 1, *lengths
    tiles = Stream(
        replace(dmas[0].stream.tile, rows=rows, cols=cols), max(g.stream.lanes for g in geometries)
    )
    panel = Panel((), max(mode.run_cols for mode in modes)) if has_panel else None
    windows = tuple((length, False) for length in lengths)
    whole = ModalGeometry(
        tiles, windows, 0, dmas[0].bus, panel, bursts, modes[0].memory, each=modes
    )
    return Dma(dmas[0].loads, tiles, whole)


def at_engine_width(tiles: Stream, engine: Dma) -> Stream:
    """A mode's tiles, in the lanes of the engine's beats that they fill."""
    return Stream(tiles.tile, min(engine.tiles.lanes, power_of_two(tiles.tile.cols)))

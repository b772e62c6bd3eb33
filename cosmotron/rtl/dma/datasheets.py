"""The names and headers of the DMA engines' modules."""

from cosmotron.plan.dma import Dma
from cosmotron.plan.geometry import Geometry
from cosmotron.rtl.beats import describe_beats, tile_shape
from cosmotron.rtl.verilog.datasheet import Datasheet


def engine_datasheet(kind: str, port: str, geometry: Geometry, *lines: str) -> Datasheet:
    """For a loader or storer of one array, whose tiles pass through `port`."""
    tiles = geometry.stream
    array = f"The array has rank {geometry.rank}, and lies in lines of {geometry.bus} bits."
    bursts = f"A burst has up to {geometry.burst_lines} lines. The tiles move at a beat a cycle."
    described = [*lines, array, bursts, describe_beats(port, tiles)]
    return Datasheet(kind, tile_shape(tiles.tile), described, _traits(geometry))


def compound_datasheet(kind: str, port: str, dma: Dma, *lines: str) -> Datasheet:
    """For an engine that is built around such loaders or storers."""
    traits = [
        *_traits(dma.elements),
        "blocks_in_rows" if dma.blocked_axis == -1 else "blocks_in_cols",
    ]
    traits += [f"pages_of{dma.pages.length}_along_axis{dma.pages.axis}" if dma.pages else ""]
    traits += [f"scale_panel{dma.scales.slots}x{dma.scales.run_cols}" if dma.scales else ""]
    described = [*lines, f"The bus has {dma.bus} bits.", describe_beats(port, dma.stream)]
    return Datasheet(kind, tile_shape(dma.stream.tile), described, traits)


def _traits(geometry: Geometry) -> list[str]:
    filled = [f"axis{axis}" for axis, (_, fill) in enumerate(geometry.windows) if fill]
    return [
        f"by{geometry.stream.lanes}",
        f"rank{geometry.rank}",
        f"panel{geometry.slots}x{geometry.run_cols}" if geometry.panel else "",
        f"bursts{geometry.burst_lines}",
        f"every{geometry.tile_cycles}",
        "_".join(["fills", *filled]) if filled else "",
        f"pad{geometry.pad_bits:x}" if geometry.pad_bits else "",
        f"modes{len(geometry.modes)}" if geometry.modes[1:] else "",
    ]

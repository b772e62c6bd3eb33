"""The ports through which a DMA engine is told where its tensor lies and which tile to move."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from amaranth import Module, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Member

from cosmotron.plan.dma import Dma
from cosmotron.plan.geometry import ADDRESS_BITS, EXTENT_BITS, START_BITS, STRIDE_BITS, Geometry


def array_members(geometry: Geometry) -> dict[str, Member]:
    """For one array. Its address, strides and extents must not change while tiles move."""
    return {
        "address": In(ADDRESS_BITS),
        "strides": In(STRIDE_BITS).array(geometry.rank - 1),
        "extents": In(EXTENT_BITS).array(geometry.rank),
        "command": _command(geometry.rank),
    } | ({"mode": In(range(len(geometry.modes)))} if geometry.modes[1:] else {})


def tensor_members(dma: Dma) -> dict[str, Member]:
    """For a tensor's elements, and for its scales and its table of pages if it has them."""
    members = array_members(dma.elements) | {"command": _command(dma.command_rank)}
    if dma.scales:
        members |= {"scale_address": members["address"], "scale_strides": members["strides"]}
    return members | ({"table_address": In(ADDRESS_BITS)} if dma.pages else {})


def _command(rank: int) -> Member:
    starts = data.ArrayLayout(signed(START_BITS), rank)
    return In(stream.Signature(data.StructLayout({"start": starts})))


def pass_ports(
    m: Module, outer: wiring.Component, inner: wiring.Component, but: Collection[str]
) -> None:
    """Joins an engine's ports to those of the engine that it is built around."""
    ends = zip(outer.signature.flatten(outer), inner.signature.flatten(inner), strict=True)
    for (path, member, outside), (_, _, inside) in ends:
        if path[0] not in but:
            m.d.comb += inside.eq(outside) if member.flow == In else outside.eq(inside)


class ArrayPorts(NamedTuple):
    """An engine's ports for one array in memory."""

    location: Sequence[Signal]
    """The address, then the strides."""
    bus: wiring.PureInterface


def array_ports(engine: wiring.Component | wiring.PureInterface, dma: Dma) -> list[ArrayPorts]:
    """Those of the elements, then those of the scales and of the table of pages, if any."""
    arrays = [ArrayPorts([engine.address, *engine.strides], engine.port)]
    if dma.scales:
        arrays.append(ArrayPorts([engine.scale_address, *engine.scale_strides], engine.scale_port))
    if dma.pages:
        arrays.append(ArrayPorts([engine.table_address], engine.table_port))
    return arrays

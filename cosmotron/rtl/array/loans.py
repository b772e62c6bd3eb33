"""The ports through which a process or a channel uses a unit outside its cell."""

from collections.abc import Mapping

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.ir.network import Borrower, Channel, Network, Place, Process
from cosmotron.plan.channels import beat_bits, plan_channel
from cosmotron.plan.dma import Dma, plan_dma
from cosmotron.plan.lanes import lane_count, lane_operator
from cosmotron.rtl.beats import beat_stream
from cosmotron.rtl.dma.ports import tensor_members
from cosmotron.rtl.queues import ram_signature
from cosmotron.rtl.units.lane_pool import lanes_signature
from cosmotron.rtl.units.pool import turn_signature

Loans = Mapping[tuple[Borrower, Place], wiring.PureInterface]
"""The port of each copy of a borrower."""


def loan_name(borrower: Borrower, place: Place = ()) -> str:
    return "_".join([borrower.unit, "of", borrower.name, *(f"at{at}" for at in place)])


def loan_signature(
    network: Network, borrower: Borrower, item: Process | Channel
) -> wiring.Signature:
    if isinstance(item, Channel):
        tiles, depth, _ = plan_channel(network, item).storage
        return ram_signature(beat_bits(tiles), depth)
    if borrower.unit == "multipliers":
        return turn_signature(item.matmul_plan)
    if borrower.unit == "lanes":
        return lanes_signature(str(lane_operator(item)), lane_count(item))
    return tiles_signature(plan_dma(network, item))


def tiles_signature(dma: Dma) -> wiring.Signature:
    """A cell's side of a DMA engine, with the engine's names: `o` of a loader, `i` of a storer."""
    tiles = beat_stream(dma.tiles)
    members = {"command": tensor_members(dma)["command"].flip(), "idle": In(1)}
    return wiring.Signature(members | ({"o": In(tiles)} if dma.loads else {"i": Out(tiles)}))

"""Builds the DMA engine of a process that reads or writes memory."""

from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from cosmotron.plan.dma import Dma
from cosmotron.rtl.dma.bus import read_port, write_port
from cosmotron.rtl.dma.merged import MergedLoader
from cosmotron.rtl.dma.paged import PagedLoader, unpaged_loader
from cosmotron.rtl.dma.ports import tensor_members
from cosmotron.rtl.dma.scaled import ScaledStorer
from cosmotron.rtl.dma.storer import Storer
from cosmotron.rtl.dma.strided import StridedLoader
from cosmotron.rtl.verilog.library import shared


def engine(dma: Dma) -> wiring.Component:
    if dma.merged:
        return shared(MergedLoader, dma, engine)
    if dma.kept:
        return shared(StridedLoader, dma, engine)
    if dma.loads:
        return shared(PagedLoader, dma) if dma.pages else unpaged_loader(dma)
    return shared(ScaledStorer, dma) if dma.scales else shared(Storer, dma.elements)


def memory_signature(dma: Dma) -> wiring.Signature:
    """An engine's ports that lead out of its cell: where its tensor lies, and the bus."""
    members = {name: port for name, port in tensor_members(dma).items() if name != "command"}
    bus = Out((read_port if dma.loads else write_port)(dma.bus))
    ports = [name.replace("address", "port") for name in members if name.endswith("address")]
    if dma.pages:
        members["fault"] = Out(1)
    return wiring.Signature(members | dict.fromkeys(ports, bus))

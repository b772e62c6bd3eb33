"""The whole accelerator: control registers, the cells of the network, and the memory port."""

from __future__ import annotations

from typing import Any

from amaranth import (
    ClockDomain,
    ClockSignal,
    Module,
    ResetSignal,
)
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from cosmotron.errors import CosmotronError
from cosmotron.formats.format import FP64
from cosmotron.ops.operation import Load, Store
from cosmotron.ops.scales import scales_name
from cosmotron.registers import register_map
from cosmotron.rtl.control import Control, axi_lite_slave
from cosmotron.rtl.dma.bus import axi_master
from cosmotron.rtl.dma.master import Master
from cosmotron.rtl.fabric import Fabric, place_fabric
from cosmotron.rtl.library import shared
from cosmotron.schedule.network import Network


class Accelerator(wiring.Component):
    """A network as a Vitis-style kernel, in the `sync` domain.

    Inside, `blocked` and `starved` have a bit for each channel, set while a copy of it is full or
    empty, and `progress` is set while anything moves. Only simulations read them.
    """

    def __init__(self, network: Network) -> None:
        system = network.system
        if FP64 in (system.mapping.format, *(t.format for t in system.tensors.values())):
            raise CosmotronError(
                "fp64 has no hardware",
                system.mapping.origins.get("format", system.position),
                "Choose fp32, bf16 or fp16, or run on the reference.",
            )
        self.network = network
        self.registers = register_map(network)
        super().__init__(
            {
                "s_axi_control": Out(axi_lite_slave(self.registers.address_bits)),
                "m_axi_gmem": Out(axi_master(system.mapping.bus)),
                "interrupt": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, network = Module(), self.network
        m.submodules.control = control = Control(self.registers)
        wiring.connect(m, control.axi, wiring.flipped(self.s_axi_control))
        m.d.comb += self.interrupt.eq(control.interrupt)

        # The cells start every run from their reset state.
        m.domains.run = run = ClockDomain(local=True)
        m.d.comb += run.clk.eq(ClockSignal()), run.rst.eq(ResetSignal() | ~control.running)

        fabric = place_fabric(m, network, control.symbols)
        self._memory(m, control, fabric)
        m.d.run += control.finished.eq(fabric.idle)
        return m

    def _memory(self, m: Module, control: Control, fabric: Fabric) -> None:
        system = self.network.system
        readers: list[Any] = []
        writers: list[Any] = []
        for process, dma in fabric.engines:
            assert isinstance(process.operation, Load | Store)
            tensor = process.operation.tensor
            extents = zip(system.tensors[tensor].shape, system.shape(tensor), strict=True)
            given = [*control.strides[tensor], *(control.symbols.get(s, n) for s, n in extents)]
            ports = [*dma.strides, *dma.extents]
            m.d.comb += [port.eq(value) for port, value in zip(ports, given, strict=True)]
            m.d.comb += dma.address.eq(control.addresses[tensor])
            users = readers if isinstance(process.operation, Load) else writers
            users.append(dma.port)
            if (scales := scales_name(tensor)) in control.addresses:
                strides = zip(dma.scale_strides, control.strides[scales], strict=True)
                m.d.comb += [port.eq(value) for port, value in strides]
                m.d.comb += dma.scale_address.eq(control.addresses[scales])
                users.append(dma.scale_port)

        m.submodules.master = master = shared(
            Master, system.mapping.bus, len(readers), len(writers)
        )
        for port, served in zip(readers + writers, [*master.readers, *master.writers], strict=True):
            wiring.connect(m, port, served)
        wiring.connect(m, master.axi, wiring.flipped(self.m_axi_gmem))
        m.d.comb += control.read_error.eq(master.read_error)
        m.d.comb += control.write_error.eq(master.write_error)

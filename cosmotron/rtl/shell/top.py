"""The whole accelerator: control registers, the cells of the network, and the memory port."""

from __future__ import annotations

from amaranth import Cat, ClockDomain, ClockSignal, DomainRenamer, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from cosmotron.errors import CosmotronError
from cosmotron.formats.format import FP64
from cosmotron.ir.network import Network
from cosmotron.ops.scales import scales_name
from cosmotron.plan.addressing import addressed_sizes, table_name
from cosmotron.plan.registers import register_map
from cosmotron.rtl.array.fabric import Fabric, place_fabric
from cosmotron.rtl.dma.bus import axi_master
from cosmotron.rtl.dma.master import Master
from cosmotron.rtl.dma.ports import array_ports
from cosmotron.rtl.shell.control import Control, axi_lite_slave
from cosmotron.rtl.shell.launcher import Launcher
from cosmotron.rtl.verilog.library import shared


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

    def elaborate(self, platform: object) -> Module:
        m, network = Module(), self.network
        m.submodules.control = control = Control(self.registers)
        wiring.connect(m, control.axi, wiring.flipped(self.s_axi_control))
        m.d.comb += self.interrupt.eq(control.interrupt)

        launcher = Launcher(network, control) if network.system.rounds else None
        driver = launcher or control

        # The cells start every run, and every round, from their reset state.
        m.domains.run = _held_in_reset(m, "run", ~driver.running)
        fabric = place_fabric(m, network, driver.symbols)
        m.d.run += driver.finished.eq(fabric.idle)
        readers, writers = self._attach(m, fabric, driver)
        if launcher:
            self._launch(m, launcher, control, fabric)
            readers.append(launcher.port)

        bus = network.system.mapping.bus
        m.submodules.master = master = shared(Master, bus, len(readers), len(writers))
        for port, served in zip(readers + writers, [*master.readers, *master.writers], strict=True):
            wiring.connect(m, port, served)
        if launcher:
            with m.If(launcher.blank):
                m.d.comb += [writer.lines.p.data.eq(0) for writer in master.writers]
        wiring.connect(m, master.axi, wiring.flipped(self.m_axi_gmem))
        m.d.comb += control.read_error.eq(master.read_error)
        m.d.comb += control.write_error.eq(master.write_error)
        return m

    def _attach(
        self, m: Module, fabric: Fabric, driver: Control | Launcher
    ) -> tuple[list[wiring.PureInterface], list[wiring.PureInterface]]:
        """Tells each engine where its tensor lies. Gives the ports that read, and that write."""
        system = self.network.system
        lengths: dict[str, Value | int | None] = {
            name: size.value for name, size in system.sizes.items()
        }
        lengths |= driver.symbols | (driver.extents if isinstance(driver, Launcher) else {})
        readers: list[wiring.PureInterface] = []
        writers: list[wiring.PureInterface] = []
        for tensor, dma, ports in fabric.engines:
            extents = zip(ports.extents, addressed_sizes(system, tensor), strict=True)
            m.d.comb += [port.eq(lengths[size]) for port, size in extents]
            names = (tensor, scales_name(tensor), table_name(tensor))
            arrays = (name for name in names if name in driver.addresses)
            for array, (location, bus) in zip(arrays, array_ports(ports, dma), strict=True):
                given = [driver.addresses[array], *driver.strides[array]]
                m.d.comb += [port.eq(value) for port, value in zip(location, given, strict=True)]
                (readers if dma.loads else writers).append(bus)
        return readers, writers

    def _launch(self, m: Module, launcher: Launcher, control: Control, fabric: Fabric) -> None:
        m.domains.rounds = _held_in_reset(m, "rounds", ~control.running)
        m.submodules.launcher = DomainRenamer("rounds")(launcher)
        paged = [engine.ports for engine in fabric.engines if engine.dma.pages]
        m.d.comb += [
            launcher.bad_page.eq(Cat(ports.fault for ports in paged).any()),
            launcher.read_error.eq(control.read_error),
            control.finished.eq(launcher.ended),
            control.too_large.eq(launcher.too_large),
            control.bad_index.eq(launcher.bad_index),
        ]


def _held_in_reset(m: Module, name: str, held: Value) -> ClockDomain:
    """The reset reaches very many flip-flops, so it comes straight from a register."""
    domain, reset = ClockDomain(name, local=True), Signal(init=1, name=f"{name}_reset")
    m.d.sync += reset.eq(held)
    m.d.comb += domain.clk.eq(ClockSignal()), domain.rst.eq(reset)
    return domain

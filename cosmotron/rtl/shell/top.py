"""The whole accelerator: control registers, the cells of the network, and the memory ports."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import NamedTuple

from amaranth import Cat, ClockDomain, ClockSignal, DomainRenamer, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from cosmotron.errors import CosmotronError
from cosmotron.formats.format import FP64
from cosmotron.ir.network import Network
from cosmotron.ops.scales import scales_name
from cosmotron.plan.addressing import addressed_sizes, table_name
from cosmotron.plan.ports import TABLE_PORT, plan_ports, port_name, ports_of
from cosmotron.plan.registers import register_map
from cosmotron.rtl.array.fabric import Fabric, place_fabric
from cosmotron.rtl.dma.bus import axi_master
from cosmotron.rtl.dma.master import Master
from cosmotron.rtl.dma.ports import array_ports
from cosmotron.rtl.dma.spreader import Spreader
from cosmotron.rtl.shell.control import Control, axi_lite_slave
from cosmotron.rtl.shell.launcher import Launcher
from cosmotron.rtl.verilog.library import shared


class _Clients(NamedTuple):
    """The ports that one master serves."""

    readers: list[wiring.PureInterface]
    writers: list[wiring.PureInterface]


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
                **{port.name: Out(axi_master(system.mapping.bus)) for port in plan_ports(network)},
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
        clients = self._attach(m, fabric, driver)
        if launcher:
            self._launch(m, launcher, control, fabric)
            clients[TABLE_PORT].readers.append(launcher.port)

        masters = [self._master(m, number, each) for number, each in enumerate(clients)]
        if launcher:
            with m.If(launcher.blank):
                m.d.comb += [w.lines.p.data.eq(0) for master in masters for w in master.writers]
        m.d.comb += control.read_error.eq(reduce(or_, (each.read_error for each in masters)))
        m.d.comb += control.write_error.eq(reduce(or_, (each.write_error for each in masters)))
        return m

    def _master(self, m: Module, number: int, clients: _Clients) -> Master:
        readers, writers = clients
        master = shared(Master, self.network.system.mapping.bus, len(readers), len(writers))
        m.submodules[f"master{number or ''}"] = master
        for port, served in zip(readers + writers, [*master.readers, *master.writers], strict=True):
            wiring.connect(m, port, served)
        wiring.connect(m, master.axi, wiring.flipped(getattr(self, port_name(number))))
        return master

    def _attach(self, m: Module, fabric: Fabric, driver: Control | Launcher) -> list[_Clients]:
        """Tells each engine where its tensor lies. Gives the clients of each master."""
        system = self.network.system
        lengths: dict[str, Value | int | None] = {
            name: size.value for name, size in system.sizes.items()
        }
        lengths |= driver.symbols | (driver.extents if isinstance(driver, Launcher) else {})
        clients = [_Clients([], []) for _ in range(system.mapping.port_count)]
        for process, tensor, dma, ports in fabric.engines:
            extents = zip(ports.extents, addressed_sizes(system, tensor), strict=True)
            m.d.comb += [port.eq(lengths[size]) for port, size in extents]
            names = (tensor, scales_name(tensor), table_name(tensor))
            arrays = (name for name in names if name in driver.addresses)
            for array, (location, bus) in zip(arrays, array_ports(ports, dma), strict=True):
                given = [driver.addresses[array], *driver.strides[array]]
                m.d.comb += [port.eq(value) for port, value in zip(location, given, strict=True)]
                buses = [bus]
                if dma.spread:
                    m.submodules[f"{process.name}_spreader"] = spreader = shared(
                        Spreader, dma.spread
                    )
                    wiring.connect(m, bus, spreader.loader)
                    buses = list(spreader.ports)
                is_table = array == table_name(tensor)
                numbers = (TABLE_PORT,) if is_table else ports_of(self.network, process)
                for number, each in zip(numbers, buses, strict=True):
                    (clients[number].readers if dma.loads else clients[number].writers).append(each)
        return clients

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

"""The design of one kernel: control registers, the cells of its network, and the memory ports."""

from __future__ import annotations

from amaranth import Cat, DomainRenamer, Module
from amaranth.lib import wiring

from cosmotron.ir.network import Network
from cosmotron.plan.classes import Floorplan
from cosmotron.plan.ports import TABLE_PORT, ports_of
from cosmotron.plan.registers import register_map
from cosmotron.rtl.array.cell import EnginePorts, engine_ports
from cosmotron.rtl.array.fabric import Setting, place_fabric
from cosmotron.rtl.shell import parts
from cosmotron.rtl.shell.control import Control
from cosmotron.rtl.shell.launcher import Launcher


class Accelerator(wiring.Component):
    """A network as a Vitis-style kernel, in the `sync` domain. It has the probes of a `Fabric`."""

    def __init__(self, network: Network) -> None:
        parts.check_has_hardware(network.system)
        self.network = network
        self.registers = register_map(network)
        super().__init__(parts.shell_members(network.system, self.registers))

    def elaborate(self, platform: object) -> Module:
        m, network, system = Module(), self.network, self.network.system
        m.submodules.control = control = Control(self.registers)
        wiring.connect(m, control.axi, wiring.flipped(self.s_axi_control))
        m.d.comb += self.interrupt.eq(control.interrupt)

        launcher = Launcher(network, control.arguments) if system.rounds else None
        driver = launcher or control

        # The cells start every run, and every round, from their reset state.
        run = parts.held_in_reset(m, "run", ~driver.running)
        fabric = place_fabric(m, Floorplan(network), Setting(run, driver.arguments.symbols))
        parts.add_probes(m, fabric.probes)
        m.d.run += driver.finished.eq(
            Cat(each.idle for each in (*fabric.cells, *fabric.rows)).all()
        )

        engines = [engine_ports(c, p) for c in fabric.cells for p in c.cell_class.own_engines]
        clients: list[parts.Client] = []
        for process, tensor, dma, ports in engines:
            parts.locate(m, ports, parts.location_of(system, tensor, driver.arguments))
            clients += parts.clients_of(m, process.name, ports, dma, ports_of(network, process))
        if launcher:
            self._launch(m, launcher, control, engines)
            clients.append(parts.Client(TABLE_PORT, launcher.port))

        masters = parts.place_masters(m, self, system, clients)
        if launcher:
            with m.If(launcher.blank):
                m.d.comb += [w.lines.p.data.eq(0) for master in masters for w in master.writers]
        m.d.comb += control.read_error.eq(Cat(each.read_error for each in masters).any())
        m.d.comb += control.write_error.eq(Cat(each.write_error for each in masters).any())
        return m

    def _launch(
        self, m: Module, launcher: Launcher, control: Control, engines: list[EnginePorts]
    ) -> None:
        rounds = parts.held_in_reset(m, "rounds", ~control.running)
        m.submodules.launcher = DomainRenamer(rounds)(launcher)
        m.d.comb += [
            launcher.bad_page.eq(Cat(each.ports.fault for each in engines if each.dma.pages).any()),
            launcher.read_error.eq(control.read_error),
            control.finished.eq(launcher.ended),
            control.too_large.eq(launcher.too_large),
            control.bad_index.eq(launcher.bad_index),
        ]

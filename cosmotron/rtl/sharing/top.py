"""The whole accelerator: registers, the dispatcher, the kernels and the units that they share."""

from __future__ import annotations

from amaranth import Cat, DomainRenamer, Module, Value
from amaranth.lib import wiring

from cosmotron.plan.classes import Floorplan
from cosmotron.plan.command_list import LIST, LIST_REGISTERS, ListFormat
from cosmotron.plan.dma import plan_dma
from cosmotron.plan.ports import TABLE_PORT, ports_of
from cosmotron.plan.registers import Status
from cosmotron.plan.sharing import Binding, SharedUnit
from cosmotron.plan.starting import opening_lines
from cosmotron.rtl.array.pools import connected_pool
from cosmotron.rtl.dma.master import Master
from cosmotron.rtl.sharing.core import KernelCore, loan_port
from cosmotron.rtl.sharing.dispatcher import Dispatcher
from cosmotron.rtl.sharing.engine import SharedEngine
from cosmotron.rtl.sharing.ram import SharedRam
from cosmotron.rtl.shell import parts
from cosmotron.rtl.shell.control import Control
from cosmotron.rtl.verilog.library import shared


class SharedAccelerator(wiring.Component):
    """Several kernels as one Vitis-style kernel, in the `sync` domain.

    Beside the probes of a `Fabric`, for all kernels in a row, it has `retires`, which pulses as a
    command ends, and `multiplying`.
    """

    def __init__(self, binding: Binding, list_format: ListFormat) -> None:
        self.binding, self.list_format, self.registers = binding, list_format, LIST_REGISTERS
        self.first = next(iter(binding.networks.values()))
        super().__init__(parts.shell_members(self.first.system, self.registers))

    def elaborate(self, platform: object) -> Module:
        return _TopBuilder(self).m


class _TopBuilder:
    def __init__(self, top: SharedAccelerator) -> None:
        self.m = m = Module()
        self.networks, self.dsp, system = top.binding.networks, top.first.dsp, top.first.system
        self.bus = system.mapping.bus
        m.submodules.control = control = Control(top.registers)
        wiring.connect(m, control.axi, wiring.flipped(top.s_axi_control))
        m.d.comb += top.interrupt.eq(control.interrupt)

        dispatcher = shared(Dispatcher, len(self.networks), top.list_format.record_bytes, self.bus)
        listing = parts.held_in_reset(m, "list", ~control.running)
        m.submodules.dispatcher = DomainRenamer(listing)(dispatcher)
        self.domain = parts.held_in_reset(m, "kernels", ~control.running | dispatcher.halts)
        self.cores = {name: shared(KernelCore, Floorplan(n)) for name, n in self.networks.items()}
        self.clients = [parts.Client(TABLE_PORT, dispatcher.port)]
        self.read_errors = [(dispatcher.read_error, TABLE_PORT)]
        for (name, core), offer in zip(self.cores.items(), dispatcher.offers, strict=True):
            m.submodules[f"kernel_{name}"] = DomainRenamer(self.domain)(core)
            wiring.connect(m, offer, core.offer)
            m.d.comb += core.record.eq(dispatcher.record)
            if core.network.system.rounds:
                self.clients.append(parts.Client(TABLE_PORT, core.tables))
                self.read_errors.append((core.table_error, TABLE_PORT))

        cores = self.cores.values()
        self.pools = parts.held_in_reset(m, "pools", ~Cat(core.running for core in cores).any())
        self.products: list[Value] = []
        for number, unit in enumerate(top.binding.units):
            name = f"{unit.kind}{number}"
            m.submodules[name] = self._unit(name, unit)
        masters = parts.place_masters(m, top, system, self.clients)
        m.d.comb += [port.eq(masters[number].read_error) for port, number in self.read_errors]
        self._run(control, dispatcher, masters)
        probes = {
            "blocked": Cat(core.blocked for core in cores),
            "starved": Cat(
                core.starved & core.running.replicate(len(core.starved)) for core in cores
            ),
            "progress": Cat(core.progress for core in cores).any(),
            "retires": dispatcher.retires,
            "multiplying": Cat(self.products).any(),
        }
        parts.add_probes(m, probes)

    def _unit(self, name: str, unit: SharedUnit) -> wiring.Component:
        m, cores = self.m, [self.cores[user.kernel] for user in unit.users]
        ports = [
            loan_port(core, unit.borrower(user), user.place)
            for core, user in zip(cores, unit.users, strict=True)
        ]
        if unit.kind in ("multipliers", "lanes"):
            if unit.kind == "multipliers":
                self.products += [port.request & port.grant for port in ports]
            pool = connected_pool(m, name, list(zip(unit.processes, ports, strict=True)), self.dsp)
            return DomainRenamer(self.pools)(pool)
        made: SharedRam | SharedEngine
        if unit.kind == "ram":
            made = shared(SharedRam, tuple(user.ram for user in unit.users))
            m.d.comb += made.running.eq(Cat(core.running for core in cores))
        else:
            transfers = [(c.network, p) for c, p in zip(cores, unit.processes, strict=True)]
            dmas = tuple(plan_dma(*transfer) for transfer in transfers)
            opening = tuple(opening_lines(*transfer) for transfer in transfers)
            made = shared(SharedEngine, dmas, opening, ports_of(*transfers[0]), self.bus)
            self.clients += map(parts.Client, made.served_by, made.buses)
            self.read_errors += zip(made.read_errors, made.served_by, strict=True)
        for port, user in zip(ports, made.users, strict=True):
            wiring.connect(m, port, user)
        return DomainRenamer(self.domain)(made)

    def _run(self, control: Control, dispatcher: Dispatcher, masters: list[Master]) -> None:
        faults = {
            Status.SIZE_ZERO: control.size_zero,
            Status.SIZE_PAST_LIMIT: control.too_large,
            Status.READ_ERROR: control.read_error,
            Status.WRITE_ERROR: control.write_error,
            Status.INDEX_OUT_OF_RANGE: control.bad_index,
            Status.BAD_COMMAND: control.bad_command,
        }
        (count,) = LIST_REGISTERS.of_kind("count")
        self.m.d.comb += [
            dispatcher.address.eq(control.arguments.addresses[LIST]),
            dispatcher.count.eq(control.values[count]),
            dispatcher.write_error.eq(Cat(master.write_error for master in masters).any()),
            dispatcher.reading.eq(Cat(master.reading for master in masters).any()),
            control.progress.eq(dispatcher.completed),
            control.finished.eq(dispatcher.ended),
            *(fault.eq(dispatcher.status == code) for code, fault in faults.items()),
        ]

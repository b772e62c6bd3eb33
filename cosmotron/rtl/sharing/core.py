"""One kernel of an accelerator: its cells, without the units that it shares."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from amaranth import Cat, Const, DomainRenamer, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.ir.network import Borrower, Place, Process
from cosmotron.ops.operation import Load, Store
from cosmotron.plan.classes import Floorplan
from cosmotron.plan.command_list import READ_AHEAD, argument_alignments, read_ahead_bits
from cosmotron.plan.dma import plan_dma
from cosmotron.plan.registers import Register, Status, arrays_of, register_map
from cosmotron.rtl.array.cell import Cell
from cosmotron.rtl.array.fabric import Fabric, Setting, place_fabric
from cosmotron.rtl.array.loans import loan_name, loan_signature
from cosmotron.rtl.dma.bus import read_port
from cosmotron.rtl.sharing.engine import tenancy_signature
from cosmotron.rtl.shell import parts
from cosmotron.rtl.shell.control import SETTLE_CYCLES, Arguments, register_signal
from cosmotron.rtl.shell.launcher import Launcher
from cosmotron.rtl.shell.tile_counts import TileCounts
from cosmotron.rtl.verilog.datasheet import Datasheet, counted

STATUS_BITS = max(Status).bit_length()

_CHECK_CYCLES = 3
"""From an offer until its sizes are compared, and their tiles counted where that is a shift."""


def offer_signature() -> wiring.Signature:
    """The dispatcher's side of a kernel.

    While the next command is `offered`, the kernel checks it, and either gives a `refusal` or
    starts its loaders. They read ahead, or else once they `may_read`. It `launches` once it
    `may_launch`, and is then `busy`. Meanwhile `fault` has the status of whatever has gone wrong.
    """
    answers = dict.fromkeys(("launches", "busy"), In(1))
    answers |= dict.fromkeys(("refusal", "fault"), In(STATUS_BITS))
    return wiring.Signature(dict.fromkeys(("offered", "may_read", "may_launch"), Out(1)) | answers)


class _Loader(NamedTuple):
    """A cell that only reads. It has its own reset and arguments, so that it can run ahead."""

    running: Signal
    ahead: Signal
    arguments: Arguments
    domain: str


class KernelCore(wiring.Component):
    """Runs the commands of one kernel. `record` is the next command, steady while it is offered.

    `running` is high while its cells work. A kernel with rounds reads its tables through `tables`.
    """

    def __init__(self, plan: Floorplan) -> None:
        self.plan, self.network = plan, plan.network
        network = self.network
        parts.check_has_hardware(network.system)
        self.registers, channels = register_map(network), len(network.channels)
        members = {
            "offer": In(offer_signature()),
            "record": In(8 * self.registers.status.offset),
            "running": Out(1),
            "blocked": Out(channels),
            "starved": Out(channels),
            "progress": Out(1),
        }
        if network.system.rounds:
            members |= {"tables": Out(read_port(network.system.mapping.bus)), "table_error": In(1)}
        items = {Borrower("ram", channel.name): channel for channel in network.channels}
        processes = {process.name: process for process in network.processes}
        for borrower in sorted(network.borrowers):
            item = items.get(borrower) or processes[borrower.name]
            signature = loan_signature(network, borrower, item)
            if borrower.unit == "engine":
                signature = tenancy_signature(plan_dma(network, processes[borrower.name]))
            members |= {loan_name(borrower, at): Out(signature) for at in network.places(item)}
        super().__init__(members)

    @property
    def datasheet(self) -> Datasheet:
        system = self.network.system
        lines = [
            f"The kernel {system.name}, on {counted(self.network.pes, 'PE')}. Its multipliers, its "
            "DMA engines and some of its lanes and RAMs are outside. It computes",
            *(f"  {equation.text}" for equation in system.equations),
        ]
        return Datasheet(f"kernel_{system.name}", "", lines)

    def elaborate(self, platform: object) -> Module:
        return _CoreBuilder(self).m


def loan_port(core: KernelCore, borrower: Borrower, place: Place = ()) -> wiring.PureInterface:
    return getattr(core, loan_name(borrower, place))


class _CoreBuilder:
    def __init__(self, core: KernelCore) -> None:
        self.core, self.offer, self.system = core, core.offer, core.network.system
        self.m = m = Module()
        self.accepted, self.busy = Signal(), Signal()
        self.offered = self._check_offer()
        given = self._held("command", ~self.busy)
        launcher = Launcher(core.network, given) if self.system.rounds else None
        self.arguments = launcher.arguments if launcher else given
        m.d.comb += core.running.eq(launcher.running if launcher else self.busy)
        usual = Setting(parts.held_in_reset(m, "run", ~core.running), self.arguments.symbols)

        # What a round reads is known only as it starts.
        early = [each for each in core.plan.cells.values() if each.is_loader and not launcher]
        self.loaders = {each: self._loader(each.processes[0].name) for each in early}
        own = {c: Setting(each.domain, each.arguments.symbols) for c, each in self.loaders.items()}
        fabric = place_fabric(m, core.plan, usual, own.get)
        m.d.comb += [getattr(core, name).eq(value) for name, value in fabric.probes.items()]
        for (borrower, place), port in fabric.loans.items():
            if borrower in core.network.borrowers:
                outer = loan_port(core, borrower, place)
                inner = outer.tiles if borrower.unit == "engine" else outer
                wiring.connect(m, port, wiring.flipped(inner))

        self.tenancies: list[wiring.PureInterface] = []
        engines_ready = [self._rent(cell, p) for cell in fabric.cells for p in _transfers(cell)]
        finished = self._finished(fabric)
        failed = Cat(tenancy.failed for tenancy in self.tenancies).any()
        faults = {Status.READ_ERROR: failed}
        if launcher:
            faults = self._run_rounds(launcher, finished, failed)
            finished = launcher.ended
        self._sequence(Cat(engines_ready).all(), finished)
        _encode(m, self.offer.fault, {code: fault & self.busy for code, fault in faults.items()})

    def _check_offer(self) -> Arguments:
        """Drives `refusal` and `accepted`. Gives the arguments of the command on offer."""
        m, registers, offer = self.m, self.core.registers, self.offer
        values = {
            register: register_signal(register) for register in registers if register.writable
        }
        m.d.comb += [value.eq(self._field(register)) for register, value in values.items()]
        sizes = {name: values[register] for name, register in registers.sizes.items()}
        alignments = argument_alignments(self.system, registers).items()
        conditions = {
            Status.SIZE_ZERO: Cat(size == 0 for size in sizes.values()),
            Status.SIZE_PAST_LIMIT: Cat(values[r] > r.limit for r in registers.sizes.values()),
            Status.BAD_COMMAND: Cat(values[r][: n.bit_length() - 1] for r, n in alignments),
        }
        found = {
            code: Signal(len(bits), name=code.name.lower()) for code, bits in conditions.items()
        }
        m.d.sync += [found[code].eq(bits) for code, bits in conditions.items()]

        counts = TileCounts(registers.sizes)
        timer = Signal(range(counts.steps + _CHECK_CYCLES + 1))
        checked = timer == counts.steps + _CHECK_CYCLES
        with m.If(~offer.offered):
            m.d.sync += timer.eq(0)
        with m.Elif(~checked):
            m.d.sync += timer.eq(timer + 1)
        counts.build(m, sizes, load=timer == 0, step=timer <= counts.steps)
        decided = offer.offered & checked
        _encode(m, offer.refusal, {code: decided & bits.any() for code, bits in found.items()})
        m.d.sync += self.accepted.eq(decided & ~Cat(found.values()).any() & ~offer.launches)
        return Arguments.of(registers, values, counts)

    def _field(self, register: Register) -> Value:
        return self.core.record[8 * register.offset : 8 * register.offset + register.bits]

    def _held(self, owner: str, follows: Value) -> Arguments:
        """Registers that take the offered arguments while `follows` holds."""

        def held(value: Signal) -> Signal:
            register = Signal(value.shape(), name=f"{owner}_{value.name}", reset_less=True)
            with self.m.If(follows):
                self.m.d.sync += register.eq(value)
            return register

        symbols, addresses, strides, _ = self.offered
        return Arguments(
            {name: held(value) for name, value in symbols.items()},
            {name: held(value) for name, value in addresses.items()},
            {name: list(map(held, values)) for name, values in strides.items()},
            {},
        )

    def _loader(self, name: str) -> _Loader:
        running, ahead = Signal(name=f"{name}_running"), Signal(name=f"{name}_ahead")
        domain = parts.held_in_reset(self.m, f"run_{name}", ~running)
        return _Loader(running, ahead, self._held(name, ~running), domain)

    def _rent(self, cell: Cell, process: Process) -> Value:
        """Drives a transfer's side of its engine. Gives whether it is ready for a launch."""
        assert isinstance(process.operation, Load | Store)
        m, offer, tensor = self.m, self.offer, process.operation.tensor
        tenancy = loan_port(self.core, Borrower("engine", process.name))
        self.tenancies.append(tenancy)
        loader = self.loaders.get(cell.cell_class)
        arguments = loader.arguments if loader else self.arguments
        parts.locate(m, tenancy, parts.location_of(self.system, tensor, arguments))
        if not loader:
            m.d.comb += tenancy.claims.eq(self.busy), tenancy.running.eq(self.core.running)
            return tenancy.free

        running, ahead, *_ = loader
        m.d.comb += tenancy.claims.eq(running), tenancy.running.eq(running), tenancy.ahead.eq(ahead)
        bits = read_ahead_bits(self.core.registers)
        allowed = Cat(
            self.core.record[8 * READ_AHEAD + bits[array]] if array in bits else Const(0)
            for array in arrays_of(self.system.tensors[tensor])
        ).all()
        m.d.comb += tenancy.waits.eq(ahead & ~allowed & ~offer.may_read)
        with m.If(~running & self.accepted & tenancy.free):
            m.d.sync += running.eq(1), ahead.eq(1)
        with m.If(offer.launches):
            m.d.sync += ahead.eq(0)
        with m.If(running & ~ahead & cell.idle):
            m.d.sync += running.eq(0)
        return ahead

    def _finished(self, fabric: Fabric) -> Value:
        others = (cell for cell in fabric.cells if cell.cell_class not in self.loaders)
        stopped = (~loader.running | loader.ahead for loader in self.loaders.values())
        finished = Signal()
        self.m.d.run += finished.eq(Cat(*(m.idle for m in (*others, *fabric.rows)), *stopped).all())
        return finished

    def _run_rounds(
        self, launcher: Launcher, finished: Value, failed: Value
    ) -> dict[Status, Value]:
        m, core = self.m, self.core
        m.submodules.launcher = DomainRenamer(parts.held_in_reset(m, "rounds", ~self.busy))(
            launcher
        )
        wiring.connect(m, launcher.port, wiring.flipped(core.tables))
        unread = core.table_error & core.tables.line_valid
        m.d.comb += [
            launcher.finished.eq(finished),
            launcher.bad_page.eq(Cat(tenancy.bad_page for tenancy in self.tenancies).any()),
            launcher.read_error.eq(unread),
        ]
        with m.If(launcher.blank):
            stores = (each.tiles.i for each in self.tenancies if hasattr(each.tiles, "i"))
            m.d.comb += [tiles.payload.data.eq(0) for tiles in stores]
        return {
            Status.SIZE_PAST_LIMIT: launcher.too_large,
            Status.READ_ERROR: failed | unread,
            Status.INDEX_OUT_OF_RANGE: launcher.bad_index,
        }

    def _sequence(self, engines_ready: Value, finished: Value) -> None:
        m, offer = self.m, self.offer
        may_launch = self.accepted & offer.may_launch & engines_ready & ~self.busy
        m.d.sync += offer.launches.eq(may_launch & ~offer.launches)
        m.d.comb += offer.busy.eq(self.busy)
        settled = Signal(SETTLE_CYCLES)
        m.d.sync += settled.eq(Cat(1, settled) & self.busy.replicate(SETTLE_CYCLES))
        with m.If(offer.launches):
            m.d.sync += self.busy.eq(1)
        with m.Elif(finished & settled[-1]):
            m.d.sync += self.busy.eq(0)


def _transfers(cell: Cell) -> list[Process]:
    return [p for p in cell.cell_class.processes if isinstance(p.operation, Load | Store)]


def _encode(m: Module, status: Signal, conditions: Mapping[Status, Value]) -> None:
    """Registers the lowest code whose condition holds."""
    m.d.sync += status.eq(Status.OK)
    for code in sorted(conditions, reverse=True):
        with m.If(conditions[code]):
            m.d.sync += status.eq(code)

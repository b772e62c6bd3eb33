"""Reads the command list, one command ahead, and hands each command to its kernel."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from cosmotron.plan.command_list import KERNEL, LIST_ALIGNMENT
from cosmotron.plan.geometry import ADDRESS_BITS
from cosmotron.plan.registers import Status
from cosmotron.rtl.dma.bus import read_port
from cosmotron.rtl.dma.pipeline import fires, named
from cosmotron.rtl.indexing import counter
from cosmotron.rtl.sharing.core import STATUS_BITS, offer_signature
from cosmotron.rtl.verilog.datasheet import Datasheet, counted

_QUIET_CYCLES = 8
"""For so long after `halts` rises, a loader may still ask for lines."""


class Dispatcher(wiring.Component):
    """Runs the `count` commands at `address`, from when it leaves reset.

    `completed` counts those that ended well, and `retires` pulses for each. A fault ends the list
    once its command has ended, and a refused command as soon as those before it have. `halts` then
    stops the loaders that run ahead, and `ended` follows when memory has answered them.
    """

    def __init__(self, kernels: int, record_bytes: int, bus: int) -> None:
        self.record_bytes, self.bus = record_bytes, bus
        super().__init__(
            {
                "address": In(ADDRESS_BITS),
                "count": In(32),
                "port": Out(read_port(bus)),
                **dict.fromkeys(("read_error", "write_error", "reading"), In(1)),
                "record": Out(8 * record_bytes),
                "offers": Out(offer_signature()).array(kernels),
                "completed": Out(32),
                "status": Out(STATUS_BITS),
                **dict.fromkeys(("retires", "halts", "ended"), Out(1)),
            }
        )

    @property
    def datasheet(self) -> Datasheet:
        lines = [
            f"Reads commands of {self.record_bytes} bytes for "
            f"{counted(len(self.offers), 'kernel')}. It offers each to its kernel while the one "
            "before runs, and lets it launch when that has ended.",
        ]
        return Datasheet("dispatcher", "", lines)

    def elaborate(self, platform: object) -> Module:
        m, offers = Module(), self.offers
        launches = named(m, "launches", Cat(offer.launches for offer in offers).any())
        refusal, is_empty = self._fetch(m, launches)

        # `busy` stays for a cycle more than the kernel's, which lets its last fault arrive.
        busy, was_busy, fault = Signal(), Signal(), Signal(STATUS_BITS)
        running = named(m, "running", Cat(offer.busy for offer in offers).any())
        m.d.sync += busy.eq(launches | running), was_busy.eq(busy)
        m.d.comb += [offer.may_read.eq(~running) for offer in offers]
        reported = named(m, "reported", reduce(or_, (offer.fault for offer in offers)))
        with m.If((reported != 0) & ((fault == 0) | (reported < fault))):
            m.d.sync += fault.eq(reported)
        with m.Elif(self.write_error & ((fault == 0) | (fault > Status.WRITE_ERROR))):
            m.d.sync += fault.eq(Status.WRITE_ERROR)
        m.d.comb += self.retires.eq(was_busy & ~busy & (fault == 0))
        m.d.sync += self.completed.eq(self.completed + self.retires)
        m.d.comb += [offer.may_launch.eq(~busy & (fault == 0)) for offer in offers]

        with m.If(~busy & ~was_busy & ~self.halts & ((fault != 0) | (refusal != 0) | is_empty)):
            m.d.sync += self.halts.eq(1), self.status.eq(refusal)
            with m.If(fault != 0):
                m.d.sync += self.status.eq(fault)
        quiet = Signal(_QUIET_CYCLES)
        m.d.sync += quiet.eq(Cat(self.halts, quiet))
        m.d.sync += self.ended.eq(quiet[-1] & ~self.reading)
        return m

    def _fetch(self, m: Module, launches: Signal) -> tuple[Signal, Signal]:
        """Offers each command. Gives why the next cannot run, and whether there is none."""
        request, lines = self.port.request, 8 * self.record_bytes // self.bus
        byte_bits = exact_log2(self.bus // 8)
        line, left = Signal(ADDRESS_BITS - byte_bits), Signal(32)
        refusal, is_empty, asking = Signal(STATUS_BITS), Signal(), Signal()
        _, last_request = counter(m, "asked", lines, fires(request))
        _, last_line = counter(m, "arrived", lines, self.port.line_valid)
        m.d.comb += request.valid.eq(asking & ~self.halts), request.p.address.eq(line << byte_bits)
        with m.If(fires(request)):
            m.d.sync += line.eq(line + 1), asking.eq(~last_request)
        record = Signal(len(self.record), reset_less=True)
        m.d.comb += self.record.eq(record)
        with m.If(self.port.line_valid):
            m.d.sync += record.eq(Cat(record, self.port.line)[self.bus :])
            with m.If(self.read_error):
                m.d.sync += refusal.eq(Status.READ_ERROR)

        kernel = self.record[8 * KERNEL : 8 * KERNEL + 32]
        with m.FSM():
            with m.State("starting"):
                m.d.sync += line.eq(self.address[byte_bits:]), left.eq(self.count)
                m.next = "asking"
                with m.If(self.address[: exact_log2(LIST_ALIGNMENT)].any()):
                    m.d.sync += refusal.eq(Status.BAD_COMMAND)
                    m.next = "stopped"
            with m.State("asking"):
                m.d.sync += is_empty.eq(left == 0), asking.eq(left != 0), left.eq(left - 1)
                m.next = "receiving"
            with m.State("receiving"), m.If(self.port.line_valid & last_line):
                m.next = "decoding"
            with m.State("decoding"):
                m.next = "stopped"
                with m.If((refusal == 0) & (kernel >= len(self.offers))):
                    m.d.sync += refusal.eq(Status.BAD_COMMAND)
                with m.Elif(refusal == 0):
                    m.d.sync += [each.offered.eq(kernel == n) for n, each in enumerate(self.offers)]
                    m.next = "offering"
            with m.State("offering"):
                m.d.sync += refusal.eq(reduce(or_, (offer.refusal for offer in self.offers)))
                with m.If(launches):
                    m.d.sync += [offer.offered.eq(0) for offer in self.offers]
                    m.next = "asking"
            with m.State("stopped"):
                pass
        return refusal, is_empty

"""The AXI4-Lite registers through which a host sets up, starts and watches a run."""

from collections.abc import Mapping
from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.plan import registers
from cosmotron.plan.registers import Register, RegisterMap, Status
from cosmotron.rtl.dma.bus import axi_channel
from cosmotron.rtl.shell.tile_counts import TileCounts
from cosmotron.rtl.verilog.library import identifier

SETTLE_CYCLES = 4
"""For this long after `running` rises, `finished` is ignored."""

START, AUTO_RESTART = 0, 7
"""The bits of the control register that a host writes."""

_BANK_BITS = 5
"""Of the address: a bank has eight words."""


def axi_lite_slave(address_bits: int) -> wiring.Signature:
    return wiring.Signature(
        axi_channel("aw", In, {"addr": address_bits})
        | axi_channel("w", In, {"data": 32, "strb": 4})
        | axi_channel("b", Out, {"resp": 2})
        | axi_channel("ar", In, {"addr": address_bits})
        | axi_channel("r", Out, {"data": 32, "resp": 2})
    )


class Arguments(NamedTuple):
    """What a kernel's cells and engines are given."""

    symbols: dict[str, Signal]
    addresses: dict[str, Signal]
    strides: dict[str, list[Signal]]
    extents: dict[str, Signal]
    """The sizes of a round, which may be zero where `symbols` has 1."""

    @staticmethod
    def of(
        registers: RegisterMap, values: Mapping[Register, Signal], counts: TileCounts
    ) -> "Arguments":
        return Arguments(
            symbols={name: values[r] for name, r in registers.params.items()} | counts.symbols,
            addresses={name: values[r] for name, r in registers.addresses.items()},
            strides={name: [values[r] for r in each] for name, each in registers.strides.items()},
            extents={},
        )


class Control(wiring.Component):
    """Holds a design's registers and runs it with the `ap_ctrl_hs` protocol of Vitis.

    `running` rises 2 cycles after the write that starts a run, or up to 28 where a tile is not a
    power of two. A register access takes 3 cycles at most.

    `arguments` and `values` are plain signals, steady while `running` is high. A design with a
    command list drives `progress`, and the faults that only such a design has.
    """

    def __init__(self, register_map: RegisterMap) -> None:
        self.register_map = register_map
        super().__init__(
            {
                "axi": Out(axi_lite_slave(register_map.address_bits)),
                "running": Out(1),
                "finished": In(1),
                "read_error": In(1),
                "write_error": In(1),
                "too_large": In(1),
                "bad_index": In(1),
                "size_zero": In(1),
                "bad_command": In(1),
                "progress": In(32),
                "interrupt": Out(1),
            }
        )
        self.values = {register: register_signal(register) for register in register_map}
        self._counts = TileCounts(register_map.sizes)
        self.arguments = Arguments.of(register_map, self.values, self._counts)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        start = Signal()
        ending = Signal()
        self._sequence(m, start, ending)
        self._accept_writes(m)
        words = self._handshake(m, start, ending) | self._interrupts(m, ending)
        for register, value in self.values.items():
            for number, offset in enumerate(register.offsets):
                words[offset] = word = value[32 * number : 32 * (number + 1)]
                for byte in range(4 if register.writable else 0):
                    with m.If(self._writes(offset, byte) & ~start):
                        bits = slice(8 * byte, 8 * (byte + 1))
                        m.d.sync += word[bits].eq(self.axi.wdata[bits])
        self._answer_reads(m, words)
        return m

    def _writes(self, offset: int, byte: int = 0) -> Value:
        axi = self.axi
        return axi.awready & (axi.awaddr[2:] == offset // 4) & axi.wstrb[byte]

    def _accept_writes(self, m: Module) -> None:
        """Takes address and data together, in the cycle after both are valid."""
        axi = self.axi
        m.d.sync += axi.awready.eq(axi.awvalid & axi.wvalid & ~axi.awready & ~axi.bvalid)
        m.d.comb += axi.wready.eq(axi.awready)
        m.d.sync += axi.bvalid.eq(axi.awready | axi.bvalid & ~axi.bready)

    def _answer_reads(self, m: Module, words: dict[int, Value]) -> None:
        """Picks a word of each bank, then a bank: in one cycle, that would set the clock rate."""
        axi, picking = self.axi, Signal()
        m.d.comb += axi.arready.eq(~axi.rvalid & ~picking)
        m.d.sync += picking.eq(axi.arvalid & axi.arready)
        m.d.sync += axi.rvalid.eq(picking | axi.rvalid & ~axi.rready)
        banks: dict[int, dict[int, Value]] = {}
        for offset, word in words.items():
            banks.setdefault(offset >> _BANK_BITS, {})[offset % (1 << _BANK_BITS) // 4] = word
        picked = {number: Signal(32, name=f"bank{number}", reset_less=True) for number in banks}
        for number, bank in banks.items():
            _pick(m, picked[number], axi.araddr[2:_BANK_BITS], bank)
        wanted = Signal(len(axi.araddr[_BANK_BITS:]), reset_less=True)
        m.d.sync += wanted.eq(axi.araddr[_BANK_BITS:])
        with m.If(picking):
            _pick(m, axi.rdata, wanted, picked)

    def _handshake(self, m: Module, start: Signal, ending: Value) -> dict[int, Value]:
        """The control register. `start` stays set until the run ends; reading clears `done`."""
        axi = self.axi
        done = Signal()
        auto_restart = Signal()
        with m.If(axi.arvalid & axi.arready & (axi.araddr[2:] == registers.CONTROL // 4)):
            m.d.sync += done.eq(0)
        with m.If(self._writes(registers.CONTROL)):
            m.d.sync += auto_restart.eq(axi.wdata[AUTO_RESTART])
            with m.If(axi.wdata[START] & ~start):
                m.d.sync += [start.eq(1), done.eq(0)]
        with m.If(ending):
            m.d.sync += [start.eq(auto_restart), done.eq(1)]
        idle, ready = ~start, done
        word = Cat(start, done, idle, ready, Const(0, 3), auto_restart, Const(0, 1), self.interrupt)
        return {registers.CONTROL: word}

    def _interrupts(self, m: Module, ending: Value) -> dict[int, Value]:
        """Bit 0 is for `done` and bit 1 for `ready`. Writing 1 toggles a status bit."""
        data = self.axi.wdata
        global_enable = Signal()
        enabled = Signal(2)
        pending = Signal(2)
        with m.If(self._writes(registers.GLOBAL_INTERRUPT_ENABLE)):
            m.d.sync += global_enable.eq(data[0])
        with m.If(self._writes(registers.INTERRUPT_ENABLE)):
            m.d.sync += enabled.eq(data[:2])
        toggled = Mux(self._writes(registers.INTERRUPT_STATUS), data[:2], 0)
        m.d.sync += pending.eq(pending ^ toggled | Mux(ending, enabled, 0))
        m.d.sync += self.interrupt.eq(global_enable & pending.any())
        return {
            registers.GLOBAL_INTERRUPT_ENABLE: global_enable,
            registers.INTERRUPT_ENABLE: enabled,
            registers.INTERRUPT_STATUS: pending,
        }

    def _sequence(self, m: Module, start: Value, ending: Signal) -> None:
        """Checks the sizes, counts their tiles, runs the core and records the outcome."""
        status = self.values[self.register_map.status][: max(Status).bit_length()]
        cycles = self.values[self.register_map.cycles]
        sizes = {name: self.values[r] for name, r in self.register_map.sizes.items()}
        zero = Signal(len(sizes))
        past = Signal(len(sizes))
        m.d.sync += zero.eq(Cat(size == 0 for size in sizes.values()))
        m.d.sync += past.eq(Cat(size > self._counts.limits[n] for n, size in sizes.items()))
        waiting = Signal()
        dividing = Signal()
        steps = self._counts.steps
        self._counts.build(m, sizes, load=waiting, step=dividing)
        timer = Signal(range(max(steps, SETTLE_CYCLES) + 1))
        with m.If(timer != 0):
            m.d.sync += timer.eq(timer - 1)
        with m.If(start):
            m.d.sync += cycles.eq(cycles + 1)

        for register in self.register_map.of_kind("progress"):
            with m.If(self.running):
                m.d.sync += self.values[register].eq(self.progress)

        faults = {
            Status.SIZE_ZERO: self.size_zero,
            Status.SIZE_PAST_LIMIT: self.too_large,
            Status.READ_ERROR: self.read_error,
            Status.WRITE_ERROR: self.write_error,
            Status.INDEX_OUT_OF_RANGE: self.bad_index,
            Status.BAD_COMMAND: self.bad_command,
        }
        with m.FSM():
            with m.State("waiting"):
                m.d.comb += waiting.eq(1)
                with m.If(start):
                    m.d.sync += [cycles.eq(1), timer.eq(steps), status.eq(Status.OK)]
                    with m.If(zero.any()):
                        m.d.sync += status.eq(Status.SIZE_ZERO)
                    with m.Elif(past.any()):
                        m.d.sync += status.eq(Status.SIZE_PAST_LIMIT)
                    m.next = "preparing"
            with m.State("preparing"):
                m.d.comb += dividing.eq(timer != 0)
                with m.If(status != Status.OK):
                    m.d.comb += ending.eq(1)
                    m.next = "waiting"
                with m.Elif(timer == 0):
                    m.d.sync += [self.running.eq(1), timer.eq(SETTLE_CYCLES)]
                    m.next = "running"
            with m.State("running"):
                for code, fault in reversed(faults.items()):
                    with m.If(fault & ((status == Status.OK) | (status > code))):
                        m.d.sync += status.eq(code)
                with m.If(self.finished & (timer == 0)):
                    m.d.comb += ending.eq(1)
                    m.d.sync += self.running.eq(0)
                    m.next = "waiting"


def _pick(m: Module, target: Signal, index: Value, choices: Mapping[int, Value]) -> None:
    with m.Switch(index):
        for number, value in choices.items():
            with m.Case(number):
                m.d.sync += target.eq(value)
        with m.Default():
            m.d.sync += target.eq(0)


def register_signal(register: Register) -> Signal:
    axis = "" if register.axis is None else register.axis
    shape = signed(register.bits) if register.kind == "integer" else register.bits
    return Signal(shape, name=f"{register.kind}{axis}_{identifier(register.name)}")

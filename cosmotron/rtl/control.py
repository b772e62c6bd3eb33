"""The AXI4-Lite registers through which a host sets up, starts and watches a run."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from cosmotron import registers
from cosmotron.lang.system import tile_count
from cosmotron.ops.stream import power_of_two
from cosmotron.registers import Register, RegisterMap, Status
from cosmotron.rtl.dma.bus import axi_channel
from cosmotron.rtl.library import identifier

SETTLE_CYCLES = 4
"""For this long after `running` rises, `finished` is ignored."""

START, AUTO_RESTART = 0, 7
"""The bits of the control register that a host writes."""


def axi_lite_slave(address_bits: int) -> wiring.Signature:
    return wiring.Signature(
        axi_channel("aw", In, {"addr": address_bits})
        | axi_channel("w", In, {"data": 32, "strb": 4})
        | axi_channel("b", Out, {"resp": 2})
        | axi_channel("ar", In, {"addr": address_bits})
        | axi_channel("r", Out, {"data": 32, "resp": 2})
    )


class Control(wiring.Component):
    """Holds a design's registers and runs it with the `ap_ctrl_hs` protocol of Vitis.

    `running` rises 2 cycles after the write that starts a run, or up to 28 where a tile is not a
    power of two. A register access takes 3 cycles at most.

    `symbols`, `addresses` and `strides` are plain signals, steady while `running` is high.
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
                "interrupt": Out(1),
            }
        )
        self._values = {register: _storage(register) for register in register_map}
        self.addresses = {name: self._values[r] for name, r in register_map.addresses.items()}
        self.strides = {
            name: [self._values[register] for register in strides]
            for name, strides in register_map.strides.items()
        }
        self.symbols = {name: self._values[r] for name, r in register_map.params.items()}
        for name, register in register_map.sizes.items():
            limit, tile = _bounds(register)
            self.symbols[name] = Signal(range(limit + 1), name=f"elements_{name}")
            tiles = Signal(range(-(-limit // tile) + 1), name=f"tiles_{name}")
            self.symbols[tile_count(name)] = tiles

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        start, ending = Signal(), Signal()
        self._sequence(m, start, ending)
        self._accept_writes(m)
        words = self._handshake(m, start, ending) | self._interrupts(m, ending)
        for register, value in self._values.items():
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
        axi = self.axi
        m.d.comb += axi.arready.eq(~axi.rvalid)
        m.d.sync += axi.rvalid.eq(Mux(axi.rvalid, ~axi.rready, axi.arvalid))
        with m.If(axi.arvalid & axi.arready), m.Switch(axi.araddr[2:]):
            for offset, word in words.items():
                with m.Case(offset // 4):
                    m.d.sync += axi.rdata.eq(word)
            with m.Default():
                m.d.sync += axi.rdata.eq(0)

    def _handshake(self, m: Module, start: Signal, ending: Value) -> dict[int, Value]:
        """The control register. `start` stays set until the run ends; reading clears `done`."""
        axi = self.axi
        done, auto_restart = Signal(), Signal()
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
        global_enable, enabled, pending = Signal(), Signal(2), Signal(2)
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
        status = self._values[self.register_map.status]
        cycles = self._values[self.register_map.cycles]
        sizes = [(self._values[r], _bounds(r)[0]) for r in self.register_map.sizes.values()]
        waiting, dividing = Signal(), Signal()
        steps = self._count_tiles(m, load=waiting, step=dividing)
        timer = Signal(range(max(steps, SETTLE_CYCLES) + 1))
        with m.If(timer != 0):
            m.d.sync += timer.eq(timer - 1)
        with m.If(start):
            m.d.sync += cycles.eq(cycles + 1)

        with m.FSM():
            with m.State("waiting"):
                m.d.comb += waiting.eq(1)
                with m.If(start):
                    m.d.sync += [cycles.eq(1), timer.eq(steps), status.eq(Status.OK)]
                    with m.If(Cat(size == 0 for size, _ in sizes).any()):
                        m.d.sync += status.eq(Status.SIZE_ZERO)
                    with m.Elif(Cat(size > limit for size, limit in sizes).any()):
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
                with m.If(self.read_error):
                    m.d.sync += status.eq(Status.READ_ERROR)
                with m.Elif(self.write_error & (status == Status.OK)):
                    m.d.sync += status.eq(Status.WRITE_ERROR)
                with m.If(self.finished & (timer == 0)):
                    m.d.comb += ending.eq(1)
                    m.d.sync += self.running.eq(0)
                    m.next = "waiting"

    def _count_tiles(self, m: Module, load: Value, step: Value) -> int:
        """Drives each size's symbols. Gives the steps that the division after `load` takes."""
        sizes = self.register_map.sizes
        awkward = [
            (n, tile) for n, tile in map(_bounds, sizes.values()) if tile != power_of_two(tile)
        ]
        steps = max(((limit + tile - 1).bit_length() for limit, tile in awkward), default=0)
        for name, register in sizes.items():
            size, tiles = self.symbols[name], self.symbols[tile_count(name)]
            _, tile = _bounds(register)
            m.d.comb += size.eq(self._values[register])
            if tile == power_of_two(tile):
                m.d.sync += tiles.eq((size + (tile - 1)) >> exact_log2(tile))
                continue
            # Long division: the dividend leaves `digits` at the top as the quotient enters below.
            digits = Signal(steps, name=f"digits_{name}")
            remainder = Signal(range(tile), name=f"remainder_{name}")
            partial = Cat(digits[-1], remainder)
            with m.If(load):
                m.d.sync += [digits.eq(size + (tile - 1)), remainder.eq(0)]
            with m.Elif(step):
                m.d.sync += digits.eq(Cat(partial >= tile, digits))
                m.d.sync += remainder.eq(Mux(partial >= tile, partial - tile, partial))
            m.d.comb += tiles.eq(digits)
        return steps


def _storage(register: Register) -> Signal:
    axis = "" if register.axis is None else register.axis
    shape = signed(register.bits) if register.kind == "integer" else register.bits
    return Signal(shape, name=f"{register.kind}{axis}_{identifier(register.name)}")


def _bounds(size: Register) -> tuple[int, int]:
    """A size's limit and tile."""
    assert size.limit is not None and size.tile is not None
    return size.limit, size.tile

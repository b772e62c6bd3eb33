"""What holds and reshapes beats between the tile units."""

from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from cosmotron.ops.cost import fifo_latency
from cosmotron.ops.operation import TileType
from cosmotron.ops.stream import Stream
from cosmotron.rtl.beats import beat_layout, beat_stream, describe_beats, tile_shape
from cosmotron.rtl.indexing import counter, flat_index, select
from cosmotron.rtl.verilog.datasheet import Datasheet, counted


def ram(width: int, words: int) -> Memory:
    """For words that are never read while they are written, which spares synthesis a bypass."""
    return Memory(shape=width, depth=words, init=[], attrs={"no_rw_check": 1})


def ram_signature(width: int, words: int) -> wiring.Signature:
    """The wires from a FIFO or a buffer to a RAM outside it, which is read on the clock."""
    place = {"en": Out(1), "addr": Out(range(words))}
    write, read = place | {"data": Out(width)}, place | {"data": In(width)}
    return wiring.Signature(
        {"write": Out(wiring.Signature(write)), "read": Out(wiring.Signature(read))}
    )


def _deliver(
    m: Module, reads: Value, word: Value, o: stream.Interface, *, registered: bool
) -> tuple[Value, Value]:
    """Passes on `word`, which a clocked read port gives after `reads`, perhaps through a register.

    Gives whether the port may read, and whether a word is on its way.
    """
    fetched, taken = Signal(name="fetched"), Signal(name="taken")
    m.d.sync += fetched.eq(reads | fetched & ~taken)
    if not registered:
        m.d.comb += taken.eq(o.ready), o.valid.eq(fetched), Value.cast(o.payload).eq(word)
        return o.ready | ~fetched, fetched
    held = Signal(len(word), reset_less=True)
    with m.If(taken):
        m.d.sync += held.eq(word), o.valid.eq(fetched)
    m.d.comb += taken.eq(o.ready | ~o.valid), Value.cast(o.payload).eq(held)
    # A flag of its own keeps the read off `taken`, which is slow since it enables a whole word.
    both_full = Signal()
    m.d.sync += both_full.eq(fetched & (reads | ~taken) | reads & ~taken)
    return o.ready | ~both_full, fetched | o.valid


class Fifo(wiring.Component):
    """Holds at least `depth` items in order; passes one a cycle from depth 2.

    Its memory is read without a clock at latency 1, and with one at 2, the default if it is deep.
    At 3 a register follows, which a block RAM needs for a fast clock.
    `i.ready` and `o.valid` come straight from registers. `empty` holds when no item is inside.
    If it `borrows` its memory, that is at the port `ram`.
    """

    def __init__(
        self, shape: ShapeLike, depth: int, latency: int | None = None, borrows: bool = False
    ) -> None:
        self.borrows = borrows
        self.width = Shape.cast(shape).width
        self.depth = depth
        self.latency = latency or fifo_latency(depth)
        # Once three items wait in memory, those ahead of them fill the output's two registers.
        self.words = max(depth - 2 * (self.latency > 2), min(depth, 3), 1)
        items = stream.Signature(shape)
        outside = {"ram": Out(ram_signature(self.width, depth))} if borrows else {}
        super().__init__({"i": In(items), "o": Out(items), "empty": Out(1), **outside})

    @property
    def datasheet(self) -> Datasheet:
        items = f"of {counted(self.width, 'bit')}" if self.width else "that carry no data"
        rate = "an item a cycle" if self.words > 1 else "an item every other cycle"
        lines = [
            f"A FIFO for {counted(self.depth, 'item')} {items}.",
            f"Latency {counted(self.latency, 'cycle')}; {rate}.",
            "i_ready and o_valid come straight from registers.",
        ]
        traits = [f"latency{self.latency}", "shared_ram" * self.borrows]
        return Datasheet("fifo", f"{self.width}x{self.depth}", lines, traits)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        push = Signal()
        pop = Signal()
        has_room = Signal(init=1)
        has_item = Signal()
        m.d.comb += self.i.ready.eq(has_room), push.eq(self.i.valid & has_room)
        if self.words <= 2:
            is_last, is_filling = has_room | (self.words == 1), has_item | (self.words == 1)
        else:
            level, level_changes = Signal(range(self.words + 1)), Signal()
            is_last, is_filling = level == 1, level == self.words - 1
            m.d.comb += level_changes.eq(push != pop)
            with m.If(level_changes):
                m.d.sync += level.eq(Mux(push, level + 1, level - 1))
        # Handshakes come late in the cycle, so these take them in one LUT and have no enable.
        m.d.sync += [
            has_item.eq(push | has_item & ~(pop & is_last)),
            has_room.eq(pop | has_room & ~(push & is_filling)),
        ]

        head = Signal(self.width, name="oldest_item")
        if self.latency == 1:
            m.d.comb += pop.eq(has_item & self.o.ready), self.o.valid.eq(has_item)
            m.d.comb += Value.cast(self.o.payload).eq(head), self.empty.eq(~has_item)
        else:
            may_read, in_transit = _deliver(m, pop, head, self.o, registered=self.latency > 2)
            m.d.comb += pop.eq(has_item & may_read), self.empty.eq(~has_item & ~in_transit)
        if self.width and self.words <= 2 and self.latency == 1:
            m.d.comb += head.eq(self._registers(m, has_item))
        elif self.width:
            m.d.comb += head.eq(self._memory(m, push, pop))
        return m

    def _registers(self, m: Module, has_item: Value) -> Value:
        oldest = Signal(self.width, reset_less=True)
        incoming = Value.cast(self.i.payload)
        if self.words == 2:
            spare = Signal(self.width, reset_less=True)
            with m.If(self.i.ready):
                m.d.sync += spare.eq(incoming)
            incoming = Mux(self.i.ready, incoming, spare)
        with m.If(~has_item | self.o.ready & (self.words == 2)):
            m.d.sync += oldest.eq(incoming)
        return oldest

    def _memory(self, m: Module, push: Value, pop: Value) -> Value:
        if self.borrows:
            write, read = self.ram.write, self.ram.read
        else:
            m.submodules.items = items = ram(self.width, self.words)
            write = items.write_port()
            read = items.read_port(domain="comb" if self.latency == 1 else "sync")
        m.d.comb += [
            write.addr.eq(counter(m, "tail", self.words, push)[0]),
            write.data.eq(self.i.payload),
            write.en.eq(push),
            read.addr.eq(counter(m, "head", self.words, pop)[0]),
        ]
        if self.latency > 1:
            m.d.comb += read.en.eq(pop)
        return read.data


class SlotBuffer(wiring.Component):
    """Slots of one tile each, read any number of times in any order; one beat a cycle each way.

    A tile on `i` waits until `write_slot`, which is steady during it, is free. A command on `read`
    waits until its slot is full, and is taken as the tile's last beat is fetched, which frees the
    slot if `release` is set. A tile's first beat is on `o` `latency` cycles after its last was on
    `i`: 2, or 3 with a register behind the memory. `empty` holds when nothing is inside.
    If it `borrows` its memory, that is at the port `ram`.

    An `entrance` is a FIFO of that many beats with their slots. It adds a cycle, and with it
    `i.ready` comes straight from a register. Only with `short_tiles` may a tile end early. If it
    `cuts_through`, a read follows a few beats behind the tile that is filling its slot.
    """

    def __init__(
        self,
        tiles: Stream,
        slots: int,
        latency: int = 2,
        entrance: int = 0,
        short_tiles: bool = False,
        borrows: bool = False,
        cuts_through: bool = False,
    ) -> None:
        assert not (short_tiles and cuts_through), "A short tile's length is known only at its end."
        self.short_tiles, self.borrows, self.cuts_through = short_tiles, borrows, cuts_through
        self.latency = latency
        self.entrance = entrance
        self.tiles = tiles
        self.slots = slots
        command = data.StructLayout({"slot": range(slots), "release": 1})
        outside = Out(ram_signature(beat_layout(tiles).size, slots * tiles.beats))
        super().__init__(
            {
                "i": In(beat_stream(tiles)),
                "write_slot": In(range(slots)),
                "read": In(stream.Signature(command)),
                "o": Out(beat_stream(tiles)),
                "empty": Out(1),
            }
            | ({"ram": outside} if borrows else {})
        )

    @property
    def datasheet(self) -> Datasheet:
        tiles, latency = self.tiles, self.latency + bool(self.entrance)
        lines = [
            f"{counted(self.slots, 'slot')} of one tile each, which are read any number of times.",
            f"The RAM has {self.slots * tiles.beats} words of {beat_layout(tiles).size} bits.",
            f"A tile starts on o {latency} cycles after it ended on i; a beat a cycle.",
            describe_beats("i and o", tiles),
        ]
        shape = f"{self.slots}_of_{tile_shape(tiles.tile)}"
        traits = [f"by{tiles.lanes}", f"latency{latency}", "queued" * bool(self.entrance)]
        traits += ["short_tiles" * self.short_tiles, "shared_ram" * self.borrows]
        traits += ["cut_through" * self.cuts_through]
        return Datasheet("slot_buffer", shape, lines, traits)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beats, command = self.tiles.beats, self.read.payload
        if self.borrows:
            write, read = self.ram.write, self.ram.read
        else:
            m.submodules.tiles = tiles = ram(beat_layout(self.tiles).size, self.slots * beats)
            write, read = tiles.write_port(), tiles.read_port()
        full = Signal(self.slots)
        given, write_slot, none_waits = self._entered(m)
        if self.short_tiles:
            last = data.View(beat_layout(self.tiles), write.data).last
            counters = self._measured(m, write.en, write_slot, last, read.en)
            (write_beat, write_ends), (read_beat, read_ends) = counters
        else:
            write_beat, write_ends = counter(m, "write_beat", beats, write.en)
            read_beat, read_ends = counter(m, "read_beat", beats, read.en)
        may_read, in_transit = _deliver(m, read.en, read.data, self.o, registered=self.latency > 2)
        has_beat = full.bit_select(command.slot, 1)
        if self.cuts_through:
            filling, trails = Signal(range(self.slots), reset_less=True), Signal()
            with m.If(write.en):
                m.d.sync += filling.eq(write_slot)
            is_wanted = self.read.valid & (command.slot == filling)
            m.d.sync += trails.eq(is_wanted & (write_beat > read_beat + 1))
            has_beat |= trails
        m.d.comb += [
            given.ready.eq(~full.bit_select(write_slot, 1)),
            write.en.eq(given.valid & given.ready),
            write.addr.eq(flat_index(write_slot, write_beat, beats)),
            write.data.eq(given.payload),
            read.en.eq(self.read.valid & has_beat & may_read),
            read.addr.eq(flat_index(command.slot, read_beat, beats)),
            self.read.ready.eq(read.en & read_ends),
            self.empty.eq(none_waits & ~full.any() & ~in_transit),
        ]

        filled = Signal(self.slots)
        freed = Signal(self.slots)
        m.d.comb += [
            filled.eq((write.en & write_ends) << write_slot),
            freed.eq((self.read.ready & command.release) << command.slot),
        ]
        m.d.sync += full.eq(full & ~freed | filled)
        return m

    def _entered(self, m: Module) -> tuple[stream.Interface, Value, Value]:
        """The beats behind the entrance, their slot, and whether the entrance is empty."""
        if not self.entrance:
            return self.i, self.write_slot, Const(1)
        # A beat is in the low bits, which are all that the RAM's word keeps.
        beat, both = Value.cast(self.i.payload), Cat(self.i.payload, self.write_slot)
        m.submodules.entrance = queue = Fifo(len(both), self.entrance)
        m.d.comb += queue.i.payload.eq(both), queue.i.valid.eq(self.i.valid)
        m.d.comb += self.i.ready.eq(queue.i.ready)
        return queue.o, queue.o.payload[len(beat) :], queue.empty

    def _measured(
        self, m: Module, writes: Value, slot: Value, last: Value, reads: Value
    ) -> list[tuple[Value, Value]]:
        """The two counters of beats with their ends, where each slot keeps its tile's length."""
        written, fetched = (
            Signal(range(self.tiles.beats), name=f"{side}_beat") for side in ("write", "read")
        )
        m.submodules.last_beats = last_beats = ram(len(written), self.slots)
        write, read = last_beats.write_port(), last_beats.read_port(domain="comb")
        m.d.comb += write.en.eq(writes), write.addr.eq(slot), write.data.eq(written)
        m.d.comb += read.addr.eq(self.read.payload.slot)
        counters = [(written, last), (fetched, fetched == read.data)]
        for step, (beat, ends) in zip((writes, reads), counters, strict=True):
            with m.If(step):
                m.d.sync += beat.eq(Mux(ends, 0, beat + 1))
        return counters


class Repack(wiring.Component):
    """The same tiles in beats of another width. Latency 0; one narrow beat a cycle."""

    latency = 0

    def __init__(self, tile: TileType, from_lanes: int, to_lanes: int) -> None:
        self.source = Stream(tile, from_lanes)
        self.target = Stream(tile, to_lanes)
        super().__init__({"i": In(beat_stream(self.source)), "o": Out(beat_stream(self.target))})

    @property
    def datasheet(self) -> Datasheet:
        source, target = self.source, self.target
        lines = [
            "Gives the same tiles in beats of another width. Latency 0; a narrow beat a cycle.",
            describe_beats("i", source),
            describe_beats("o", target),
        ]
        return Datasheet(
            "repack", f"{tile_shape(source.tile)}_{source.lanes}to{target.lanes}", lines
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if self.source == self.target:
            wiring.connect(m, wiring.flipped(self.i), wiring.flipped(self.o))
            return m
        widens = self.source.lanes < self.target.lanes
        narrow, wide = (self.source, self.target) if widens else (self.target, self.source)
        parts = wide.lanes // narrow.lanes
        port = self.i if widens else self.o
        beat, row_ends = counter(m, "narrow_beat", narrow.row_beats, port.valid & port.ready)
        part, wide_ends = beat[: parts.bit_length() - 1], Signal(init=narrow.row_beats == 1)
        if narrow.row_beats > 1:
            with m.If(port.valid & port.ready):
                nearly = (part == parts - 2) | (beat == narrow.row_beats - 2)
                m.d.sync += wide_ends.eq(nearly & ~row_ends)

        given, sent = self.i.payload, self.o.payload
        m.d.comb += sent.last_row.eq(given.last_row), sent.last_col.eq(given.last_col)
        if widens:
            m.d.comb += [
                self.o.valid.eq(self.i.valid & wide_ends),
                self.i.ready.eq(self.o.ready | ~wide_ends),
                sent.data.eq(self._gather(m, part, parts)),
                sent.last.eq(given.last),
            ]
        else:
            part_bits = narrow.lanes * narrow.tile.format.bits
            m.d.comb += [
                self.o.valid.eq(self.i.valid),
                self.i.ready.eq(self.o.ready & wide_ends),
                sent.data.eq(select(given.data.as_value(), part, part_bits)),
                sent.last.eq(given.last & row_ends),
            ]
        return m

    def _gather(self, m: Module, part: Value, parts: int) -> Value:
        """The parts held so far, with the one that completes the wide beat passed through."""
        incoming = self.i.payload.data.as_value()
        row_beats = self.source.row_beats
        words = []
        for index in range(min(parts, row_beats) - 1):
            held = Signal(len(incoming), name=f"part{index}", reset_less=True)
            with m.If(part == index):
                m.d.sync += held.eq(incoming)
            ends_a_row = index == (row_beats - 1) % parts
            words.append(Mux(part == index, incoming, held) if ends_a_row else held)
        return Cat(*words, incoming)

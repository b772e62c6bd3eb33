"""The table in which a loader or storer finds the latest run of each row of its panel."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.memory import Memory

from cosmotron.rtl.dma.pipeline import PipelineStage, named
from cosmotron.rtl.indexing import select


class Slots:
    """An entry for each slot, which `stage` reads as it loads and may replace as it moves on.

    `entry` and `filled` belong to the slot in `stage`, even where the items just before it changed
    that slot. On `write` it becomes `new`, and is filled if `fills`. `clear` empties all slots.
    A change passes a register on its way to the table, since it is decided late in its cycle.
    """

    def __init__(
        self, m: Module, stage: PipelineStage, slot: Value, layout: data.StructLayout
    ) -> None:
        self.new = Signal(layout, name="new_entry")
        self.write, self.fills = Signal(name="replaces"), Signal(name="fills")
        self.clear = Signal(name="clears")
        own = stage.hold("slot", slot)
        changes = stage.hold("changes", self.write, reset=True)
        cleared = stage.hold("cleared", self.clear, reset=True)
        changed, fills = stage.hold("changed_slot", own), stage.hold("changed_fills", self.fills)
        new = stage.hold("changed_entry", self.new.as_value())

        m.submodules.slots = table = Memory(shape=layout.size, depth=1 << len(slot), init=[])
        read, write = table.read_port(domain="comb"), table.write_port()
        m.d.comb += read.addr.eq(slot), write.addr.eq(changed)
        m.d.comb += write.data.eq(new), write.en.eq(changes)
        all_filled = Signal(1 << len(slot), name="filled")
        for number, bit in enumerate(all_filled):
            with m.If(cleared):
                m.d.sync += bit.eq(0)
            with m.Elif(changes & (changed == number)):
                m.d.sync += bit.eq(fills)
        self.any_filled = named(m, "any_filled", all_filled.any() | changes & fills)

        bypass = named(m, "bypass", changes & (changed == slot))
        entry = stage.hold("entry", Mux(bypass, new, read.data))
        filled = stage.hold("filled", Mux(bypass, fills, select(all_filled, slot, 1)) & ~cleared)
        is_stale = stage.hold("is_stale", self.write & (own == slot))
        self.entry = data.View(layout, named(m, "entry", Mux(is_stale, new, entry)))
        self.filled = named(m, "is_filled", Mux(is_stale, fills, filled) & ~cleared)

"""The table in which a loader or storer finds the latest run of each row of its panel."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.memory import Memory

from cosmotron.rtl.dma.pipeline import PipelineStage, named
from cosmotron.rtl.indexing import select


class Slots:
    """An entry for each slot, which `stage` reads as it loads and may replace as it moves on.

    `entry` and `filled` belong to the slot in `stage`, even where the item just before it changed
    that slot. On `write` it becomes `new`, and is filled if `fills`. `clear` empties all slots.
    """

    def __init__(
        self, m: Module, stage: PipelineStage, slot: Value, layout: data.StructLayout
    ) -> None:
        self.new = Signal(layout, name="new_entry")
        self.write, self.fills = Signal(name="replaces"), Signal(name="fills")
        self.clear = Signal(name="clears")
        self.slot = stage.hold("slot", slot)
        self.all_filled = Signal(1 << len(slot), name="filled")

        m.submodules.slots = table = Memory(shape=layout.size, depth=1 << len(slot), init=[])
        read, write = table.read_port(domain="comb"), table.write_port()
        m.d.comb += read.addr.eq(slot), write.addr.eq(self.slot)
        m.d.comb += write.data.eq(self.new), write.en.eq(self.write)
        for number, bit in enumerate(self.all_filled):
            with m.If(self.clear):
                m.d.sync += bit.eq(0)
            with m.Elif(self.write & (self.slot == number)):
                m.d.sync += bit.eq(self.fills)

        bypass = named(m, "bypass", self.write & (self.slot == slot))
        entry = stage.hold("entry", Mux(bypass, self.new.as_value(), read.data))
        filled = Mux(bypass, self.fills, select(self.all_filled, slot, 1))
        self.entry, self.filled = (
            data.View(layout, entry),
            stage.hold("filled", filled & ~self.clear),
        )

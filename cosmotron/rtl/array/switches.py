"""Connects streams: one to one, one of many to one, and one to any of many."""

from collections.abc import Sequence

from amaranth import Cat, Module, Value
from amaranth.lib import stream

from cosmotron.rtl.indexing import pick


def join(m: Module, source: stream.Interface, sink: stream.Interface) -> None:
    m.d.comb += [
        sink.valid.eq(source.valid),
        Value.cast(sink.payload).eq(source.payload),
        source.ready.eq(sink.ready),
    ]


def select(
    m: Module,
    sources: Sequence[stream.Interface],
    sink: stream.Interface,
    choice: Value,
    enable: Value,
) -> None:
    """Passes on the beats of the source with that number. No latency."""
    m.d.comb += [
        sink.valid.eq(enable & pick([source.valid for source in sources], choice)),
        Value.cast(sink.payload).eq(pick([Value.cast(s.payload) for s in sources], choice)),
    ]
    for number, source in enumerate(sources):
        m.d.comb += source.ready.eq(enable & (choice == number) & sink.ready)


def number_of(flags: Sequence[Value]) -> Value:
    """The position of the one flag that is set."""
    bits = range((len(flags) - 1).bit_length())
    return Cat(Cat(flag for n, flag in enumerate(flags) if n >> bit & 1).any() for bit in bits)


def multicast(
    m: Module,
    source: stream.Interface,
    sinks: Sequence[stream.Interface],
    chosen: Value,
    enable: Value,
    at_most_one: bool = False,
) -> None:
    """Gives each beat to all chosen sinks at once; with none chosen, drops it. No latency.

    No sink's `ready` may depend on its `valid`. If `at_most_one` is ever chosen, no `valid` waits
    for a `ready` either, so no path leads to a far sink and back and there again.
    """
    m.d.comb += source.ready.eq(enable & (~chosen | Cat(sink.ready for sink in sinks)).all())
    offered = source.valid & (enable if at_most_one else source.ready)
    for number, sink in enumerate(sinks):
        m.d.comb += sink.valid.eq(offered & chosen[number])
        m.d.comb += Value.cast(sink.payload).eq(source.payload)

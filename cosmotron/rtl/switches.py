"""The ports of a process: they pick its sources and its destinations, a whole tile at a time."""

from collections.abc import Sequence

from amaranth import Array, Cat, Module, Signal, Value
from amaranth.lib import stream


def join(m: Module, source: stream.Interface, sink: stream.Interface) -> None:
    m.d.comb += [
        sink.valid.eq(source.valid),
        Value.cast(sink.payload).eq(source.payload),
        source.ready.eq(sink.ready),
    ]


def select(
    m: Module, sources: Sequence[stream.Interface], sink: stream.Interface, choice: stream.Interface
) -> None:
    """For each number on `choice`, passes one tile from that source. No latency."""
    m.d.comb += [
        sink.valid.eq(choice.valid & Array(source.valid for source in sources)[choice.payload]),
        Value.cast(sink.payload).eq(Array(Value.cast(s.payload) for s in sources)[choice.payload]),
        choice.ready.eq(sink.valid & sink.ready & sink.payload.last),
    ]
    for number, source in enumerate(sources):
        m.d.comb += source.ready.eq(choice.valid & (choice.payload == number) & sink.ready)


def multicast(
    m: Module,
    source: stream.Interface,
    sinks: Sequence[stream.Interface],
    chosen: Value,
    enable: Value,
) -> None:
    """Gives each beat to all chosen sinks at once; with none chosen, drops it. No latency.

    No sink's `ready` may depend on its `valid`.
    """
    moves = Signal()
    m.d.comb += [
        source.ready.eq(enable & (~chosen | Cat(sink.ready for sink in sinks)).all()),
        moves.eq(source.valid & source.ready),
    ]
    for number, sink in enumerate(sinks):
        m.d.comb += sink.valid.eq(moves & chosen[number])
        m.d.comb += Value.cast(sink.payload).eq(source.payload)

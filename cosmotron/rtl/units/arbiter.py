"""Gives a shared unit to its users in turn."""

from amaranth import Module, Signal, Value


def round_robin(m: Module, grant: Signal, requests: Value, is_free: Value) -> None:
    """Moves the one-hot register `grant` to the next that asks, whenever the unit `is_free`.

    While no other asks, the grant stays, so that one user alone runs at its full rate.
    """
    count, waiting = len(grant), Signal(len(grant))
    m.d.comb += waiting.eq(requests & ~grant)
    # The borrow runs from the grant to the next request, round the end if need be.
    twice, following = waiting.replicate(2), Signal(2 * count)
    m.d.comb += following.eq(twice & ~(twice - grant))
    with m.If(is_free & waiting.any()):
        m.d.sync += grant.eq(following[:count] | following[count:])

"""Shifters made of four-way choices, each of which is one six-input LUT a bit."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from amaranth import C, Cat, Mux, Value

from cosmotron.rtl.arith.pipeline import Pipeline


def one_of(index: Value, choices: Sequence[Value]) -> Value:
    """`choices[index]`. Synthesis would share a tree's inner halves, at 1.5 LUTs a bit."""
    if len(choices) == 2:
        return Mux(index, choices[1], choices[0])
    return reduce(or_, (Mux(index == n, choice, 0) for n, choice in enumerate(choices)))


def _digits(distance: Value) -> list[tuple[Value, range]]:
    """The base-4 digits of `distance`, lowest first, each with the places that it stands for."""
    digits = ((distance[bit : bit + 2], 1 << bit) for bit in range(0, len(distance), 2))
    return [(digit, range(0, unit << len(digit), unit)) for digit, unit in digits]


def _from(value: Value, place: int) -> Value:
    return value[place:] if place < len(value) else C(0)


def shift_left(pipe: Pipeline, name: str, value: Value, distance: Value) -> Value:
    """`value << distance`, in the width of `value`."""
    for digit, places in reversed(_digits(distance)):
        choices = [value.shift_left(place)[: len(value)] for place in places]
        value = pipe.wire(f"{name}_left_by{places.step}s", one_of(digit, choices))
    return value


def shift_right(pipe: Pipeline, name: str, value: Value, distance: Value) -> Value:
    for digit, places in _digits(distance):
        choices = [_from(value, place) for place in places]
        value = pipe.wire(f"{name}_right_by{places.step}s", one_of(digit, choices))
    return value


def shift_right_sticky(pipe: Pipeline, value: Value, distance: Value) -> Value:
    """`value >> distance`, whose lowest bit is also set if a set bit falls off."""
    value, lost = pipe.wire("unshifted", value), []
    for digit, places in reversed(_digits(distance)):
        lost.append(one_of(digit, [value[:place].any() for place in places]))
        choices = [_from(value, place) for place in places]
        value = pipe.wire(f"right_by{places.step}s", one_of(digit, choices))
    return Cat(value[0] | Cat(lost).any(), value[1:])


def step_right(value: Value, places: int, shifts: Value, clears: Value | int = 0) -> Value:
    """`value`, perhaps shifted or cleared. A register's clear serves bits with one source."""
    mixed = len(value) - places
    low = Mux(shifts, value[places:], value[:mixed])
    return Cat(Mux(clears, 0, low), Mux(shifts | clears, 0, value[mixed:]))


def clamp_distance(pipe: Pipeline, distance: Value, width: int) -> Value:
    """`distance` in the fewest bits that can still shift `width` bits away."""
    steps = width.bit_length()
    if len(distance) <= steps:
        return distance
    distance = pipe.wire("distance", distance)
    # The low bits stay as they are, where the others alone reach `width`.
    spare = (2**steps - width).bit_length() - 1
    far = Mux(distance[steps:].any(), 2 ** (steps - spare) - 1, distance[spare:steps])
    return pipe.wire("clamped", Cat(distance[:spare], far))

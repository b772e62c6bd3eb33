"""The windows of a convolution or a pooling: strides over an image inside a border of padding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cosmotron.models.importer.graph import Unsupported
from cosmotron.models.importer.kernels.contraction import TAPS
from cosmotron.models.importer.layouts import Layout
from cosmotron.models.importer.memory import to_next_line
from cosmotron.models.importer.operators.call import Call
from cosmotron.models.importer.operators.movement import padded
from cosmotron.models.importer.ranges import format_of
from cosmotron.models.importer.terms import Stored, Term


@dataclass(frozen=True)
class Sweep:
    """How a window moves along one axis of an image."""

    length: int
    taps: int
    stride: int
    dilation: int
    places: int
    pads: tuple[int, int] = (0, 0)
    spread: int = 1
    """The step from one of the image's elements to the next. Padding lies in between."""

    @staticmethod
    def still(length: int) -> Sweep:
        """It leaves the axis as it is."""
        return Sweep(length, taps=1, stride=1, dilation=1, places=length)

    @property
    def reach(self) -> int:
        return (self.places - 1) * self.stride + (self.taps - 1) * self.dilation + 1

    @property
    def border(self) -> tuple[int, int]:
        """Behind the image, only what a window reads."""
        end = self.pads[0] + (self.length - 1) * self.spread + 1
        return self.pads[0], max(self.reach - end, 0)

    def trimmed(self) -> Sweep:
        """Without the taps that lie behind the image at every place."""
        inside = -(-(self.pads[0] + self.length) // self.dilation)
        return replace(self, taps=min(self.taps, inside))


def sweeps_of(call: Call, taps: Sequence[int]) -> list[Sweep]:
    rank, rule = len(taps), call.attribute("auto_pad", "NOTSET")
    if rank > len(TAPS):
        raise Unsupported(f"its window has more than {len(TAPS)} axes")
    strides, dilations = (call.attribute(name, [1] * rank) for name in ("strides", "dilations"))
    pads, sweeps = call.attribute("pads", [0] * 2 * rank), []
    for at in range(rank):
        length, places = call.x.shape[2 + at], call.result.shape[2 + at]
        sweep = Sweep(length, taps[at], strides[at], dilations[at], places)
        own = (pads[at], pads[rank + at])
        if rule.startswith("SAME"):
            total = max(sweep.reach - length, 0)
            before = (total + (rule == "SAME_LOWER")) // 2
            own = (before, total - before)
        sweeps.append(replace(sweep, pads=own))
    return sweeps


def channels_last(rank: int) -> tuple[int, ...]:
    return (0, *range(2, rank), 1)


def has_contiguous_rows(layout: Layout) -> bool:
    return all(len(axis) <= 1 for axis in layout.axes) and layout.is_contiguous(-1)


def windows_on(
    call: Call, x: Term, sweeps: list[Sweep], fill: Term, groups: int = 1, by_channel: bool = False
) -> Stored:
    """With the axes: batch, the window's places, group, its taps, and the group's channels.

    A kernel that works `by_channel` reads pixel by pixel, so each had best start on a line.
    """
    builder, order = call.builder, channels_last(x.rank)
    borders = [(0, 0), (0, 0), *(sweep.border for sweep in sweeps)]
    steps = [1, 1, *(sweep.spread for sweep in sweeps)]
    if any(map(any, borders)) or max(steps) > 1:
        borders[1] = (0, by_channel * to_next_line(x.shape[1], format_of(x.dtype, builder.floats)))
        image = padded(builder, x, borders, fill, order, steps)
    else:
        image = builder.placed(x, lambda at: has_contiguous_rows(at.transposed(order)), order)
    batch, _, *strides = (image.layout.stride(axis) or 0 for axis in range(x.rank))
    channels, along = x.shape[1] // groups, list(zip(sweeps, strides, strict=True))
    axes = [
        (x.shape[0], batch),
        *((sweep.places, sweep.stride * stride) for sweep, stride in along),
        (groups, channels),
        *((sweep.taps, sweep.dilation * stride) for sweep, stride in along),
        (channels, 1),
    ]
    shape, apart = zip(*axes, strict=True)
    return image.seen_as(Layout.strided(shape, apart, image.layout.offset))

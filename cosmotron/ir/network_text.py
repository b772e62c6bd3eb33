"""A `Network` as text: what stays, what moves, and each program."""

from __future__ import annotations

from collections.abc import Iterator

from cosmotron.ir.network import Channel, Nest, Network, Process, Site
from cosmotron.ops.operation import (
    Constant,
    Count,
    Elementwise,
    Forward,
    Load,
    Matmul,
    Parameter,
    Reduce,
    Store,
    Window,
)
from cosmotron.poly.affine import ALWAYS, Condition


def describe(network: Network) -> str:
    """The overview, then every nest's program."""
    sections = [overview(network), *("\n".join(program(network, n)) for n in network.nests)]
    return "\n\n".join(sections) + "\n"


def overview(network: Network) -> str:
    """The array, the loop order, and a sentence on how each tensor and variable moves."""
    space = network.system.mapping.space
    array = " x ".join(f"{n} along {index}" for index, n in zip(space, network.array, strict=True))
    lines = [
        f"PEs: {array}, with {network.multipliers} multipliers in all",
        f"A point takes {network.step_cycles} cycles",
        *[f"Overlapping windows are read in strips along {network.strips}"] * bool(network.strips),
        f"Order: {', '.join(network.order)}",
    ]
    for pool in network.shared_pools:
        *others, last = (product.name for product in pool.products)
        size = f"{pool.dots.lanes} x {pool.dots.group}"
        lines.append(f"{', '.join(others)} and {last} take turns on {size} multipliers in each PE")
    lines += _skews(network)
    if blocks := [f"{n} tiles of {index}" for index, n in network.block.items() if n > 1]:
        lines.append(f"Each PE interleaves {' by '.join(blocks)}")
    lines += [f"{index} runs downward, counted from its last tile" for index in network.downward]
    lines += [f"{size} is at most {n}" for size, n in network.limits.items()]
    lines += ["", "Dataflow:"]
    movements = (movement(network, channel) for channel in network.channels)
    return "\n".join(lines + [f"  {text}" for text in dict.fromkeys(movements) if text])


def _skews(network: Network) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for name, point in network.skew:
        pairs = zip(network.system.indices, map(str, point), strict=True)
        if changes := [f"{index} counts {value}" for index, value in pairs if index != value]:
            names.setdefault(" and ".join(changes), []).append(name)
    return (f"Skewed: {changes} for {', '.join(own)}" for changes, own in names.items())


def _axes(network: Network, site: Site) -> str:
    return " and ".join(network.system.mapping.space[axis] for axis in site)


def _hop(network: Network, axis: int, far: int) -> str:
    """PEs are numbered in the order in which their loop runs, whether up or down."""
    along, last = f"along {_axes(network, (axis,))}", network.array[axis] - 1
    if far == 1:
        return f"moves from PE to PE {along}"
    if far == -last:
        return f"wraps around from the last PE to the first {along}"
    if far == last:
        return f"wraps around from the first PE to the last {along}"
    return f"moves {abs(far)} PE{'s' * (far != -1)} {'ahead' if far > 0 else 'back'} {along}"


def movement(network: Network, channel: Channel) -> str | None:
    """A sentence on where a channel takes its tiles, unless that is too local to tell."""
    sender, receiver = channel.sender, channel.receiver
    what = sender.operation.tensor if isinstance(sender.operation, Load) else sender.name
    everywhere = len(receiver.site) == len(network.array)
    if any(channel.offset):
        hops = (_hop(network, axis, far) for axis, far in enumerate(channel.offset) if far)
        return f"{what} {' and '.join(hops)}"
    if channel.buffer:
        place = "stays in each PE" if everywhere else "is replayed from the edge of the array"
        return f"{what} {place}, in a buffer of {channel.buffer.slots} tiles"
    if len(sender.site) > len(receiver.site):
        return f"{what} is collected from the PEs"
    if isinstance(sender.operation, Load):
        return f"{what} streams from memory"
    if len(sender.site) < len(receiver.site) and len(network.places(channel)) > 1:
        relayed = any(any(c.offset) for c in network.incoming(receiver, channel.port))
        spread = tuple(axis for axis in receiver.site if axis not in sender.site)
        return None if relayed else f"{receiver.name} is broadcast along {_axes(network, spread)}"
    if channel.carried and everywhere:
        return f"{what} stays in each PE"
    return None


def program(network: Network, nest: Nest) -> Iterator[str]:
    """The lines of one nest: its loops, and what each process receives, computes and sends."""
    where = f"one for each PE along {_axes(network, nest.site)}" if nest.site else "shared"
    yield f"{nest.name} ({where}):"
    for loop in nest.loops:
        yield f"  loop {loop.counter} from 0, again while {loop.more}"
    for process in network.processes:
        if process.nest is not nest:
            continue
        yield f"    {process.name}{_when(process.present, 'where')}{_when(process.domain, 'if')}:"
        for port in range(len(process.inputs)):
            for channel in network.incoming(process, port):
                yield f"      RECV x{port} from {_receive(channel)}"
        yield f"      {_operation(process)}"
        for channel in network.outgoing(process):
            slot = f"[{channel.buffer.write_slot}]" if channel.buffer else ""
            yield f"      SEND to {channel.name}{slot}{_when(channel.send, 'if')}"


def _when(condition: Condition, word: str) -> str:
    return "" if condition == ALWAYS else f" {word} {condition}"


def _receive(channel: Channel) -> str:
    guard = _when(channel.receive, "if")
    if buffer := channel.buffer:
        release = _when(buffer.release, "if")
        return f"{channel.name}[{buffer.read_slot}] ({buffer.slots} slots){guard}; release{release}"
    return f"{channel.name} ({channel.depth} beats of {channel.stream.lanes}){guard}"


def _slices(windows: tuple[Window, ...]) -> str:
    return ", ".join(
        f"{w.start}{f' +: {w.length}' * (w.length > 1)}{f' step {w.step}' * (w.step > 1)}"
        + f" taps 0:{w.tap_reach}{f':{w.taps.step}' * (w.taps.step > 1)}" * bool(w.taps)
        for w in windows
    )


def _operation(process: Process) -> str:
    operands = [f"x{port}" for port in range(len(process.inputs))]
    match process.operation:
        case Store(tensor=tensor, windows=windows):
            return f"{tensor}[{_slices(windows)}] = x0"
        case Load(tensor=tensor, windows=windows):
            text = f"{tensor}[{_slices(windows)}]"
        case Forward():
            text = "x0"
        case Constant(value=value):
            text = repr(value)
        case Parameter(name=name):
            text = name
        case Count(start=start):
            text = f"count from {start}"
        case Matmul(transpose_a=first, transpose_b=second, group=group, lanes=lanes):
            text = f"x0{'.T' * first} @ x1{'.T' * second} on {lanes} x {group} multipliers"
            text += " of the pool" * process.takes_turns
        case Elementwise(name=name, immediates=immediates):
            arguments = (operands.pop(0) if value is None else repr(value) for value in immediates)
            text = f"{name}({', '.join(arguments)})"
        case Reduce(name=name):
            text = f"row{name}(x0)"
        case other:
            text = f"{type(other).__name__.lower()}({', '.join(operands)})"
    return f"{text} -> {process.output}"

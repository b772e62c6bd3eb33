"""A `Network` as the files of a Vitis HLS project."""

import re
import textwrap
from dataclasses import dataclass

from cosmotron import templating
from cosmotron.hls.functions import Function, declare_stream
from cosmotron.hls.headers import library_headers
from cosmotron.hls.interface import Interface
from cosmotron.hls.rounds import RoundLoop
from cosmotron.hls.spelling import Spelling, quoted
from cosmotron.hls.wiring import Copy, copy_classes, is_local
from cosmotron.ir.network import Link, Network
from cosmotron.ops.operation import Load, Store
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.plan.devices import device_of, usual_device
from cosmotron.plan.dma import plan_dma
from cosmotron.plan.registers import Status, register_map, round_arguments
from cosmotron.resources import TEMPLATES

SPARE_STACK_BYTES = 1 << 18


@dataclass(frozen=True)
class Call:
    """One copy of a process, in the top function."""

    function: str
    task: str
    """Empty for a load or a store, which is an ordinary dataflow function."""
    arguments: list[str]
    coordinates: str


def emit_hls(network: Network) -> dict[str, str]:
    """The text of each file, by its path inside `hls/`."""
    folder = TEMPLATES / "hls"
    environment = templating.environment(folder, {"wrapped": _wrapped})
    context = _context(network)
    files = {
        path.stem: environment.get_template(path.name).render(context)
        for path in sorted(folder.glob("*.j2"))
    }
    files |= library_headers()
    if not context["spreads"]:
        del files["include/cosmotron_spread.h"]
    return files


def _context(network: Network) -> dict[str, object]:
    spelling = Spelling(network)
    interface = Interface(network.system, round_arguments(network), spelling)
    classes = sorted(copy_classes(network), key=lambda copies: _stage(copies[0]))
    functions = [Function(copies, network, spelling) for copies in classes]

    def link_name(link: Link) -> str:
        return spelling.name("link", link.channel.name, *link.place)

    def call(function: Function, copy: Copy) -> Call:
        memory = interface.connect(copy, network)
        at = dict(zip(copy.process.site, copy.place, strict=True))
        return Call(
            function=function.name,
            task="" if memory else spelling.name("task", copy.process.name, *copy.place),
            arguments=memory + [link_name(link) for link in copy.external],
            coordinates=f"{{{','.join(str(at.get(n, 0)) for n in range(len(network.array)))}}}",
        )

    calls = [
        call(function, copy)
        for function, copies in zip(functions, classes, strict=True)
        for copy in copies
    ]
    queues = [
        declare_stream(link_name(link), channel, spelling)
        for channel in network.channels
        for link in network.links(channel)
        if not is_local(link)
    ]
    system, device = network.system, device_of(network.system)
    part = (device if device.family == "xilinx" else usual_device("xilinx")).part
    loop = RoundLoop(system, register_map(network), interface, spelling) if system.rounds else None
    return {
        "title": quoted(network.system.name),
        "top": spelling.name("top", network.system.name),
        "part": part,
        "part_in_tcl": re.sub(r"[^\w.-]", r"\\\g<0>", part),
        "period_ns": round(1000 / device.clock, 3),
        "Status": Status,
        "spreads": any(
            plan_dma(network, p).spread for p in network.processes if isinstance(p.operation, Load)
        ),
        "axes": len(network.array),
        "network": interface,
        "rounds": loop,
        "outside": loop.interface if loop else interface,
        "round_sizes": system.round_sizes,
        "stream_types": sorted(spelling.stream_types.items()),
        "functions": functions,
        "queues": queues,
        "copies": calls,
        "stack_bytes": max(_stack_bytes(copies[0]) for copies in classes),
    }


def _stage(copy: Copy) -> int:
    """A dataflow region lists producers first: loads, then the core, then stores."""
    operation = copy.process.operation
    return 0 if isinstance(operation, Load) else 2 if isinstance(operation, Store) else 1


def _stack_bytes(copy: Copy) -> int:
    """More than a process's slots and working tiles take, for its fibre in C simulation."""

    def tile_bytes(stream: Stream) -> int:
        # Three words an element cover its tags, and rounding up covers the padding of banks.
        return 12 * power_of_two(stream.tile.rows) * power_of_two(stream.tile.cols)

    process = copy.process
    channels = [link.channel for link in copy.incoming]
    slots = sum(c.buffer.slots * (tile_bytes(c.stream) + 1) for c in channels if c.buffer)
    working = sum(tile_bytes(stream) for stream in (*process.inputs, process.output) if stream)
    return power_of_two(SPARE_STACK_BYTES + slots + 4 * working)


def _wrapped(arguments: list[str]) -> str:
    return "\n      ".join(textwrap.wrap(", ".join(arguments), 92, break_long_words=False))

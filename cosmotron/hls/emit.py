"""A `Network` as the files of a Vitis HLS project."""

import re
import textwrap
from collections.abc import Iterator, Mapping

from cosmotron import templating
from cosmotron.hls.functions import Function, Region
from cosmotron.hls.headers import library_headers
from cosmotron.hls.interface import Interface
from cosmotron.hls.links import add_buffer
from cosmotron.hls.operators import add_operator
from cosmotron.hls.pools import add_pool
from cosmotron.hls.rounds import RoundLoop
from cosmotron.hls.spelling import Spelling, quoted
from cosmotron.hls.transfers import Transfer
from cosmotron.hls.wiring import Copy, copy_classes, stream_depth
from cosmotron.ir.network import Network
from cosmotron.ops.operation import Load, Store
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.plan.addressing import paging_of, round_arrays, table_name
from cosmotron.plan.devices import device_of, usual_device
from cosmotron.plan.geometry import PAGE_BYTES
from cosmotron.plan.machine import REFERENCE
from cosmotron.plan.registers import Status, arrays_of, register_map, round_arguments
from cosmotron.resources import TEMPLATES

SPARE_STACK_BYTES = 1 << 18


def emit_hls(network: Network, job: Mapping[str, bytes] | None = None) -> dict[str, str]:
    """The text of each file, by its path inside `hls/`. `job` has the test bench's files."""
    folder = TEMPLATES / "hls"
    environment = templating.environment(folder, {"wrapped": _wrapped})
    context = _context(network, job or {})
    paths = sorted([*folder.glob("*.j2"), *folder.glob("host/*.j2")])
    names = (path.relative_to(folder).as_posix() for path in paths)
    files = {n.removesuffix(".j2"): environment.get_template(n).render(context) for n in names}
    return files | library_headers()


def _context(network: Network, job: Mapping[str, bytes]) -> dict[str, object]:
    spelling = Spelling(network)
    interface = Interface(network.system, round_arguments(network), spelling)
    region = _region(network, spelling, interface)
    calls = region.calls()
    system, device = network.system, device_of(network.system)
    amd = device if device.family == "xilinx" else usual_device("xilinx")
    loop = RoundLoop(system, register_map(network), interface, spelling) if system.rounds else None
    outside = loop.interface if loop else interface
    bus_bytes = system.mapping.bus // 8
    return {
        "title": quoted(network.system.name),
        "top": spelling.name("top", network.system.name),
        "part": amd.part,
        "part_in_tcl": re.sub(r"[^\w.-]", r"\\\g<0>", amd.part),
        "platform": amd.platform or "",
        "period_ns": round(1000 / device.clock, 3),
        "clock_hz": round(device.clock * 1e6),
        "Status": Status,
        "axes": len(network.array),
        "bus_bytes": bus_bytes,
        "memory": REFERENCE.memory,
        "job_files": sorted(job),
        "job_words": max(len(job.get("memory.bin", b"")) // bus_bytes, 1),
        "network": interface,
        "rounds": loop,
        "outside": outside,
        "element_pointers": outside.element_pointers(_arrays_in_use(network)),
        "page_bytes": PAGE_BYTES,
        "round_sizes": system.round_sizes,
        "stream_types": sorted(spelling.stream_types.items()),
        "nests": [region.nest_type(nest) for nest in network.nests],
        "functions": region.functions,
        "wires": region.wires,
        "copies": calls,
        "started": [call for call in calls if call.coordinates],
        "stack_bytes": max(map(_stack_bytes, region.functions)),
    }


def _arrays_in_use(network: Network) -> Iterator[str]:
    """The tables of the rounds, then the arrays of each load and each store.

    Programs call the top function with a pointer to each, so this order must stay.
    """
    system = network.system
    located = round_arrays(system) if system.rounds else {}
    yield from system.rounds.tables if system.rounds else ()
    for process in sorted(network.processes, key=lambda p: isinstance(p.operation, Store)):
        if isinstance(process.operation, Load | Store):
            tensor = process.operation.tensor
            arrays = [*arrays_of(system.tensors[tensor])]
            arrays += [table_name(tensor)] * bool(paging_of(system, tensor))
            in_memory = [located[array].array if array in located else array for array in arrays]
            yield from in_memory * len(network.places(process))


def _region(network: Network, spelling: Spelling, interface: Interface) -> Region:
    """A dataflow region lists producers first: loads, then the core, then stores."""
    depths = {channel.name: stream_depth(network, channel) for channel in network.channels}
    region = Region(network, spelling, depths)
    classes = copy_classes(network)

    def those(kind: type) -> list[list[Copy]]:
        return [copies for copies in classes if isinstance(copies[0].process.operation, kind)]

    for copies in those(Load):
        Transfer(region, interface, copies).add_loader()
    for channel in network.channels:
        if channel.buffer and network.places(channel):
            add_buffer(region, channel)
    for pool in network.shared_pools:
        add_pool(region, pool, classes)
    for copies in classes:
        if not isinstance(copies[0].process.operation, Load | Store):
            add_operator(region, copies)
    for copies in those(Store):
        Transfer(region, interface, copies).add_storer()
    return region


def _stack_bytes(function: Function) -> int:
    """More than a function's memories take, for its fibre in C simulation."""

    def tile_bytes(stream: Stream) -> int:
        # Three words an element cover its tags, and rounding up covers the padding of banks.
        return 12 * power_of_two(stream.tile.rows) * power_of_two(stream.tile.cols)

    streams = (stream for p in function.served for stream in (*p.inputs, p.output) if stream)
    working = sum(map(tile_bytes, streams))
    return power_of_two(SPARE_STACK_BYTES + function.stack_bytes + 4 * working)


def _wrapped(arguments: list[str]) -> str:
    return "\n      ".join(textwrap.wrap(", ".join(arguments), 92, break_long_words=False))

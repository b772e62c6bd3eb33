"""Places and routes a netlist on an ECP5, and reads its timing."""

import itertools
import json
import re
from pathlib import Path
from typing import Any

from cosmotron.errors import CosmotronError, SimulationError
from cosmotron.plan.devices import Device
from cosmotron.progress import announce
from cosmotron.results import PathStep
from cosmotron.synthesis.area import census
from cosmotron.synthesis.paths import critical_path
from cosmotron.synthesis.yosys import NETLIST, read_cells
from cosmotron.tools.cache import cached, digest
from cosmotron.tools.process import Finished, execute
from cosmotron.tools.programs import Tool

TIMING, LOG, CONFIGURATION = "timing.json", "nextpnr.log", "configuration.txt"

_PINS = "pins.lpf"
_CROWDED = 0.65
"""Of the LUTs. The default router ends at 61% and stalls at 73%, where the other still ends."""
_CLOCKS = ("ap_clk", "clk")
_PACKAGES = {"BG": "CABGA", "MG": "CSFBGA", "TG": "TQFP"}


def part_options(device: Device) -> list[str]:
    """How nextpnr is told a part such as LFE5U-85F-6BG381C."""
    part = re.fullmatch(
        r"LFE5U(M|M5G)?-(\d+)F-(\d)(?:CA)?([BMT]G)A?(\d+)[CI]?", device.part.upper()
    )
    if not part:
        cause = f"'{device.part}' is not the name of an ECP5."
        raise CosmotronError(cause, remedy="Write the device's part like LFE5U-85F-6BG381C.")
    size = f"--u{part[1].lower()}-{part[2]}k" if part[1] else f"--{part[2]}k"
    return [size, "--speed", part[3], "--package", _PACKAGES[part[4]] + part[5]]


def place_and_route(
    nextpnr: Tool, mapped: Path, top: str, device: Device, seed: int, pins: bytes | None = None
) -> Path:
    """The cached folder with nextpnr's log and report, for a folder from `map_cells`.

    With `pins`, the text of an .lpf file, it also holds the configuration for a bitstream.
    """
    options = [*part_options(device), "--top", top, "--seed", str(seed)]
    # Without pins it is out of context, since a wide AXI port has more signals than the device.
    options += ["--lpf", _PINS, "--textcfg", CONFIGURATION] if pins else ["--out-of-context"]
    options += ["--freq", str(device.clock), "--timing-allow-fail", "--detailed-timing-report"]
    # The default placer scatters whole kernels, and costs them a fifth of their clock rate.
    options += ["--placer", "static"]
    _, (whole, *_) = census(read_cells(mapped), top, {})
    options += ["--router", "router2"] * (whole.area.luts > _CROWDED * device.luts)

    def fill(entry: Path) -> None:
        netlist = json.loads((mapped / NETLIST).read_text())
        if pins:
            (entry / _PINS).write_bytes(pins)
        else:
            _register_ports(netlist["modules"][top])
        (entry / NETLIST).write_text(json.dumps(netlist))
        announce("Placing and routing with nextpnr, which takes minutes for a whole design")
        files = ["--json", NETLIST, "--report", TIMING, "--log", LOG]
        finished = execute([nextpnr.path, *options, *files], entry, nextpnr.environment(), _show)
        if finished.code:
            raise routing_failure(finished, device)
        (entry / NETLIST).unlink()

    recipe = Path(__file__).read_bytes()
    return cached("routing", digest(mapped.name, str(nextpnr), recipe, pins or b"", *options), fill)


def routing_failure(finished: Finished, device: Device) -> SimulationError:
    """Packing adds cells, so a design that fits by Yosys's counts may still overflow."""
    counts = re.findall(r"(\w+): +(\d+)/ *(\d+) +\d+%", "\n".join(finished.lines))
    over = [
        f"{int(used) - int(most):,} {cell} cells too many ({int(used):,} of {int(most):,})"
        for cell, used, most in counts
        if int(used) > int(most)
    ]
    if over:
        cause = f"Once packed, the design does not fit {device.part}: {', '.join(over)}."
        return SimulationError(cause, remedy="Choose a smaller array or a narrower bus.")
    return SimulationError(
        f"nextpnr could not place and route the design:\n  {finished.tail(5)}",
        remedy="Try another --seed, or a smaller array.",
    )


def _register_ports(module: dict[str, Any]) -> None:
    """Puts a flip-flop on every port but the clock, so that paths from and to ports are timed."""
    ports, names = module["ports"], module["netnames"]
    clock = next((ports[name]["bits"] for name in _CLOCKS if name in ports), None)
    if clock is None:
        raise CosmotronError(f"The top module has no port {' or '.join(_CLOCKS)} to time it by.")
    used = (bit for net in names.values() for bit in net["bits"] if isinstance(bit, int))
    fresh = itertools.count(max(used) + 1)
    for name, port in ports.items():
        if port["bits"] == clock:
            continue
        inner = port["bits"]
        port["bits"] = [next(fresh) for _ in inner]
        for index, pair in enumerate(zip(port["bits"], inner, strict=True)):
            source, sink = pair if port["direction"] == "input" else pair[::-1]
            module["cells"][f"{name}[{index}] (port)"] = {
                "type": "TRELLIS_FF",
                "parameters": {"CEMUX": "1 ", "GSR": "DISABLED"},
                "port_directions": {"CLK": "input", "DI": "input", "Q": "output"},
                "connections": {"CLK": clock, "DI": [source], "Q": [sink]},
            }


def _show(line: str) -> None:
    if step := re.search(r"overused=(\d+)", line):
        announce(f"Routing: {int(step[1]):,} wires are used twice")
    elif step := re.search(r"(?:iter=|at iteration #)(\d+)", line):
        announce(f"Placing: iteration {step[1]}")
    elif step := re.match(r"Info: +\d+ \|.*?\|.*?\| +(\d+)\|", line):
        announce(f"Routing: {int(step[1]):,} connections left")


def read_timing(routed: Path, mapped: Path, top: str) -> tuple[float | None, list[PathStep]]:
    """The highest clock rate in MHz, and the path that sets it."""
    report = json.loads((routed / TIMING).read_text())
    paths = [p["path"] for p in report["critical_paths"] if "<async>" not in (p["from"], p["to"])]
    if not paths:
        return None, []
    slowest = max(paths, key=lambda path: sum(step["delay"] for step in path))
    modules = json.loads((mapped / NETLIST).read_text())["modules"]
    rate = min(clock["achieved"] for clock in report["fmax"].values())
    return round(rate, 2), critical_path(slowest, modules, top)

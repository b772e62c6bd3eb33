"""Puts a path from nextpnr's report into the names of the Verilog."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from cosmotron.results import PathStep

Json = Mapping[str, Any]

_PACKED = re.compile(r"\$(CCU2|DPRAM|RAMW)_\w+$")
"""What nextpnr appends to the pieces of a cell that it splits."""


def critical_path(steps: Sequence[Json], modules: Json, top: str) -> list[PathStep]:
    """The register at each end, and each signal between them that still has its name."""
    found: list[PathStep] = []
    time = 0.0
    for number, step in enumerate(steps):
        time += step["delay"]
        if step["type"] in ("clk-to-q", "logic", "setup"):
            at_end = step["type"] != "logic"
            net = next((s["net"] for s in steps[number : number + 2] if "net" in s), "$")
            name = _cell_name(step["to"]["cell"], modules, top, at_end)
            name = name or (None if "$" in net else net)
            if name and (at_end or not found or _stem(name) != _stem(found[-1].signal)):
                found.append(PathStep(name, round(time, 2)))
    return found


def _stem(name: str) -> str:
    return name.partition("[")[0]


def _cell_name(cell: str, modules: Json, top: str, always: bool) -> str | None:
    """The signal that a cell drives. With `always`, one that drives none is named by its kind."""
    module, path, rest = modules[top], "", _PACKED.sub("", cell)
    while rest not in module["cells"]:
        instance, _, inner = rest.partition(".")
        if not inner or instance not in module["cells"]:
            return cell if always else None
        module = modules[module["cells"][instance]["type"]]
        path, rest = f"{path}{instance}.", inner
    found = module["cells"][rest]
    if not rest.startswith("$"):
        return path + re.sub(r"(\.\d+)+$", "", rest)
    driven = {
        bit
        for port, bits in found["connections"].items()
        if found["port_directions"][port] == "output"
        for bit in bits
    }
    names = [
        (name in module["ports"], len(net["bits"]) > 1, name, index)
        for name, net in module["netnames"].items()
        if not net["hide_name"] and "$" not in name
        for index, bit in enumerate(net["bits"])
        if bit in driven
    ]
    if not names:
        return f"{path}({found['type']})" if always else None
    _, wide, name, index = min(names)
    return f"{path}{name}[{index}]" if wide else path + name

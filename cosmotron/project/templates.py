"""Fills in the bundled templates for one design."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cosmotron import resources, templating
from cosmotron.ir.system import System
from cosmotron.plan import command_list, registers
from cosmotron.plan.devices import Device, usual_device
from cosmotron.plan.registers import RegisterMap, Status
from cosmotron.project import boards
from cosmotron.project.host import host_arrays, host_registers


def simulation_files(
    kernels: Mapping[str, System], report: Mapping[str, Any], verilog: Mapping[str, str]
) -> dict[str, str]:
    """The benches, and the driver that the harness runs. No run-time value changes them."""
    top = verilog[f"{report['top']}.v"]
    outputs = re.findall(r"^  output wire (?:\[\S+\] )?(\w+)", top, re.M)
    values = _values(kernels, report) | {"outputs": outputs}
    driver = _filled(resources.TEMPLATES / "driver", "NAME*", "host/", values)
    return _filled(resources.SIM, "*.*", "sim/", values) | driver


def project_files(
    kernels: Mapping[str, System], report: Mapping[str, Any], verilog: Iterable[str]
) -> dict[str, str]:
    """The constraints, the vendor scripts, the FuseSoC core, the examples and the README."""
    device = Device.model_validate(report["device"])
    ports, values = report["memory_ports"], _values(kernels, report)
    values |= {
        "ports": ports,
        "port_of": boards.port_of_addresses(ports, values["arrays"]),
        "bus_parameters": boards.bus_parameters(report["bus_bits"]),
        "zynq_ports": boards.zynq_ports(ports),
        "zynq_port_bits": boards.ZYNQ_PORT_BITS,
        "banks": boards.memory_banks(ports, device, in_one_buffer=bool(values["kernels"])),
        "device": device,
        "amd_part": (device if device.family == "xilinx" else usual_device("xilinx")).part,
        "verilog": sorted(verilog),
    }
    constraints = _filled(resources.CONSTRAINTS, "*.j2", "constraints/", values)
    files = _filled(resources.TEMPLATES / "project", "**/*.j2", "", values)
    # The examples pass tensors in registers, as only a single kernel takes them.
    return constraints | {
        n: t for n, t in files.items() if not (values["kernels"] and "host/" in n)
    }


def _values(kernels: Mapping[str, System], report: Mapping[str, Any]) -> dict[str, Any]:
    listed = report.get("kernels", {})
    own = _interface(None if listed else next(iter(kernels.values())), report)
    return own | {
        "top": report["top"],
        "fixed_offsets": {
            "control": registers.CONTROL,
            "global_interrupt_enable": registers.GLOBAL_INTERRUPT_ENABLE,
            "interrupt_enable": registers.INTERRUPT_ENABLE,
            "interrupt_status": registers.INTERRUPT_STATUS,
        },
        "statuses": {s.name.lower(): s.value for s in Status if listed or s != Status.BAD_COMMAND},
        "kernels": {name: _interface(kernels[name], each) for name, each in listed.items()},
        "command_list": command_list,
    }


def _interface(system: System | None, report: Mapping[str, Any]) -> dict[str, Any]:
    """What a host gives one kernel or, without a system, an accelerator."""
    register_map = RegisterMap.from_json(report["registers"])
    fields = host_registers(register_map, system)
    return {
        "report": report,
        "address_bits": register_map.address_bits,
        "fields": fields,
        "arguments": [field for field in fields if field.register.writable],
        "arrays": list(host_arrays(report, register_map)) if system else [],
        "read_ahead_bits": command_list.read_ahead_bits(register_map),
        "equations": [" ".join(e.text.split()) for e in system.equations] if system else [],
    }


def _filled(folder: Path, pattern: str, into: str, values: Mapping[str, Any]) -> dict[str, str]:
    """A folder's files with its templates filled in. NAME in a file's name is the design's.

    A template that comes out empty does not apply to this design, and gives no file.
    """
    filters = {"remark": _remark, "tcl": _tcl_word, "c_number": _c_number}
    environment = templating.environment(folder, filters)
    texts = {}
    for path in sorted(folder.glob(pattern)):
        text = path.read_text(encoding="utf-8")
        name = path.relative_to(folder).as_posix().removesuffix(".j2")
        filled = environment.from_string(text).render(values) if path.suffix == ".j2" else text
        if filled:
            texts[into + name.replace("NAME", values["top"])] = filled
    return texts


def _remark(text: str) -> str:
    """Makes a user's text safe in a comment or a table's cell: one line, with no delimiters."""
    return " ".join(re.sub(r"[^ -~]|[\\?|`{}]", " ", text).split())


def _tcl_word(text: str) -> str:
    return re.sub(r"[^\w.-]", r"\\\g<0>", text)


def _c_number(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    return f"{value!r}f" if math.isfinite(value) else repr(value).upper().replace("INF", "INFINITY")

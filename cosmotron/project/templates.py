"""Fills in the bundled templates for one design."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cosmotron import resources, templating
from cosmotron.ir.system import System
from cosmotron.plan import registers
from cosmotron.plan.devices import Device, usual_device
from cosmotron.plan.registers import RegisterMap, Status
from cosmotron.project import boards
from cosmotron.project.host import host_arrays, host_register


def simulation_files(
    system: System, report: Mapping[str, Any], verilog: Mapping[str, str]
) -> dict[str, str]:
    """The benches, and the driver that the harness runs. No run-time value changes them."""
    top = verilog[f"{report['top']}.v"]
    outputs = re.findall(r"^  output wire (?:\[\S+\] )?(\w+)", top, re.M)
    values = _values(system, report) | {"outputs": outputs}
    driver = resources.TEMPLATES / "driver"
    return _filled(resources.SIM, "*.*", "sim/", values) | _filled(driver, "*.*", "host/", values)


def project_files(
    system: System, report: Mapping[str, Any], verilog: Iterable[str]
) -> dict[str, str]:
    """The constraints, the vendor scripts, the FuseSoC core, the examples and the README."""
    device = Device.model_validate(report["device"])
    ports, values = report["memory_ports"], _values(system, report)
    values |= {
        "ports": ports,
        "port_of": boards.port_of_addresses(ports, values["arrays"]),
        "bus_parameters": boards.bus_parameters(report["bus_bits"]),
        "zynq_ports": boards.zynq_ports(ports),
        "zynq_port_bits": boards.ZYNQ_PORT_BITS,
        "banks": boards.memory_banks(ports, device),
        "device": device,
        "amd_part": (device if device.family == "xilinx" else usual_device("xilinx")).part,
        "verilog": sorted(verilog),
        "equations": [" ".join(equation.text.split()) for equation in system.equations],
    }
    constraints = _filled(resources.CONSTRAINTS, "*.j2", "constraints/", values)
    return constraints | _filled(resources.TEMPLATES / "project", "**/*.j2", "", values)


def _values(system: System, report: Mapping[str, Any]) -> dict[str, Any]:
    register_map = RegisterMap.from_json(report["registers"])
    fields = [host_register(system, register) for register in register_map]
    return {
        "report": report,
        "top": report["top"],
        "fixed_offsets": {
            "control": registers.CONTROL,
            "global_interrupt_enable": registers.GLOBAL_INTERRUPT_ENABLE,
            "interrupt_enable": registers.INTERRUPT_ENABLE,
            "interrupt_status": registers.INTERRUPT_STATUS,
        },
        "address_bits": register_map.address_bits,
        "fields": fields,
        "arguments": [field for field in fields if field.register.writable],
        "arrays": list(host_arrays(report, register_map)),
        "statuses": {status.name.lower(): status.value for status in Status},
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

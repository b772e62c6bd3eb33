"""The work of `check`: schedules a system, and describes the result without emitting it."""

from typing import Any

from cosmotron.evaluate.demand import check_demand, useful_macs_if_quick
from cosmotron.evaluate.warnings import spec_warnings
from cosmotron.ir.network import Network
from cosmotron.ir.network_text import describe
from cosmotron.ir.system import System
from cosmotron.performance.vector_work import vector_lanes
from cosmotron.plan.ports import plan_ports
from cosmotron.project.report import sizes_report
from cosmotron.results import CheckResult, Setting
from cosmotron.schedule import build_network


def check_system(system: System) -> CheckResult:
    check_demand(system)
    network = build_network(system)
    return CheckResult(
        name=system.name,
        description=describe(network),
        mapping=_settings(network),
        sizes=sizes_report(network),
        pes=network.pes,
        multipliers=network.multipliers,
        vector_lanes=vector_lanes(network),
        macs=useful_macs_if_quick(system),
        warnings=spec_warnings(system),
    )


def _settings(network: Network) -> dict[str, Setting]:
    """Each mapping key in force, with the place that set it."""
    system, mapping = network.system, network.system.mapping
    values: dict[str, Any] = {"style": mapping.style} if mapping.style else {}
    values |= {"space": list(mapping.space), "array": list(mapping.array)}
    values |= {f"tile.{name}": size.tile for name, size in system.sizes.items()}
    values["format"] = mapping.format.name
    values |= {f"move.{name}": how for name, how in mapping.move.items()}
    values |= {f"block.{name}": tiles for name, tiles in network.block.items()}
    values |= {f"limits.{name}": limit for name, limit in network.limits.items()}
    values |= {"lanes": mapping.lanes, "buffers": mapping.buffers, "bus": mapping.bus}
    ports = plan_ports(network)
    for number, port in enumerate(ports if len(ports) > 1 else ()):
        values[f"ports.{number}"] = list(port.tensors)
    for key in mapping.origins:
        if key not in values:
            value = system.document.get("mapping", {})
            for part in key.split("."):
                value = value.get(part) if isinstance(value, dict) else None
            if value is not None and not isinstance(value, dict):
                values[key] = value
    return {
        key: Setting(value, str(mapping.origins.get(key, "default")))
        for key, value in values.items()
    }

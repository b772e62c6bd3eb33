"""What report.json says about a design, whatever the back end."""

from importlib.metadata import version
from typing import Any

from cosmotron.ir.network import Network
from cosmotron.ir.system import Tensor
from cosmotron.performance.estimation import estimate
from cosmotron.performance.vector_work import vector_lanes, vector_operations
from cosmotron.plan.ports import plan_ports
from cosmotron.plan.registers import register_map

REPORT_FORMAT = 1


def report_header() -> dict[str, Any]:
    return {"report_format": REPORT_FORMAT, "generator": f"cosmotron {version('cosmotron')}"}


def network_report(network: Network) -> dict[str, Any]:
    system = network.system
    return {
        **report_header(),
        "name": system.name,
        "style": system.mapping.style,
        "format": system.mapping.format.name,
        "spec": system.document,
        "sizes": sizes_report(network),
        "tensors": {name: _tensor_report(tensor) for name, tensor in system.memory.items()},
        "products": [[factors.a.name, factors.b.name] for factors in system.factors],
        "registers": register_map(network).to_json(),
        "bus_bits": system.mapping.bus,
        "memory_ports": [
            {"name": port.name, "tensors": list(port.tensors)} for port in plan_ports(network)
        ],
        "array": list(network.array),
        "pes": network.pes,
        "multipliers": network.multipliers,
        "vector_lanes": vector_lanes(network),
        "pools": [
            {"multipliers": pool.dots.multipliers, "products": [p.name for p in pool.products]}
            for pool in network.shared_pools
        ],
        "step_cycles": network.step_cycles,
        "estimate": _estimate_report(network),
    }


def _estimate_report(network: Network) -> dict[str, Any]:
    report = estimate(network).to_json()
    if not network.multipliers and (lanes := vector_lanes(network)):
        report["vector_utilization"] = vector_operations(network) / (report["cycles"] * lanes)
    return report


def sizes_report(network: Network) -> dict[str, dict[str, Any]]:
    system = network.system
    sizes: dict[str, dict[str, Any]] = {}
    for name, size in system.sizes.items():
        kind = "fixed" if size.fixed else "bounded" if name in network.limits else "free"
        sizes[name] = {"kind": kind, "value": size.value, "tile": size.tile}
        if kind == "bounded":
            sizes[name]["limit"] = network.limits[name]
        if name in system.round_sizes:
            sizes[name]["each_round"] = size.expression
    return sizes


def _tensor_report(tensor: Tensor) -> dict[str, Any]:
    report: dict[str, Any] = {
        "direction": "output" if tensor.is_output else "input",
        "shape": list(tensor.shape),
        "format": tensor.format.name,
    }
    if tensor.format.is_scaled:
        report["blocked_axis"] = tensor.blocked_axis % len(tensor.shape)
    if tensor.column_major:
        report["transposed"] = True
    return report

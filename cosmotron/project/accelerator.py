"""Generates the design of several kernels, and says in its report what they share."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cosmotron.ir.network import Network
from cosmotron.ir.system import System
from cosmotron.ops.operation import Load
from cosmotron.plan.command_list import LIST, LIST_REGISTERS
from cosmotron.plan.devices import device_of
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.plan.ports import TABLE_PORT, plan_ports
from cosmotron.plan.sharing import Binding, SharedUnit
from cosmotron.project.design import (
    AcceleratorDesign,
    Generated,
    HlsJob,
    build_design,
    cached_rtl,
    hardware_files,
    hls_files,
    sealed,
)
from cosmotron.project.identity import available_on, hardware_of, module_prefix, verilog_key
from cosmotron.project.report import network_report, report_header
from cosmotron.rtl.emit import emit_shared_rtl
from cosmotron.tools.cache import digest

_UNIT_TITLES = {
    "matrix unit": "Matrix unit, {multipliers} multipliers",
    "vector unit": "Vector unit, {operator} x {lanes}",
    "DMA engine": "DMA engine, {direction}s",
    "buffer": "Buffer, {words} x {bits} bits",
}


def build_any(
    subject: System | KernelSet,
    back_ends: Collection[str] = ("rtl", "hls", "project"),
    hls_job: HlsJob | None = None,
) -> Generated:
    if isinstance(subject, System):
        return build_design(subject, back_ends, hls_job)
    return build_accelerator(subject, back_ends, hls_job)


def build_accelerator(
    kernel_set: KernelSet,
    back_ends: Collection[str] = ("rtl", "hls", "project"),
    hls_job: HlsJob | None = None,
    model: Mapping[str, Any] | None = None,
) -> AcceleratorDesign:
    """As `build_design`. It always has RTL, and each kernel's HLS code stands alone.

    `model` is the report's entry for a model that the folder will hold too.
    """
    name, networks, device = kernel_set.name, kernel_set.networks, device_of(kernel_set.first)
    report = accelerator_report(kernel_set) | {"device": device.model_dump()}
    report |= {"model": model} if model else {}
    binding = kernel_set.binding
    hardware = {kernel: hardware_of(n, device) for kernel, n in binding.networks.items()}
    prefix = f"{name}_{digest(*map(module_prefix, networks.values()))[:6]}"
    built, available = Binding(hardware, binding.units), available_on(device)
    report |= cached_rtl(
        verilog_key(hardware, prefix, available),
        prefix,
        lambda: emit_shared_rtl(name, built, kernel_set.list_format, prefix, available),
    )
    files = hardware_files(kernel_set.kernels, report, "project" in back_ends)
    for kernel, network in networks.items() if "hls" in back_ends else ():
        files |= {f"hls/{kernel}/{n}": text for n, text in hls_files(network, hls_job).items()}
    return AcceleratorDesign(*sealed(report, files), kernel_set)


def accelerator_report(kernel_set: KernelSet) -> dict[str, Any]:
    networks, list_format = kernel_set.networks, kernel_set.list_format
    return {
        **report_header(),
        "name": kernel_set.name,
        "kernels": {
            name: {"number": list_format.number(name), **network_report(network)}
            for name, network in networks.items()
        },
        "registers": LIST_REGISTERS.to_json(),
        "command_bytes": list_format.record_bytes,
        "bus_bits": kernel_set.first.mapping.bus,
        "memory_ports": list(_memory_ports(networks.values())),
        "pes": kernel_set.pes,
        "multipliers": kernel_set.multipliers,
        "step_cycles": max(network.step_cycles for network in networks.values()),
        "shared": [_unit_report(u) for u in kernel_set.binding.units if len(u.kernels) > 1],
    }


def _memory_ports(networks: Collection[Network]) -> Iterator[dict[str, Any]]:
    for number, ports in enumerate(zip(*map(plan_ports, networks), strict=True)):
        tensors = [
            f"{network.system.name}.{tensor}"
            for network, port in zip(networks, ports, strict=True)
            for tensor in port.tensors
        ]
        yield {
            "name": ports[0].name,
            "tensors": [LIST, *tensors] if number == TABLE_PORT else tensors,
        }


def _unit_report(unit: SharedUnit) -> dict[str, Any]:
    users: dict[str, list[str]] = {}
    for user in unit.users:
        users.setdefault(user.kernel, []).append(user.item.name)
    what: dict[str, Any]
    if unit.kind == "multipliers":
        what = {"kind": "matrix unit", "multipliers": unit.width}
    elif unit.kind == "lanes":
        what = {"kind": "vector unit", "operator": unit.family, "lanes": unit.width}
    elif unit.kind == "engine":
        loads = isinstance(unit.processes[0].operation, Load)
        what = {"kind": "DMA engine", "direction": "load" if loads else "store"}
    else:
        what = {"kind": "buffer", "words": unit.depth, "bits": unit.width}
    return what | {"users": users}


def describe_unit(unit: Mapping[str, Any]) -> str:
    """An entry of the report's `shared`, in a few words."""
    return _UNIT_TITLES[unit["kind"]].format(**unit)

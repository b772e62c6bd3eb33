"""The registers and the arrays in memory, as host code names them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from cosmotron.formats.format import FORMATS, MX_BLOCK
from cosmotron.ir.system import ZERO_POINT, System
from cosmotron.ops.scales import in_scale_order, scales_name
from cosmotron.plan.registers import Register, RegisterMap

_PARAM_TYPES = {"integer": "int32_t", "real": "float"}
_PROGRESS = "How many ended well, which after a fault is the number of its command; read-only"


@dataclass(frozen=True)
class HostRegister:
    """A register as host code declares it. A prefix keeps its identifier from being a keyword."""

    identifier: str
    register: Register
    meaning: str
    value: float | None = None
    """The spec's value, for a size or a parameter."""

    @property
    def c_type(self) -> str:
        return _PARAM_TYPES.get(self.register.kind, f"uint{self.register.bits}_t")


@dataclass(frozen=True)
class Extent:
    """The length of an axis: a size, divided by `block` and rounded up."""

    size: str
    fixed: int | None
    block: int = 1

    def spelled(self, size: str, divide: str) -> str:
        """The length as code, given the code for the size and the operator for floor division."""
        if self.fixed is not None:
            return str(-(-self.fixed // self.block))
        return size if self.block == 1 else f"(({size} + {self.block - 1}) {divide} {self.block})"

    def __str__(self) -> str:
        return self.size if self.block == 1 else f"ceil({self.size} / {self.block})"


@dataclass(frozen=True)
class HostArray:
    """A tensor's elements or its scales."""

    name: str
    is_output: bool
    format: str
    element_bytes: int
    extents: list[Extent]
    address: str
    strides: list[str]
    """These two hold the identifiers of the array's registers."""
    packed: bool = False
    """Two elements share a byte, which counts as one here."""

    @property
    def tensor(self) -> str:
        return self.name.partition(".")[0]


def host_arrays(report: Mapping[str, Any], registers: RegisterMap) -> Iterator[HostArray]:
    def extent(name: str) -> Extent:
        return Extent(name, None if name in registers.sizes else report["sizes"][name]["value"])

    def identifiers(name: str) -> tuple[str, list[str]]:
        strides = registers.strides[name]
        return _identifier(registers.addresses[name]), [_identifier(r) for r in strides]

    for name, tensor in report["tensors"].items():
        format, is_output = FORMATS[tensor["format"]], tensor["direction"] == "output"
        axes = [extent(size) for size in tensor["shape"]]
        stored = [*axes[:-1], replace(axes[-1], block=format.packed)]
        size, packed = format.stored_bytes, format.packed > 1
        yield HostArray(name, is_output, format.name, size, stored, *identifiers(name), packed)
        if "blocked_axis" in tensor:
            blocked = tensor["blocked_axis"] - len(axes)
            *leading, along, lines = in_scale_order(axes, blocked, axes[0])
            shape = [*leading, replace(along, block=MX_BLOCK), lines][: len(axes)]
            scales = scales_name(name)
            yield HostArray(scales, is_output, "E8M0", 1, shape, *identifiers(scales))


def _identifier(register: Register) -> str:
    """Names an address or stride register: stride 0 of `A.scales` is `scales_stride0_A`."""
    tensor, *part = register.name.split(".")
    axis = "" if register.axis is None else register.axis
    return "_".join([*part, f"{register.kind}{axis}", tensor])


def host_registers(registers: RegisterMap, system: System | None) -> list[HostRegister]:
    """Those of a kernel or, without a system, those that run a command list."""
    return [_host_register(system, register) for register in registers]


def _host_register(system: System | None, register: Register) -> HostRegister:
    kind, name = register.kind, register.name
    if kind == "address":
        return HostRegister(_identifier(register), register, f"The byte address of {name}")
    if kind == "stride":
        meaning = f"The distance in bytes along axis {register.axis} of {name}"
        return HostRegister(_identifier(register), register, meaning)
    if kind in ("count", "progress"):
        meaning = "The commands in the list" if kind == "count" else _PROGRESS
        return HostRegister(f"{kind}_{name}", register, meaning)
    if system and kind == "size":
        size = system.sizes[name]
        meaning = f"{name}, in elements: 1 to {register.limit}"
        meaning += f". The host sets it to {size.expression}" if size.expression else ""
        return HostRegister(f"size_{name}", register, meaning, size.value)
    if system and kind in _PARAM_TYPES:
        value = system.params[name].value
        meaning = f"The parameter {name}, as {'FP32' if kind == 'real' else 'a signed integer'}"
        if system.params[name].is_zero_point:
            meaning += f" from {ZERO_POINT.lowest} to {ZERO_POINT.largest}"
        return HostRegister(
            f"param_{name}", register, meaning, float(value) if kind == "real" else int(value)
        )
    meanings = {"status": "How the last run ended", "cycles": "The cycles that it took"}
    return HostRegister(name, register, f"{meanings[kind]}; read-only")

"""The FPGAs that designs are constrained, budgeted and synthesized for."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
)

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.inputs.description import Description, read_description
from cosmotron.inputs.limits import CLOCK_MHZ, PORTS
from cosmotron.inputs.yaml_reader import read_file
from cosmotron.ir.system import System
from cosmotron.ops.pairing import DSP48E2, DspBits
from cosmotron.plan.machine import REFERENCE, Machine, read_machine
from cosmotron.resources import CONSTRAINTS

USUAL_DEVICES = {"xilinx": "u250", "ecp5": "ecp5-85f"}
"""For each family, the device to take where the mapping names none of that family."""

_BUNDLED = CONSTRAINTS / "devices"
_USUAL_DSPS = {"xilinx": DSP48E2, "ecp5": (18, 18)}
_BLOCK_RAM_BYTES, _ULTRA_RAM_BYTES = 2 * 1024, 32 * 1024
_NAMES = ("title", "part", "board_part", "platform", "memory")

_LinkerName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_./:\[\]-]+$")]


class Device(Description):
    title: str = ""
    family: Literal["xilinx", "ecp5"] = "xilinx"
    part: str = Field(pattern=r"^[ -~]+$")
    """As the vendor's tools spell it."""
    clock: float = Field(100, ge=1, le=CLOCK_MHZ)
    """In MHz, for mappings that give none."""
    luts: PositiveInt
    flip_flops: PositiveInt | None = None
    dsps: PositiveInt
    dsp_bits: Annotated[list[PositiveInt], Field(min_length=2, max_length=2)] | None = None
    block_rams: NonNegativeInt | None = None
    """Of 18 Kbit."""
    ultra_rams: NonNegativeInt = 0
    ram_bytes: PositiveInt
    luts_a_lut6: PositiveFloat = 1
    """Older files have it. It has no effect, since each family's own LUTs are counted."""
    usable: float = Field(0.8, gt=0, le=1)
    """The share that a design may fill and still be routed."""
    board_part: str | None = Field(None, pattern=r"^[ -~]+$")
    """Vivado's name for a Zynq UltraScale+ board, for which `gen` then writes a PYNQ overlay."""
    platform: _LinkerName | None = None
    """A Vitis platform, for which `gen` then writes a link configuration."""
    banks: dict[_LinkerName, _LinkerName] = Field(default_factory=dict)
    """The platform's memory banks in the order in which ports take them, each with its SLR."""
    bus: Literal[32, 64, 128, 256, 512, 1024] | None = None
    """The bits of a memory port. Like `ports` and `memory`, it guides only `tune`."""
    ports: int = Field(1, ge=1, le=PORTS)
    memory: str | None = None
    """The timing behind each port: a bundled machine, or a machine file."""

    @property
    def dsp(self) -> DspBits:
        """`dsp_bits` or, without that key, those of the family."""
        first, second = self.dsp_bits or _USUAL_DSPS[self.family]
        return first, second

    @property
    def bytes_without_ultra_ram(self) -> int:
        """Only deep memories can use UltraRAM, so a budget cannot count on it."""
        if self.block_rams and self.ultra_rams:
            return min(self.ram_bytes, self.block_rams * _BLOCK_RAM_BYTES)
        return max(self.ram_bytes - self.ultra_rams * _ULTRA_RAM_BYTES, 0)

    @property
    def block_ram_count(self) -> int:
        """`block_rams` or, without that key, as many as hold the device's bytes."""
        if self.block_rams is None:
            return self.bytes_without_ultra_ram // _BLOCK_RAM_BYTES
        return self.block_rams

    @field_validator("dsp_bits", mode="before")
    @classmethod
    def _two_widths(cls, value: Any) -> Any:
        if value is None or isinstance(value, list):
            return value
        widths = re.fullmatch(r"([0-9]{1,4})\s*[xX\u00d7]\s*([0-9]{1,4})", str(value).strip())
        if not widths:
            raise ValueError("it takes two widths, such as 27 x 18")
        return [int(width) for width in widths.groups()]

    @field_validator("*", mode="before")
    @classmethod
    def _as_people_write_it(cls, value: Any, info: ValidationInfo) -> Any:
        """Data sheets give `Xilinx`, `117,120` and `200 MHz`."""
        if not isinstance(value, str) or info.field_name in _NAMES:
            return value
        text = value.strip().lower()
        if info.field_name == "clock":
            text = text.removesuffix("mhz").rstrip()
        elif info.field_name != "luts_a_lut6" and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text):
            text = text.replace(",", "")
        number = re.fullmatch(r"[0-9]{1,18}(\.[0-9]+)?", text)
        return (float if number[1] else int)(text) if number else text


def read_device(device: str | Path, position: Position | None = None) -> Device:
    return read_description(Device, _device_file(device, position))


def device_machine(device: str | Path, position: Position | None = None) -> Machine:
    """The timing of a device's memory, or the reference if its file gives none."""
    path = _device_file(device, position)
    if (memory := read_description(Device, path).memory) is None:
        return REFERENCE
    return read_machine(memory, in_rtl=True, position=read_file(path).at("memory").position)


def device_reference(device: str | Path, position: Position | None = None) -> str:
    """What names the same device from any folder: a bundled name, or a file's whole path."""
    path = _device_file(device, position)
    return path.stem if path.parent == _BUNDLED else str(path.resolve())


def _device_file(device: str | Path, position: Position | None) -> Path:
    """A file or, where there is none, that of the bundled device of this name.

    A file is looked for beside the one that names it, at `position`, and then in this folder.
    """
    position = position or Position("--device")
    for path in (Path(position.file).parent / device, Path(device)):
        if path.is_file():
            return path
    bundled = {path.stem: path for path in sorted(_BUNDLED.glob("*.yaml"))}
    if str(device).lower() not in bundled:
        cause = f"no file or bundled device is called '{device}'"
        raise CosmotronError(cause, position, suggest(str(device), bundled))
    return bundled[str(device).lower()]


def device_of(system: System) -> Device:
    """The mapping's device, with the mapping's clock."""
    mapping = system.mapping
    if mapping.device is None:
        device = usual_device("xilinx")
    else:
        device = read_device(mapping.device, mapping.origins.get("device", system.position))
    return device.model_copy(update={"clock": float(mapping.clock or device.clock)})


def for_family(system: System, family: str | None) -> System:
    """The system on the usual device of an FPGA family, unless its own device is of that family."""
    if family not in USUAL_DEVICES or device_of(system).family == family:
        return system
    return replace(system, mapping=replace(system.mapping, device=USUAL_DEVICES[family]))


def usual_device(family: str) -> Device:
    if family not in USUAL_DEVICES:
        cause = f"There is no target '{family}'."
        raise CosmotronError(cause, Position("--target"), suggest(family, USUAL_DEVICES))
    return read_description(Device, _BUNDLED / f"{USUAL_DEVICES[family]}.yaml")

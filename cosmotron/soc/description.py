"""What an SoC is built from, and what its builder tells us back. Nothing here needs LiteX."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from cosmotron.inputs.description import Description

DESCRIPTION_FILE = "description.json"
LAYOUT_FILE = "layout.json"
PINS_FILE = "pins.lpf"

SLOWEST_CLOCK_MHZ, FASTEST_CLOCK_MHZ = 10, 133
"""LiteDRAM runs no SDRAM faster."""
CYCLES_A_BYTE = 200
"""The firmware keeps up with a UART that delivers no faster. The bench sends at this pace."""

_Text = Annotated[str, Field(strict=False, coerce_numbers_to_str=True)]
"""YAML reads a revision such as 2.0 as a number."""


class Dram(Description):
    module: str
    """The name of a class in `litedram.modules`."""
    bits: Literal[8, 16, 32]
    """The data pins. LiteDRAM would hang if they were more than the kernel's bus has."""
    clock_phase: int = Field(90, ge=0, lt=360)
    """How many degrees the DRAM's clock lags the SoC's."""


class Board(Description):
    title: str = ""
    platform: str = Field(pattern=r"^[A-Za-z0-9_]+$")
    """The name of a module in `litex_boards.platforms`."""
    options: dict[str, _Text] = Field(default_factory=dict)
    """The arguments of its `Platform`."""
    clock: float = Field(50, ge=SLOWEST_CLOCK_MHZ, le=FASTEST_CLOCK_MHZ)
    """In MHz."""
    baud: int = Field(115_200, ge=9_600)
    dram: Dram
    reset: str | None = None
    reset_n: str | None = None
    """The platform's name for a button that resets when it is high, or when it is low."""
    held_high: list[str] = Field(default_factory=list)
    """The platform's names for pins that must be driven high."""

    @property
    def clock_hz(self) -> int:
        return round(self.clock * 1e6)


class KernelPorts(BaseModel, frozen=True):
    """All that the SoC's logic knows about a kernel."""

    module: str
    control_address_bits: int
    bus_bits: int
    masters: tuple[str, ...]


class SocDescription(BaseModel, frozen=True):
    board: Board
    kernel: KernelPorts


class Region(BaseModel, frozen=True):
    origin: int
    size: int


class DramModel(BaseModel, frozen=True):
    """The arrays of a simulated DRAM. Consecutive rows of addresses go round the banks."""

    banks: tuple[str, ...]
    row_bytes: int
    word_bytes: int


class Layout(BaseModel, frozen=True):
    """The names and addresses in a generated SoC."""

    module: str
    clock_hz: int
    """What the PLL makes, which may be 1% off what was asked for."""
    kernel_instance: str
    rom_file: str
    """The Verilog reads the firmware from this file, as words in hexadecimal."""
    regions: dict[str, Region]
    """`rom`, `sram`, `kernel`, and the DRAM as `main_ram`."""
    dram_model: DramModel | None = None

"""What an SoC is built from, and what its builder tells us back. Nothing here needs LiteX."""

from pydantic import BaseModel

DESCRIPTION_FILE = "description.json"
LAYOUT_FILE = "layout.json"


class Board(BaseModel, frozen=True):
    clock_hz: int
    dram_module: str
    """The name of a class in `litedram.modules`."""
    dram_bits: int
    """The data pins. LiteDRAM hangs if it moves more in a cycle than the kernel's bus holds."""


ULX3S = Board(clock_hz=50_000_000, dram_module="MT48LC16M16", dram_bits=16)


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
    kernel_instance: str
    rom_file: str
    """The Verilog reads the firmware from this file, as words in hexadecimal."""
    regions: dict[str, Region]
    """`rom`, `sram`, `kernel`, and the DRAM as `main_ram`."""
    dram_model: DramModel | None = None

"""Reads a board's description, and checks it against what LiteX knows of the board."""

import importlib
import pkgutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.inputs.description import read_description
from cosmotron.inputs.yaml_reader import read_file
from cosmotron.plan.devices import Device, read_device
from cosmotron.resources import CONSTRAINTS
from cosmotron.soc.description import CYCLES_A_BYTE, FASTEST_CLOCK_MHZ, SLOWEST_CLOCK_MHZ, Board

_USUAL_BOARD = "ulx3s-85f"
_BITS_A_BYTE = 10
"""With the start and the stop bit."""


@dataclass(frozen=True)
class BoardFile:
    board: Board
    path: Path

    def error(self, cause: str, remedy: str, *keys: str | int) -> CosmotronError:
        return CosmotronError(cause, read_file(self.path).at(*keys).position, remedy)

    def clocked(self, mhz: float | None, origin: Position | None) -> "BoardFile":
        """With another clock, or else its own, if the DRAM and the serial port can work at it."""
        clock = self.board.clock if mhz is None else mhz
        if not SLOWEST_CLOCK_MHZ <= clock <= FASTEST_CLOCK_MHZ:
            cause = f"The SoC's SDRAM cannot run at {clock:g} MHz."
            remedy = f"Give --clock from {SLOWEST_CLOCK_MHZ} to {FASTEST_CLOCK_MHZ}."
            raise CosmotronError(cause, origin, remedy)
        if clock < (least := self.board.baud / _BITS_A_BYTE * CYCLES_A_BYTE / 1e6):
            cause = f"At {clock:g} MHz the firmware cannot keep up with {self.board.baud} baud."
            remedy = f"Give a clock of {least:g} MHz or more, or a board with a lower `baud`."
            raise self.error(cause, remedy, "baud")
        return replace(self, board=self.board.model_copy(update={"clock": float(clock)}))

    def with_known_dram(self) -> Board:
        """The board, if LiteDRAM has its DRAM."""
        parts = vars(importlib.import_module("litedram.modules")).items()
        chips = {n: part for n, part in parts if hasattr(part, "nrows")}
        known = [name for name, chip in chips.items() if chip.memtype == "SDR"]
        if (name := self.board.dram.module) not in known:
            cause = f"LiteDRAM has no SDR SDRAM called '{name}'. The SoC takes no other kind."
            raise self.error(cause, suggest(name, known), "dram", "module")
        return self.board


def read_board(board: str | Path | None) -> BoardFile:
    """A file or, where there is none, the bundled board of this name."""
    path = Path(board or _bundled_file(_USUAL_BOARD))
    path = path if path.is_file() else _bundled_file(str(board))
    return BoardFile(read_description(Board, path), path)


def _bundled_file(name: str) -> Path:
    bundled = {path.stem: path for path in sorted(CONSTRAINTS.glob("boards/*.yaml"))}
    if name.lower() not in bundled:
        cause = f"no file or bundled board is called '{name}'"
        raise CosmotronError(cause, Position("--board"), suggest(name, bundled))
    return bundled[name.lower()]


def litex_platform(board: Board) -> Any:
    module = importlib.import_module(f"litex_boards.platforms.{board.platform}")
    return module.Platform(**board.options, toolchain="trellis")


def device_on(described: BoardFile) -> Device:
    """The board's FPGA, once LiteX's platform is seen to have all that the description names."""
    board, platform = described.with_known_dram(), _checked_platform(described)
    names = sorted({name for name, *_ in platform.constraint_manager.available})
    for needed in ("sdram", "sdram_clock", "serial"):
        if needed not in names:
            cause = f"{board.platform} has no pins called '{needed}'."
            raise described.error(cause, "The SoC needs SDR SDRAM and a UART.", "platform")
    named: list[tuple[Any, ...]] = [(board.reset, "reset"), (board.reset_n, "reset_n")]
    named += [(name, "held_high", number) for number, name in enumerate(board.held_high)]
    for name, *keys in named:
        if name is not None and name not in names:
            cause = f"{board.platform} has no pin called '{name}'."
            raise described.error(cause, suggest(name, names), *keys)
    pins = platform.request("sdram")
    if (bits := len(pins.dq)) != board.dram.bits:
        cause = f"The SDRAM of {board.platform} has {bits} data pins."
        raise described.error(cause, f"Write {bits}.", "dram", "bits")
    if not hasattr(pins, "dm"):
        cause = f"The SDRAM of {board.platform} has no byte masks, which the kernel's writes need."
        raise described.error(cause, "Choose another board.", "platform")
    size = platform.device.split("-")[1]
    return read_device(f"ecp5-{size}").model_copy(update={"part": platform.device})


def _checked_platform(described: BoardFile) -> Any:
    board, package = described.board, importlib.import_module("litex_boards.platforms")
    folder = Path(package.__path__[0])
    modules = (module.name for module in pkgutil.iter_modules(package.__path__))
    known = [name for name in modules if b"LFE5U" in (folder / f"{name}.py").read_bytes()]
    if board.platform not in known:
        cause = f"LiteX has no ECP5 board called '{board.platform}'."
        raise described.error(cause, suggest(board.platform, known), "platform")
    try:
        return litex_platform(board)
    except (AssertionError, KeyError, TypeError, ValueError):
        cause = f"{board.platform} does not take these options."
        remedy = f"See `Platform` in {folder / board.platform}.py."
        raise described.error(cause, remedy, "options") from None

"""The platform of an ECP5 board: its PLL, and the pins of its SDRAM and its serial port.

As a program, it reads a description in the current folder and writes the SoC there.
"""

from contextlib import chdir
from pathlib import Path
from typing import Any

from litedram.phy import GENSDRPHY
from litex.build.io import DDROutput
from litex.soc.cores.clock import ECP5PLL
from migen import ClockDomain, Module, Signal

from cosmotron.soc.boards import litex_platform
from cosmotron.soc.description import (
    DESCRIPTION_FILE,
    LAYOUT_FILE,
    PINS_FILE,
    Board,
    SocDescription,
)
from cosmotron.soc.system import KernelSoc


def write_soc(description: SocDescription, folder: Path) -> None:
    platform = litex_platform(description.board)
    board = _with_clock_of_pll(description.board, platform)
    description = description.model_copy(update={"board": board})
    phy = GENSDRPHY(platform.request("sdram"), board.clock_hz)
    soc = KernelSoc(description, platform, _clocks(board, platform), phy, uart="serial")
    soc.comb += [platform.request(pin).eq(1) for pin in board.held_high]
    layout, names = soc.write_verilog(folder / "verilog")
    soc.write_headers(folder / "include")
    toolchain = platform.toolchain
    toolchain.named_sc, toolchain.named_pc = platform.resolve_signals(names)
    toolchain._build_name = Path(PINS_FILE).stem
    with chdir(folder / "verilog"):
        toolchain.build_io_constraints()
    (folder / LAYOUT_FILE).write_text(layout.model_dump_json())


def _pll(platform: Any, oscillator: Any) -> Any:
    pll, hz = ECP5PLL(), 1e9 / platform.default_clk_period
    # Some boards' oscillators are slower than LiteX lets the phase detector be by default.
    slowest, fastest = pll.pfd_freq_range
    pll.pfd_freq_range = min(slowest, hz), fastest
    pll.register_clkin(oscillator, hz)
    return pll


def _with_clock_of_pll(board: Board, platform: Any) -> Board:
    """The DRAM's timing and the baud rate must follow the clock that the PLL really makes."""
    trial = _pll(platform, Signal(name="oscillator"))
    trial.create_clkout(ClockDomain("trial"), board.clock_hz)
    return board.model_copy(update={"clock": trial.compute_config()["clko0_freq"] / 1e6})


def _clocks(board: Board, platform: Any) -> Any:
    """The SoC's clock and the DRAM's. The SoC stays in reset until the PLL has locked."""
    crg, pll = Module(), _pll(platform, platform.request(platform.default_clk_name))
    soc, dram = ClockDomain("sys"), ClockDomain("dram")
    crg.clock_domains += [soc, dram]
    crg.submodules += pll
    pll.create_clkout(soc, board.clock_hz, margin=1e-6)
    pll.create_clkout(dram, board.clock_hz, board.dram.clock_phase, margin=1e-6, with_reset=False)
    pressed = platform.request(board.reset) if board.reset else 0
    crg.comb += pll.reset.eq(pressed | (~platform.request(board.reset_n) if board.reset_n else 0))
    crg.specials += DDROutput(1, 0, platform.request("sdram_clock"), dram.clk)
    return crg


if __name__ == "__main__":
    write_soc(SocDescription.model_validate_json(Path(DESCRIPTION_FILE).read_bytes()), Path.cwd())

"""The simulated platform: a model in place of the DRAM chip, and a UART of whole bytes.

As a program, it reads a description in the current folder and writes the SoC there.
"""

from pathlib import Path
from typing import Any

from litedram.phy.model import BankModel, SDRAMPHYModel
from litex.build.generic_platform import Pins, Subsignal
from litex.build.io import CRG
from litex.build.sim import SimPlatform
from migen import Memory

from cosmotron.soc.description import DESCRIPTION_FILE, LAYOUT_FILE, DramModel, SocDescription
from cosmotron.soc.system import KernelSoc, dram_module


def write_soc(description: SocDescription, folder: Path) -> None:
    board = description.board
    serial = [
        Subsignal(f"{stream}_{name}", Pins(bits))
        for stream in ("source", "sink")
        for name, bits in (("valid", 1), ("ready", 1), ("data", 8))
    ]
    pins = [("clock", 0, Pins(1)), ("reset", 0, Pins(1)), ("serial", 0, *serial)]
    platform = SimPlatform("SIM", pins)
    crg = CRG(platform.request("clock"), platform.request("reset"))
    chip = dram_module(board)
    phy = SDRAMPHYModel(chip, data_width=board.dram.bits, clk_freq=board.clock_hz)
    banks = _bank_arrays(phy)
    soc = KernelSoc(description, platform, crg, phy, uart="sim")
    soc.add_config("BIOS_NO_DELAYS")  # The model needs no time to power up.
    # A block for each signal: Verilator takes LiteX's larger blocks for combinational loops.
    layout, names = soc.write_verilog(folder / "verilog", regular_comb=False)
    soc.write_headers(folder / "include")
    model = DramModel(
        banks=tuple(map(names.get_name, banks)),
        row_bytes=chip.ncols * board.dram.bits // 8,
        word_bytes=banks[0].width // 8,
    )
    layout = layout.model_copy(update={"dram_model": model})
    (folder / LAYOUT_FILE).write_text(layout.model_dump_json())


def _bank_arrays(phy: Any) -> list[Any]:
    banks = [module for _, module in phy._submodules if isinstance(module, BankModel)]
    return [part for bank in banks for part in bank._fragment.specials if isinstance(part, Memory)]


if __name__ == "__main__":
    write_soc(SocDescription.model_validate_json(Path(DESCRIPTION_FILE).read_bytes()), Path.cwd())

"""The SoC in LiteX, on any platform. Only a platform's own process imports this."""

import shutil
from pathlib import Path
from typing import Any

import litex.soc
from litedram import modules
from litedram.frontend.axi import LiteDRAMAXI2Native
from litedram.init import get_sdram_phy_c_header
from litex.soc.cores.cpu import vexriscv
from litex.soc.integration import export
from litex.soc.integration.soc import SoCRegion
from litex.soc.integration.soc_core import SoCCore
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.axi import AXIInterface, AXILiteInterface
from migen import ClockSignal, Instance, ResetSignal

from cosmotron.soc.description import Board, KernelPorts, Layout, Region, SocDescription

_KERNEL_ORIGIN = 0x8000_0000
_ROM_BYTES = 0x2000
_SRAM_BYTES = 0x2000

_WISHBONE_REQUEST = ("adr", "we", "sel", "dat_w")
_BURST = ("id", "addr", "len", "size", "burst")
_AXI_FIELDS = {
    "aw": _BURST,
    "w": ("data", "strb", "last"),
    "b": ("id", "resp"),
    "ar": _BURST,
    "r": ("id", "data", "resp", "last"),
}
_AXI_LITE_FIELDS = {
    "aw": ("addr",),
    "w": ("data", "strb"),
    "b": ("resp",),
    "ar": ("addr",),
    "r": ("data", "resp"),
}


def dram_module(board: Board) -> Any:
    return getattr(modules, board.dram.module)(board.clock_hz, "1:1")


class KernelSoc(SoCCore):
    """A VexRiscv core, a UART and LiteDRAM, with a crossbar port for each master of the kernel.

    A platform brings the clock and reset generator, the DRAM's PHY and the kind of UART.
    Nothing caches data, so the core and the kernel always see the same memory.
    """

    def __init__(
        self, description: SocDescription, platform: Any, crg: Any, phy: Any, uart: str
    ) -> None:
        board = description.board
        super().__init__(
            platform,
            board.clock_hz,
            cpu_type="vexriscv",
            cpu_variant="minimal",
            integrated_rom_size=_ROM_BYTES,
            integrated_rom_init=[0],  # So that the Verilog reads the ROM from a file.
            integrated_sram_size=_SRAM_BYTES,
            uart_name=uart,
            uart_baudrate=board.baud,
            with_ctrl=False,
            with_timer=False,
        )
        self.crg = crg
        self.sdrphy = phy
        self.add_sdram(phy=phy, module=dram_module(board), l2_cache_size=0)
        self.module_name = f"soc_of_{description.kernel.module}"
        self.kernel_instance = self._add_kernel(description.kernel)
        for name in ("main_ram", "kernel"):
            self.bus.slaves[name] = self._behind_registers(self.bus.slaves[name])

    def _behind_registers(self, slave: Any) -> Any:
        """The core stalls on an acknowledge within the cycle, so a late one would set the clock."""
        front = wishbone.Interface.like(slave)
        asks = front.cyc & front.stb & ~front.ack & ~slave.ack
        self.sync += [getattr(slave, name).eq(getattr(front, name)) for name in _WISHBONE_REQUEST]
        self.sync += [slave.cyc.eq(asks), slave.stb.eq(asks)]
        self.sync += [front.ack.eq(slave.stb & slave.ack), front.dat_r.eq(slave.dat_r)]
        return front

    def _add_kernel(self, kernel: KernelPorts) -> Any:
        control = AXILiteInterface()
        region = SoCRegion(_KERNEL_ORIGIN, 1 << kernel.control_address_bits, cached=False)
        self.bus.add_slave("kernel", control, region)
        pins = _pins("s_axi_control", control, _AXI_LITE_FIELDS, is_master=False)
        for address in ("i_s_axi_control_awaddr", "i_s_axi_control_araddr"):
            pins[address] = pins[address][: kernel.control_address_bits]
        for name in kernel.masters:
            master = AXIInterface(data_width=kernel.bus_bits, address_width=64)
            port = self.sdram.crossbar.get_port(data_width=kernel.bus_bits)
            origin = self.bus.regions["main_ram"].origin
            self.submodules += LiteDRAMAXI2Native(master, port, base_address=origin)
            pins |= _pins(name, master, _AXI_FIELDS, is_master=True)
        instance = Instance(
            kernel.module, name="kernel", i_ap_clk=ClockSignal(), i_ap_rst_n=~ResetSignal(), **pins
        )
        self.specials += instance
        return instance

    def write_verilog(self, folder: Path, **options: Any) -> tuple[Layout, Any]:
        """Writes the SoC and its core. Also gives the namespace in which LiteX named its parts."""
        self.finalize()
        fragment = self.get_fragment()
        self.platform.finalize(fragment)
        verilog = self.platform.get_verilog(fragment, name=self.module_name, **options)
        folder.mkdir()
        for name, text in {"soc.v": verilog.main_source, **verilog.data_files}.items():
            (folder / name).write_text(text, encoding="utf-8")
        for source, *_ in self.platform.sources:
            shutil.copy(source, folder)
        layout = Layout(
            module=self.module_name,
            clock_hz=self.sys_clk_freq,
            kernel_instance=verilog.ns.get_name(self.kernel_instance),
            rom_file=f"{self.module_name}_{verilog.ns.get_name(self.rom.mem)}.init",
            regions={n: Region(origin=r.origin, size=r.size) for n, r in self.bus.regions.items()},
        )
        return layout, verilog.ns

    def write_headers(self, folder: Path) -> None:
        """Writes LiteX's C headers for the peripherals and for starting the DRAM."""
        dram = self.sdram.controller.settings
        generated = {
            "soc.h": export.get_soc_header(self.constants),
            "csr.h": export.get_csr_header(self.csr_regions, self.constants),
            "sdram_phy.h": get_sdram_phy_c_header(dram.phy, dram.timing, dram.geom),
        }
        (folder / "generated").mkdir(parents=True)
        for name, text in generated.items():
            (folder / "generated" / name).write_text(text, encoding="utf-8")
        shutil.copytree(Path(litex.soc.__path__[0], "software", "include", "hw"), folder / "hw")
        for header in Path(vexriscv.__path__[0]).glob("*.h"):
            shutil.copy(header, folder)


def _pins(
    prefix: str, bus: Any, fields: dict[str, tuple[str, ...]], is_master: bool
) -> dict[str, Any]:
    """The arguments of an `Instance` that join one of its AXI interfaces to `bus`."""
    pins = {}
    for channel, payload in fields.items():
        sends = is_master == (channel in ("aw", "w", "ar"))
        for field in ("valid", "ready", *payload):
            direction = "o" if sends != (field == "ready") else "i"
            pins[f"{direction}_{prefix}_{channel}{field}"] = getattr(getattr(bus, channel), field)
    return pins

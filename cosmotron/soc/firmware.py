"""Compiles the core's program: a design's C driver, under a loop that serves the serial port."""

import zlib
from pathlib import Path

import numpy as np

from cosmotron.progress import announce
from cosmotron.project.design import Design, Generated, write_files
from cosmotron.project.host import host_registers
from cosmotron.soc import protocol
from cosmotron.soc.gateware import Gateware
from cosmotron.soc.requirements import find_soc_tools
from cosmotron.soc.templates import soc_files
from cosmotron.tools.cache import cached, digest
from cosmotron.tools.process import build_step

_OPTIONS = (
    *("-march=rv32i", "-mabi=ilp32", "-Os", "-ffreestanding", "-nostdlib", "-I.", "-Ilitex"),
    *("-ffunction-sections", "-Wl,--gc-sections", "-T", "firmware.ld"),
)
_ONES = 0xFFFF_FFFF


def fingerprint(design: Generated) -> bytes:
    """What tells a host that the SoC holds this design's Verilog and driver."""
    return bytes.fromhex(digest(design.under("rtl/", f"host/{design.report['top']}_driver.")))


def build_firmware(design: Generated, gateware: Gateware) -> str:
    """The text of the ROM's file. No size, address or parameter of a job is in it."""
    tools, top = find_soc_tools(), design.report["top"]
    system = design.system if isinstance(design, Design) else None
    arguments = [f for f in host_registers(design.registers, system) if f.register.writable]
    sources = soc_files(
        "firmware",
        top=top,
        regions=gateware.layout.regions,
        arguments=arguments,
        protocol=protocol,
        fingerprint=fingerprint(design),
        crc_table=[zlib.crc32(bytes([byte]), _ONES) ^ _ONES for byte in range(256)],
    )
    sources |= {f"litex/{name}": text for name, text in gateware.headers.items()}
    sources |= design.under(f"host/{top}_driver.")
    units = ["start.S", "main.c", "frames.c", f"host/{top}_driver.c"]
    compile = [str(tools.compiler.path), *_OPTIONS, *units, "-lgcc", "-o", "firmware.elf"]
    extract = [str(tools.objcopy), "-O", "binary", "firmware.elf", "firmware.bin"]

    def fill(entry: Path) -> None:
        announce("Compiling the firmware")
        write_files(sources, entry)
        for command in (compile, extract):
            build_step("Compiling the firmware", command, entry, tools.compiler.environment())

    entry = cached("firmware", digest(sources, tools.compiler.version, *compile), fill)
    return "".join(f"{word:08x}\n" for word in np.fromfile(entry / "firmware.bin", "<u4"))

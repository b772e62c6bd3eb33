"""Counts the cells of a netlist as resources of the device, by part of the design."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cache

from cosmotron.plan.devices import Device
from cosmotron.results import Area, Part
from cosmotron.rtl.verilog.datasheet import module_kinds

Cells = Mapping[str, Mapping[str, int]]
"""For each module, how many it holds of each primitive and of each other module."""

_RESOURCES = [
    # An inverter that Yosys leaves over takes a LUT on the device.
    (r"LUT\d|INV", "logic_luts", 1),
    (r"CCU2C", "logic_luts", 2),
    (r"SRL.*", "shift_register_luts", 1),
    (r"RAM(32|64)X1S", "ram_luts", 1),
    (r"RAM(32|64)X1D|RAM128X1S", "ram_luts", 2),
    (r"RAM(32|64)M|RAM128X1D|RAM256X1S", "ram_luts", 4),
    (r"RAM(32M16|64M8|32X16DR8|64X8SW|256X1D|512X1S)", "ram_luts", 8),
    (r"TRELLIS_DPR16X4", "ram_luts", 6),  # Four hold the bits, and the write port takes two.
    (r"FD[RSCP]E(_1)?|TRELLIS_FF", "flip_flops", 1),
    (r"DSP48.*|MULT18X18D", "dsps", 1),
    (r"RAMB18E\d|P?DPW?16KD", "block_rams", 1),
    (r"RAMB36E\d", "block_rams", 2),
    (r"URAM288", "ultra_rams", 1),
]
LIMITED = {
    "luts": "LUTs",
    "flip_flops": "flip-flops",
    "dsps": "DSPs",
    "block_rams": "block RAMs",
    "ultra_rams": "UltraRAMs",
}


def area_of(primitives: Mapping[str, int]) -> Area:
    total: Counter[str] = Counter()
    for cell, count in primitives.items():
        for pattern, resource, size in _RESOURCES:
            if re.fullmatch(pattern, cell):
                total[resource] += count * size
    luts = total["logic_luts"] + total["shift_register_luts"] + total["ram_luts"]
    return Area(luts=luts, **total)


def kinds_in(files: Mapping[str, bytes]) -> dict[str, str]:
    return dict(pair for text in files.values() for pair in module_kinds(text))


def census(
    cells: Cells,
    top: str,
    kinds: Mapping[str, str],
    measure: Callable[[Mapping[str, int]], Area] = area_of,
) -> tuple[dict[str, int], list[Part]]:
    """The design's primitives, and its parts, each before those within it and the largest first.

    Modules of one kind make one part, as all FIFOs do. One that is not in `kinds` goes by its name,
    without the design's prefix or a closing number.
    """
    affixes = rf"^{re.escape(top)}_([0-9a-f]{{6}}_)?|_\d+$"

    @cache
    def primitives(module: str) -> Counter[str]:
        total: Counter[str] = Counter()
        for cell, count in cells[module].items():
            inside = primitives(cell) if cell in cells else {cell: 1}
            total.update({name: count * each for name, each in inside.items()})
        return total

    def parts(path: str, copies: Counter[str]) -> list[Part]:
        total: Counter[str] = Counter()
        by_kind: dict[str, Counter[str]] = defaultdict(Counter)
        for module, count in copies.items():
            total.update({name: count * each for name, each in primitives(module).items()})
            for cell, each in cells[module].items():
                if cell in cells:
                    by_kind[kinds.get(cell) or re.sub(affixes, "", cell)][cell] += count * each
        inner = [parts(f"{path}/{kind}", modules) for kind, modules in by_kind.items()]
        inner.sort(key=lambda group: (-group[0].area.luts, -group[0].area.cell_area, group[0].path))
        return [Part(path, copies.total(), measure(total)), *(p for group in inner for p in group)]

    return dict(sorted(primitives(top).items())), parts(top, Counter({top: 1}))


def capacity(device: Device) -> dict[str, int]:
    return {name: most for name in LIMITED if (most := getattr(device, name)) is not None}

"""Runs synthesis and place and route, and gathers their figures."""

from collections.abc import Mapping
from dataclasses import replace

from cosmotron.plan.devices import Device, usual_device
from cosmotron.project.design import Design
from cosmotron.results import SynthesisResult
from cosmotron.rtl.verilog.datasheet import module_kinds
from cosmotron.synthesis.area import capacity, census
from cosmotron.synthesis.nextpnr import TIMING, part_options, place_and_route, read_timing
from cosmotron.synthesis.yosys import map_cells, read_cells
from cosmotron.tools.programs import YOSYS, find, find_nextpnr


def synthesize_design(
    design: Design, target: str | None, *, route: bool, seed: int, flatten: bool
) -> SynthesisResult:
    """On the mapping's device if that is of the `target` family, and else on the usual one."""
    device = Device.model_validate(design.report["device"])
    if target not in (None, device.family):
        device = usual_device(str(target))
        device = device.model_copy(update={"clock": design.system.mapping.clock or device.clock})
    verilog = {n: text for n, text in design.under("rtl/").items() if n.endswith((".v", ".sv"))}
    result = synthesize_verilog(
        verilog, design.report["top"], device, route=route, seed=seed, flatten=flatten
    )
    return replace(result, multipliers=design.report["multipliers"])


def synthesize_verilog(
    files: Mapping[str, str | bytes],
    top: str,
    device: str | Device = "xilinx",
    *,
    route: bool = True,
    seed: int = 1,
    flatten: bool = False,
) -> SynthesisResult:
    """The figures of any Verilog, given by file name, on a device or on a family's usual one.

    Only an ECP5 is placed and routed, by the clock `clk` or `ap_clk`, and only if the design fits.
    """
    device = usual_device(device) if isinstance(device, str) else device
    yosys = find(YOSYS)
    nextpnr = find_nextpnr() if route and device.family == "ecp5" else None
    if nextpnr:
        part_options(device)
    sources = {n: text.encode() if isinstance(text, str) else text for n, text in files.items()}
    mapped = map_cells(yosys, sources, top, device, flatten)
    kinds = dict(pair for text in sources.values() for pair in module_kinds(text))
    primitives, parts = census(read_cells(mapped), top, kinds)
    result = SynthesisResult(
        target=device.family,
        part=device.part,
        capacity=capacity(device),
        parts=tuple(parts),
        primitives=primitives,
        clock_mhz=device.clock,
        tools={"yosys": yosys.version},
        logs=(mapped / "yosys.log",),
    )
    if nextpnr is None or not result.fits:
        return result
    routed = place_and_route(nextpnr, mapped, top, device, seed)
    rate, path = read_timing(routed, mapped, top)
    return replace(
        result,
        fmax_mhz=rate,
        critical_path=tuple(path),
        tools={**result.tools, "nextpnr": nextpnr.version},
        logs=(*result.logs, routed / "nextpnr.log", routed / TIMING),
    )

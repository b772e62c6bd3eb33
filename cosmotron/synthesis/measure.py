"""Runs synthesis and place and route, and gathers their figures."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.plan.devices import USUAL_DEVICES, Device, usual_device
from cosmotron.project.design import Generated
from cosmotron.results import SynthesisResult
from cosmotron.synthesis.area import capacity, census, kinds_in
from cosmotron.synthesis.asic import read_liberty, synthesize_cells
from cosmotron.synthesis.nextpnr import LOG, TIMING, part_options, place_and_route, read_timing
from cosmotron.synthesis.yosys import map_cells, read_cells
from cosmotron.tools.programs import YOSYS, find, find_nextpnr


def check_target(target: str | None, liberty: Path | None) -> None:
    targets = [*USUAL_DEVICES, "asic"]
    if target not in (None, *targets):
        cause = f"There is no target '{target}'."
        raise CosmotronError(cause, Position("--target"), suggest(str(target), targets))
    if liberty is None and target == "asic":
        cause = "The target asic needs a library of cells."
        raise CosmotronError(cause, Position("--target"), "Add --liberty FILE.")
    if liberty is not None:
        if target not in (None, "asic"):
            cause = f"The target {target} takes no library of cells."
            raise CosmotronError(cause, Position("--liberty"), "Give --target asic.")
        read_liberty(liberty)


def synthesize_design(
    design: Generated,
    target: str | None,
    *,
    route: bool,
    seed: int,
    flatten: bool,
    liberty: Path | None = None,
    clock: float | None = None,
) -> SynthesisResult:
    """On the mapping's device if that is of the `target` family, and else on the usual one.

    With `liberty`, on that file's cells. `clock` is the rate that the mapping asks for.
    """
    device, top = Device.model_validate(design.report["device"]), design.report["top"]
    verilog = {n: text for n, text in design.under("rtl/").items() if n.endswith((".v", ".sv"))}
    if liberty is not None:
        result = synthesize_cells(verilog, top, liberty, device.clock, timed=route, flatten=flatten)
        return replace(result, multipliers=design.report["multipliers"])
    if target not in (None, device.family):
        device = usual_device(str(target))
        device = device.model_copy(update={"clock": clock or device.clock})
    result = synthesize_verilog(verilog, top, device, route=route, seed=seed, flatten=flatten)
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
    primitives, parts = census(read_cells(mapped), top, kinds_in(sources))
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
        logs=(*result.logs, routed / LOG, routed / TIMING),
    )

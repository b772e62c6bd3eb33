"""Finds the longest path through a netlist of standard cells, with OpenSTA."""

import re
import shutil
from pathlib import Path

from cosmotron.errors import CosmotronError
from cosmotron.progress import announce
from cosmotron.results import PathStep
from cosmotron.tools.cache import cached, digest
from cosmotron.tools.process import execute
from cosmotron.tools.programs import Tool, probe

LIBERTY, NETLIST = "cells.lib", "netlist.v"
MISSING = (
    "OpenSTA is not installed, so no path was timed. "
    "Run `sudo apt-get install opensta`, or put its program sta on the PATH."
)

_PERIOD_NS = 1000
_SCRIPT = """\
read_liberty {liberty}
read_verilog {netlist}
link_design {top}
set_cmd_units -time ns
create_clock -name clock -period {period} [get_ports -quiet {{clk ap_clk}}]
foreach port [all_inputs] {{
  if {{[get_full_name $port] ni {{clk ap_clk}}}} {{ set_input_delay 0 -clock clock $port }}
}}
foreach port [all_outputs] {{
  if {{![regexp {{(RD|WR)_CLK}} [get_full_name $port]]}} {{ set_output_delay 0 -clock clock $port }}
}}
report_checks -path_delay max -digits 3
"""


def find_opensta() -> Tool | None:
    found = shutil.which("sta")
    return probe(Path(found).absolute(), "-version") if found else None


def time_paths(sta: Tool, mapped: Path, top: str) -> Path:
    """The cached report on the netlist in `mapped`. Ports count as registers without delay."""
    script = _SCRIPT.format(liberty=LIBERTY, netlist=NETLIST, top=top, period=_PERIOD_NS)

    def fill(entry: Path) -> None:
        announce("Timing the paths with OpenSTA")
        (entry / "paths.tcl").write_text(script)
        command = [str(sta.path), "-no_init", "-no_splash", "-exit", str(entry / "paths.tcl")]
        finished = execute(command, mapped, sta.environment())
        errors = [line for line in finished.lines if line.startswith("Error")]
        if finished.code or errors:
            raise CosmotronError(
                f"OpenSTA failed:\n  {errors[0] if errors else finished.tail(3)}",
                remedy="Check the Liberty file, or add --no-route for the area alone.",
            )
        (entry / "opensta.log").write_text("\n".join(finished.lines) + "\n")

    return cached("synthesis", digest(mapped.name, script, str(sta)), fill) / "opensta.log"


def read_longest_path(log: Path) -> tuple[PathStep, ...]:
    """Its two ends. The time of the second includes the set-up time."""
    pattern = r"Startpoint: (\S+).*?Endpoint: (\S+).*?(\S+) +slack"
    if not (found := re.search(pattern, log.read_text(), re.S)):
        return ()
    start, end = (re.sub(r"\$_\w*DFF\w*|\\", "", name) for name in found.group(1, 2))
    return PathStep(start, 0.0), PathStep(end, round(_PERIOD_NS - float(found[3]), 3))

"""A generated design: its files and its report, held in memory."""

import hashlib
import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosmotron.hls.emit import emit_hls, hls_multipliers
from cosmotron.ir.network import Network
from cosmotron.ir.system import System
from cosmotron.plan.devices import Device, device_of
from cosmotron.plan.registers import RegisterMap
from cosmotron.progress import announce
from cosmotron.project.identity import available_on, hardware_of, module_prefix, verilog_key
from cosmotron.project.report import network_report
from cosmotron.project.templates import project_files, simulation_files
from cosmotron.rtl.emit import emit_rtl
from cosmotron.schedule import build_network
from cosmotron.tools.cache import cached


@dataclass(frozen=True)
class Design:
    system: System
    report: Mapping[str, Any]
    files: Mapping[str, bytes]
    """By path within the design's folder. The report is not among them."""

    @property
    def registers(self) -> RegisterMap:
        return RegisterMap.from_json(self.report["registers"])

    @property
    def limits(self) -> dict[str, int]:
        """The largest value of each size on which storage depends."""
        sizes = self.report["sizes"].items()
        return {name: size["limit"] for name, size in sizes if size["kind"] == "bounded"}

    def under(self, *prefixes: str) -> dict[str, bytes]:
        return {path: text for path, text in self.files.items() if path.startswith(prefixes)}


def file_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def build_design(
    system: System,
    back_ends: Collection[str] = ("rtl", "hls", "project"),
    hls_job: Callable[[Network], Mapping[str, bytes]] | None = None,
) -> Design:
    """Schedules a system and emits it through the given back ends. `project` needs `rtl`.

    `hls_job` gives the files of a job for the HLS test bench.
    """
    device = device_of(system)
    network = build_network(system)
    report = network_report(network) | {"device": device.model_dump()}
    texts: dict[str, str] = {}
    if "rtl" in back_ends:
        rtl = _emit_rtl(network, device)
        verilog = rtl.pop("files")
        report |= rtl
        texts |= {f"rtl/{name}": text for name, text in verilog.items()}
        texts |= simulation_files(system, report, verilog)
        if "project" in back_ends:
            texts |= project_files(system, report, verilog)
    job = hls_job(network) if hls_job else {}
    if "hls" in back_ends:
        report["hls_multipliers"] = hls_multipliers(network)
        texts |= {f"hls/{name}": text for name, text in emit_hls(network, job).items()}
    files = {name: text.encode() for name, text in texts.items()}
    files = dict(sorted((files | {f"hls/{name}": data for name, data in job.items()}).items()))
    report["files"] = {name: file_hash(content) for name, content in files.items()}
    return Design(system, report, files)


def _emit_rtl(network: Network, device: Device) -> dict[str, Any]:
    hardware = hardware_of(network, device)
    prefix, available = module_prefix(network), available_on(device)

    def fill(folder: Path) -> None:
        announce("Writing Verilog")
        rtl = emit_rtl(hardware, prefix, available)
        fields = ("top", "other_multipliers", "storage_bytes", "channels", "files")
        (folder / "rtl.json").write_text(json.dumps({name: getattr(rtl, name) for name in fields}))

    entry = cached("rtl", verilog_key(hardware, prefix, available), fill)
    return {"module_prefix": prefix, **json.loads((entry / "rtl.json").read_text())}

"""A generated design: its files and its report, held in memory."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cosmotron.errors import Position
from cosmotron.hls.emit import emit_hls
from cosmotron.ir.network import Network
from cosmotron.ir.system import System
from cosmotron.plan.command_list import ListFormat
from cosmotron.plan.devices import device_of
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.plan.registers import RegisterMap
from cosmotron.progress import announce
from cosmotron.project.identity import available_on, hardware_of, module_prefix, verilog_key
from cosmotron.project.report import network_report
from cosmotron.project.templates import project_files, simulation_files
from cosmotron.rtl.emit import Rtl, emit_rtl
from cosmotron.schedule import build_network
from cosmotron.tools.cache import cached

HlsJob = Callable[[Network], Mapping[str, bytes]]
"""Gives the files of a job for the HLS test bench."""


@dataclass(frozen=True)
class Generated:
    """What `gen` writes into a folder."""

    report: Mapping[str, Any]
    files: Mapping[str, bytes]
    """By path within the design's folder. The report is not among them."""

    @property
    def registers(self) -> RegisterMap:
        return RegisterMap.from_json(self.report["registers"])

    def under(self, *prefixes: str) -> dict[str, bytes]:
        return {path: text for path, text in self.files.items() if path.startswith(prefixes)}


@dataclass(frozen=True)
class Design(Generated):
    """That of one kernel."""

    system: System
    accelerator: AcceleratorDesign | None = None
    """If the kernel is one of several. Only its HLS code is then its own."""

    @property
    def limits(self) -> dict[str, int]:
        """The largest value of each size on which storage depends."""
        sizes = self.report["sizes"].items()
        return {name: size["limit"] for name, size in sizes if size["kind"] == "bounded"}


@dataclass(frozen=True)
class AcceleratorDesign(Generated):
    """That of several kernels, which run from a command list."""

    kernel_set: KernelSet

    @property
    def list_format(self) -> ListFormat:
        kernels = self.report["kernels"].items()
        return ListFormat({name: RegisterMap.from_json(k["registers"]) for name, k in kernels})

    def kernel(self, name: str) -> Design:
        system, folder = self.kernel_set.kernel(name, Position("--kernel")), f"hls/{name}/"
        files = {"hls/" + n.removeprefix(folder): text for n, text in self.under(folder).items()}
        report = self.report["kernels"][name] | {"multipliers": self.report["multipliers"]}
        return Design(report, files, system, self)


def file_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def build_design(
    system: System,
    back_ends: Collection[str] = ("rtl", "hls", "project"),
    hls_job: HlsJob | None = None,
) -> Design:
    """Schedules a system and emits it through the given back ends. `project` needs `rtl`."""
    device = device_of(system)
    network = build_network(system)
    report = network_report(network) | {"device": device.model_dump()}
    files: dict[str, bytes] = {}
    if "rtl" in back_ends:
        hardware = hardware_of(network, device)
        prefix, available = module_prefix(network), available_on(device)
        key = verilog_key(hardware, prefix, available)
        report |= cached_rtl(key, prefix, lambda: emit_rtl(hardware, prefix, available))
        files |= hardware_files({system.name: system}, report, "project" in back_ends)
    if "hls" in back_ends:
        files |= {f"hls/{name}": content for name, content in hls_files(network, hls_job).items()}
    return Design(*sealed(report, files), system)


def hardware_files(
    kernels: Mapping[str, System], report: dict[str, Any], with_project: bool
) -> dict[str, bytes]:
    """The Verilog, which it takes out of the report, and the files around it."""
    verilog = report.pop("files")
    texts = {f"rtl/{name}": text for name, text in verilog.items()}
    texts |= simulation_files(kernels, report, verilog)
    if with_project:
        texts |= project_files(kernels, report, verilog)
    return {name: text.encode() for name, text in texts.items()}


def hls_files(network: Network, hls_job: HlsJob | None) -> dict[str, bytes]:
    job = hls_job(network) if hls_job else {}
    return {name: text.encode() for name, text in emit_hls(network, job).items()} | dict(job)


def sealed(
    report: Mapping[str, Any], files: Mapping[str, bytes]
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The report with the hash of each file, and the files in its order."""
    files = dict(sorted(files.items()))
    return {**report, "files": {name: file_hash(text) for name, text in files.items()}}, files


def cached_rtl(key: str, prefix: str, emit: Callable[[], Rtl]) -> dict[str, Any]:
    """The fields of the `Rtl`, as entries of the report."""

    def fill(folder: Path) -> None:
        announce("Writing Verilog")
        (folder / "rtl.json").write_text(json.dumps(asdict(emit())))

    entry = cached("rtl", key, fill)
    return {"module_prefix": prefix, **json.loads((entry / "rtl.json").read_text())}

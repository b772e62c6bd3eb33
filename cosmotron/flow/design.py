"""A generated design: its files and its report, held in memory."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cosmotron import resources
from cosmotron.devices import device_of
from cosmotron.flow.cache import cached, digest
from cosmotron.flow.progress import announce
from cosmotron.flow.report import network_report
from cosmotron.lang.system import System
from cosmotron.packaging import project_files, simulation_files
from cosmotron.registers import RegisterMap
from cosmotron.schedule.network import Network

_NOT_IN_THE_VERILOG = (
    *("cli", "flow", "chiplets", "explore", "view"),
    *("hls", "mpi", "packaging", "synthesis"),
)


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


def build_design(system: System, back_ends: Collection[str] = ("rtl", "hls", "project")) -> Design:
    """Schedules a system and emits it through the given back ends. `project` needs `rtl`."""
    from cosmotron.schedule import build_network

    device = device_of(system)
    network = build_network(system)
    report = network_report(network) | {"device": device.model_dump()}
    texts: dict[str, str] = {}
    if "rtl" in back_ends:
        rtl = _emit_rtl(network)
        verilog = rtl.pop("files")
        report |= rtl
        texts |= {f"rtl/{name}": text for name, text in verilog.items()}
        texts |= simulation_files(system, report, verilog)
        if "project" in back_ends:
            texts |= project_files(system, report, verilog)
    if "hls" in back_ends:
        from cosmotron.hls.emit import emit_hls

        emitted = emit_hls(network).items()
        texts |= {f"hls/{name}": text for name, text in emitted}
    files = {name: texts[name].encode() for name in sorted(texts)}
    report["files"] = {name: file_hash(content) for name, content in files.items()}
    return Design(system, report, files)


def _emit_rtl(network: Network) -> dict[str, Any]:
    identity = _hardware_identity(network)
    # No two designs share this, whatever their names, so no inner modules clash.
    prefix = f"{network.system.name}_{digest(identity)[:6]}"

    def fill(folder: Path) -> None:
        from cosmotron.rtl.verilog import emit_rtl

        announce("Writing Verilog")
        rtl = emit_rtl(network, prefix)
        fields = ("top", "other_multipliers", "storage_bytes", "channels", "files")
        (folder / "rtl.json").write_text(json.dumps({name: getattr(rtl, name) for name in fields}))

    schedule = repr((network.processes, network.channels))
    entry = cached("rtl", digest(identity, schedule, _compiler_identity()), fill)
    return {"module_prefix": prefix, **json.loads((entry / "rtl.json").read_text())}


def _hardware_identity(network: Network) -> str:
    """What the hardware depends on in the spec: not run-time values, the clock or the device."""
    system = network.system
    spec = {key: value for key, value in system.document.items() if key not in ("sizes", "params")}
    mapping = spec["mapping"]
    spec["mapping"] = {key: mapping[key] for key in sorted(mapping.keys() - {"clock", "device"})}
    sizes = [(s.name, s.tile, s.value if s.fixed else None) for s in system.sizes.values()]
    params = [(param.name, param.integer) for param in system.params.values()]
    return repr((spec, sizes, params, network.limits))


def _compiler_identity() -> str:
    package = Path(resources.__file__).parent
    sources = {
        str(path.relative_to(package)): path.read_bytes()
        for path in package.rglob("*.py")
        if path.parent.name not in _NOT_IN_THE_VERILOG
    }
    return digest(sources, version("amaranth"))

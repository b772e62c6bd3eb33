"""A generated design: its files and its report, held in memory."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from cosmotron import resources
from cosmotron.devices import device_of
from cosmotron.flow.cache import cached, digest
from cosmotron.flow.progress import announce
from cosmotron.flow.report import network_report
from cosmotron.lang.system import System
from cosmotron.registers import RegisterMap
from cosmotron.schedule.network import Network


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


def build_design(system: System, back_ends: Collection[str] = ("rtl", "hls")) -> Design:
    """Schedules a system and emits it through the given back ends."""
    from cosmotron.schedule import build_network

    device = device_of(system)
    network = build_network(system)
    report = network_report(network) | {"device": device.model_dump()}
    texts: dict[str, str] = {}
    if "rtl" in back_ends:
        rtl = _emit_rtl(network)
        texts |= {f"rtl/{name}": text for name, text in rtl.pop("files").items()}
        report |= rtl
        values = {"top": rtl["top"], "period": round(1000 / device.clock, 3)}
        texts |= _bundled(resources.SIM, values) | _bundled(resources.CONSTRAINTS, values)
    if "hls" in back_ends:
        from cosmotron.hls.emit import emit_hls

        emitted = emit_hls(network).items()
        texts |= {f"hls/{name}": text for name, text in emitted}
    files = {name: texts[name].encode() for name in sorted(texts)}
    report["files"] = {name: file_hash(content) for name, content in files.items()}
    return Design(system, report, files)


def _bundled(folder: Path, values: Mapping[str, object]) -> dict[str, str]:
    """The files of a bundled folder, with its templates filled in."""
    texts = {}
    for path in sorted(folder.glob("*.*")):
        text = path.read_text(encoding="utf-8")
        if path.suffix == ".j2":
            options: dict[str, Any] = {"undefined": jinja2.StrictUndefined}
            text = jinja2.Template(text, keep_trailing_newline=True, **options).render(values)
        texts[f"{folder.name}/{path.name.removesuffix('.j2')}"] = text
    return texts


def _emit_rtl(network: Network) -> dict[str, Any]:
    def fill(folder: Path) -> None:
        from cosmotron.rtl.verilog import emit_rtl

        announce("Writing Verilog")
        rtl = emit_rtl(network)
        fields = ("top", "other_multipliers", "storage_bytes", "channels", "files")
        (folder / "rtl.json").write_text(json.dumps({name: getattr(rtl, name) for name in fields}))

    entry = cached("rtl", digest(_hardware_identity(network), _compiler_identity()), fill)
    return dict(json.loads((entry / "rtl.json").read_text()))


def _hardware_identity(network: Network) -> str:
    """All that the hardware depends on, which leaves out the values of run-time registers."""
    system = network.system
    spec = {key: value for key, value in system.document.items() if key not in ("sizes", "params")}
    sizes = [(s.name, s.tile, s.value if s.fixed else None) for s in system.sizes.values()]
    params = [(param.name, param.integer) for param in system.params.values()]
    return repr((spec, sizes, params, network.limits, network.processes, network.channels))


def _compiler_identity() -> str:
    package = Path(resources.__file__).parent
    sources = {
        str(path.relative_to(package)): path.read_bytes()
        for path in package.rglob("*.py")
        if path.parent.name
        not in ("cli", "flow", "chiplets", "explore", "synthesis", "hls", "mpi", "view")
    }
    return digest(sources, version("amaranth"))

"""Lists the files that a command reads, so that none of its outputs replaces one."""

from collections.abc import Iterator
from pathlib import Path

from cosmotron import resources
from cosmotron.ir.system import System
from cosmotron.plan.kernel_set import KernelSet, systems_of
from cosmotron.project.directory import design_files, is_design_directory


def files_read(spec: object, subject: System | KernelSet, *others: str | Path | None) -> list[Path]:
    """The spec or the generated folder behind `subject`, its mapping and device, and `others`.

    The bundled designs and descriptions always count. A path that names no file does no harm.
    """
    systems = systems_of(subject)
    system, sources = systems[0], (name for system in systems for name in _sources(system))
    files = [Path(name) for name in {*sources, *filter(None, others)}]
    files += [*resources.DESIGNS.glob("*.yaml"), *resources.CONSTRAINTS.glob("*/*.yaml")]
    files += resources.MACHINES.glob("*.yaml")
    if device := system.mapping.device:
        named_in = Path(system.mapping.origins.get("device", system.position).file)
        files += [named_in.parent / device, Path(device)]
    if isinstance(spec, str | Path) and is_design_directory(Path(spec)):
        files += design_files(Path(spec))
    return files


def _sources(system: System) -> Iterator[str]:
    """The names of the files in which the spec's values were written."""
    yield system.position.file
    nodes = [system.source] if system.source else []
    for node in nodes:
        yield node.position.file
        if isinstance(node.value, dict):
            nodes += node.value.values()

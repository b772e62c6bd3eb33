"""A model together with the accelerator that runs it, at any shape of its inputs."""

import fnmatch
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.formats.format import Format
from cosmotron.models.importer import import_model
from cosmotron.models.linking import LinkedModel, Shapes, link
from cosmotron.models.program import Program
from cosmotron.models.source import SourceModel
from cosmotron.plan.command_list import ListFormat
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.progress import announce
from cosmotron.project.design import AcceleratorDesign
from cosmotron.project.directory import design_files


@dataclass
class Deployment:
    name: str
    source: SourceModel
    format: Format
    context: int
    """The positions that a cache of keys and values has room for."""
    hardware: KernelSet | Callable[[Program], KernelSet]
    """Until the first list is made, this may be the way to choose it."""
    folder: Path | None = None
    design: AcceleratorDesign | None = None
    """These two, if the hardware is already generated."""
    lists: list[LinkedModel] = field(default_factory=list)
    """The first and the latest, which shares its weights."""
    shapes: Shapes = field(default_factory=dict)
    """Those that the user gave, for work that has no inputs to take them from."""

    @property
    def input_names(self) -> list[str]:
        return list(self.lists[0].manifest.inputs) if self.lists else self.source.input_names

    @property
    def output_names(self) -> list[str]:
        return list(self.lists[0].manifest.outputs) if self.lists else self.source.output_names

    @property
    def files(self) -> list[Path]:
        """Those that it is read from, which no output may replace."""
        source = self.source
        if self.folder and self.lists:
            return design_files(self.folder)
        own = [source.path, *(source.path.parent / name for name in source.external_files)]
        return own + (design_files(self.folder) if self.folder else [])

    @property
    def default_directory(self) -> Path:
        return Path("build", self.name)

    @property
    def list_format(self) -> ListFormat:
        return (self.design or self.kernel_set).list_format

    @property
    def kernel_set(self) -> KernelSet:
        assert isinstance(self.hardware, KernelSet), "the first list chooses the hardware"
        return self.hardware

    def at_shapes(self, shapes: Shapes) -> "Deployment":
        """A name with `*` stands for all the inputs that it matches, and that are not named."""
        matched: dict[str, Sequence[int]] = {}
        for pattern in (name for name in shapes if "*" in name):
            if not (names := fnmatch.filter(self.input_names, pattern)):
                cause, remedy = f"No input matches '{pattern}'.", suggest(pattern, self.input_names)
                raise CosmotronError(cause, Position("--shape", 0), remedy)
            matched |= dict.fromkeys(names, shapes[pattern])
        return replace(self, shapes=matched | {n: s for n, s in shapes.items() if "*" not in n})

    def linked(self, shapes: Shapes | None = None) -> LinkedModel:
        """The list for inputs of these shapes. Those that follow from others may be left out."""
        wanted = {name: tuple(shape) for name, shape in (shapes or self.shapes).items()}
        for known in self.lists:
            if wanted.items() <= known.manifest.shapes.items():
                return known
        program = import_model(self.source.path, wanted, self.format, self.context)
        if not program.steps:
            cause = "No output needs any arithmetic, so there is nothing to accelerate."
            raise CosmotronError(cause, self.source.position, "Check what was exported.")
        if not isinstance(self.hardware, KernelSet):
            self.hardware = self.hardware(program)
        self._check_serves(program)
        announce("Laying out the memory")
        resident = self.lists[0].resident if self.lists else None
        made = link(program, self.kernel_set, resident)
        self.lists = [*self.lists[:1], made]
        return made

    def _check_serves(self, program: Program) -> None:
        built = self.list_format.arguments
        remedy = "Run `cosmotron gen` on this model, with these shapes."
        for step in program.steps:
            if step.kernel not in built:
                cause = f"The layer '{step.layer}' needs a kernel that this accelerator lacks"
                raise CosmotronError(f"{cause}: {step.kernel}.", self.source.position, remedy)
            for name, size in built[step.kernel].sizes.items():
                if size.limit and step.values[name] > size.limit:
                    cause = (
                        f"The layer '{step.layer}' has {name} = {step.values[name]}, but "
                        f"{step.kernel} was built for up to {size.limit}."
                    )
                    raise CosmotronError(cause, self.source.position, remedy)

"""The arguments that several commands share, and the parsing of compound ones."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from cosmotron.api import SpecOptions
from cosmotron.errors import CosmotronError, Position

Spec = Annotated[
    str, typer.Argument(metavar="SPEC", help="A spec file, or the name of a bundled design.")
]
SpecOrDirectory = Annotated[
    str, typer.Argument(metavar="SPEC", help="A spec file, a bundled design, or a folder from gen.")
]
Style = Annotated[str | None, typer.Option("--style", help="One of the spec's styles.")]
Format = Annotated[str | None, typer.Option("--format", help="The operands' number format.")]
MappingFile = Annotated[Path | None, typer.Option("--mapping", help="A file of mapping keys.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=YAML", help="Change a key, as in sizes.N=66. Repeatable."),
]
MachineFile = Annotated[
    str | None, typer.Option("--machine", help="The timing: reference, ddr4, far, or a file.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
TensorArchive = Annotated[
    Path | None, typer.Option("--inputs", help="An .npz or .safetensors file of named tensors.")
]
TensorFiles = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        metavar="NAME=FILE",
        help="One tensor from an .npy, .npz, .safetensors or .mtx file. Repeatable.",
    ),
]


def spec_options(
    style: str | None, format: str | None, mapping: Path | None, overrides: list[str] | None
) -> SpecOptions:
    return {"style": style, "format": format, "mapping": mapping, "overrides": overrides or ()}


def _pairs(option: str, form: str, texts: Sequence[str]) -> dict[str, str]:
    """Splits each NAME=VALUE. `form` tells the user how to write one."""
    found = {}
    for text in texts:
        name, _, value = text.partition("=")
        name = name.strip()
        if not name or not value:
            raise CosmotronError(f"Cannot read '{text}'.", Position(option), f"Write {form}.")
        if name in found:
            raise CosmotronError(f"'{name}' is given twice.", Position(option), "Keep one.")
        found[name] = value
    return found


def parse_sizes(text: str) -> dict[str, int]:
    form = "NAME=NUMBER pairs with commas between, as in M=5,N=9"
    texts = _pairs("--sizes", form, text.split(","))
    with suppress(ValueError):
        return {name: int(value) for name, value in texts.items()}
    raise CosmotronError(f"Cannot read '{text}'.", Position("--sizes"), f"Write {form}.")


def tensor_files(named: Sequence[str] | None) -> dict[str, Path]:
    """The file of each --input."""
    texts = _pairs("--input", "NAME=FILE", named or ())
    return {name: Path(text).expanduser() for name, text in texts.items()}

"""The arguments that several commands share, and the parsing of compound ones."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from cosmotron.errors import CosmotronError, Position

Spec = Annotated[
    str, typer.Argument(metavar="SPEC", help="A spec file, a bundled design, or an ONNX model.")
]
SpecOrDirectory = Annotated[
    str,
    typer.Argument(
        metavar="SPEC", help="A spec file, a bundled design, an ONNX model, or a folder from gen."
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=YAML", help="Change a key, as in sizes.N=66. Repeatable."),
]
MachineFile = Annotated[
    str | None, typer.Option("--machine", help="The timing: reference, ddr4, far, or a file.")
]
Shapes = Annotated[
    list[str] | None,
    typer.Option("--shape", metavar="NAME=1x128", help="Of an ONNX model's input. Repeatable."),
]
OtherModel = Annotated[
    Path | None, typer.Option("--model", help="Another ONNX file, for a folder's hardware.")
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


def _spec_options(
    style: Annotated[str | None, typer.Option(help="One of the spec's styles.")] = None,
    format: Annotated[str | None, typer.Option(help="The operands' number format.")] = None,
    mapping: Annotated[Path | None, typer.Option(help="A file of mapping keys.")] = None,
    overrides: Overrides = None,
    multipliers: Annotated[
        int | None, typer.Option(help="The most multipliers that a chosen mapping has.")
    ] = None,
    on_chip_bytes: Annotated[
        int | None, typer.Option(help="Its most storage. By default 1 KiB a multiplier.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(help="The FPGA: u250, kv260, ecp5-85f, or a file like theirs.")
    ] = None,
    shapes: Shapes = None,
    context: Annotated[
        int | None, typer.Option(min=1, help="The positions that a decoder's cache has room for.")
    ] = None,
    model: OtherModel = None,
) -> None:
    """Declares the keys of `SpecOptions` as options."""


def with_spec_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command those options, in the place of its parameter `changes`, which gets them."""
    shared, own = inspect.signature(_spec_options), inspect.signature(command, eval_str=True)

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        changes = {name: given.pop(name) for name in shared.parameters}
        changes |= {
            "overrides": changes["overrides"] or (),
            "shapes": parse_shapes(changes["shapes"]),
        }
        command(changes=changes, **given)

    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name, declared in own.parameters.items()
        for parameter in (shared.parameters.values() if name == "changes" else [declared])
    ]
    with_options.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return with_options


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


def parse_shapes(texts: Sequence[str] | None) -> dict[str, tuple[int, ...]]:
    form, shapes = "NAME=LENGTHS, as in input_ids=1x128", {}
    for name, text in _pairs("--shape", form, texts or ()).items():
        lengths = re.split(r"\s*[xX,\u00d7]\s*", text.strip(" []()"))
        if not all(re.fullmatch(r"[0-9]{1,18}", length) for length in lengths):
            raise CosmotronError(f"Cannot read '{text}'.", Position("--shape"), f"Write {form}.")
        shapes[name] = tuple(map(int, lengths))
    return shapes


def tensor_files(named: Sequence[str] | None) -> dict[str, Path]:
    """The file of each --input."""
    texts = _pairs("--input", "NAME=FILE", named or ())
    return {name: Path(text).expanduser() for name, text in texts.items()}

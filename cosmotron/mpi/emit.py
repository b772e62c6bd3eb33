"""Writes a system as an mpi4py program, beside a copy of the runtime that it imports."""

import math
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from cosmotron import resources, templating
from cosmotron.formats.format import FP64
from cosmotron.ir.copies import resolve_copies
from cosmotron.ir.system import System, Tensor
from cosmotron.lang.load import without_mapping
from cosmotron.mpi import placement
from cosmotron.mpi.equations import EquationText
from cosmotron.mpi.spelling import Symbols, formulas, fresh_name, number, runtime_name, text
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.poly.affine import ALWAYS

RUNTIME = "tile_runtime"

_RESERVED = (
    *("np", "problem", "out", "lower", "REAL", "Value", "Tile", "Window", "Span", "least"),
    *("copy", "full", "count", "spread", "rowmax", "rowsum", "gemm", "trsm", "potrf"),
    *map(runtime_name, ELEMENTWISE),
    "saturate",
)
"""The names that the generated program uses itself, so that a spec's names must avoid them."""


def program_file(system: System) -> str:
    return f"{system.name}_mpi.py"


def dtype_of(system: System) -> str:
    return "float64" if system.mapping.format == FP64 else "float32"


def emit_mpi(system: System) -> dict[str, str]:
    """The text of each file, by its path."""
    runtime = sorted(Path(__file__).with_name("runtime").glob("*.py"))
    files = {f"{RUNTIME}/{path.name}": path.read_text(encoding="utf-8") for path in runtime}
    return {program_file(system): _program(system), **files}


def _program(written: System) -> str:
    if written.document["mapping"].get("merge"):  # It only serves to fill dot products.
        written = without_mapping(written, ("merge", "order"))
    system, moves = resolve_copies(written)
    symbols = Symbols(system, _RESERVED)
    tiles = {name: placement.tile_of(system, tensor) for name, tensor in system.tensors.items()}
    equations = [EquationText(system, equation, symbols, tiles) for equation in system.equations]
    taken = set(symbols.taken)
    functions = [
        fresh_name(f"{equation.name}_{position}", taken)
        for position, equation in enumerate(system.equations, 1)
    ]
    domain = system.domain != ALWAYS and symbols.of_point(symbols.condition(system.domain))
    broadcast = placement.broadcast_names(system, moves)

    def declared(tensor: Tensor) -> str:
        shape = ", ".join(map(text, tensor.shape))
        pad = "" if tensor.pad is None else f", pad={number(tensor.pad)}"
        dealt = list(placement.dealt_axes(system, tensor))
        return f"Tensor([{shape}], tile={list(tiles[tensor.name])}, dealt={dealt}{pad})"

    def listed(names: Iterable[str]) -> str:
        return f"[{', '.join(map(text, names))}]"

    filters = {"text": text, "declared": declared, "names": listed}
    environment = templating.environment(resources.TEMPLATES / "mpi", filters)
    return environment.get_template("program.py.j2").render(
        system=system,
        version=version("cosmotron"),
        file=program_file(system),
        runtime=RUNTIME,
        ranks=math.prod(system.mapping.array),
        dtype=dtype_of(system),
        source=[ascii(line)[1:-1] for line in dict.fromkeys(e.text for e in written.equations)],
        domain=domain,
        equations=list(zip(functions, equations, strict=True)),
        operators=sorted({name for equation in equations for name in equation.operators}),
        symbols=symbols,
        derived=formulas(system),
        params={
            name: number(int(param.value) if param.integer else float(param.value))
            for name, param in system.params.items()
        },
        time=placement.time_order(system),
        broadcast=broadcast,
    )

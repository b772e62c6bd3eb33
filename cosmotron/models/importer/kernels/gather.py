"""Copies the rows that a table lists, as an embedding does."""

from dataclasses import dataclass

from cosmotron.formats.format import INT32, Format
from cosmotron.models.importer.kernels.form import RESULT, Declared, Form, Run, Symbols
from cosmotron.models.importer.layouts import Loop
from cosmotron.models.importer.terms import Stored


@dataclass(frozen=True)
class GatherForm(Form):
    element: Format

    stem = "gather"

    def tensors(self) -> dict[str, Declared]:
        return {
            "X": Declared(("T", "N"), self.element),
            "order": Declared(("M",), INT32),
            RESULT: Declared(("M", "N"), self.element),
        }

    def indices(self) -> dict[str, str]:
        return {"i": "M", "j": "N"}

    def write_equations(self, symbols: Symbols) -> None:
        source, order, result = symbols.tensors.values()
        rows = symbols.kernel.view("picked", "M", "N", at=lambda m, n: source[order[m], n])
        i, j = symbols.indices.values()
        result[i, j] = rows[i, j]


def gather_run(source: Stored, order: Stored, result: Stored, floats: Format) -> Run:
    """The source and the result are matrices, and `order` a vector."""
    (count, length), picked = source.shape, order.size
    loops = {
        "T": Loop(count, (source.layout.stride(0) or 0, 0, 0)),
        "M": Loop(picked, (0, 1, length)),
        "N": Loop(length, (1, 0, 1)),
    }
    operands = {"X": source, "order": order, RESULT: result}
    return Run(GatherForm(floats, source.format), operands, loops)

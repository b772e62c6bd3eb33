"""The general kernel: any formula by element, with reductions along one axis."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

from cosmotron.formats.format import Format
from cosmotron.models.importer import terms
from cosmotron.models.importer.kernels import formulas
from cosmotron.models.importer.kernels.form import RESULT, Declared, Form, Run, Symbols, named_loops
from cosmotron.models.importer.kernels.formulas import Access, Formula, Operation
from cosmotron.models.importer.layouts import Layout, Loop, common_loops, merged
from cosmotron.models.importer.terms import Stored, Term

_OUTER = "AB"
_SHORT_ROW = 32
"""A row of fewer elements is joined with the next ones, where every operand allows that."""
_LONGEST_HELD_ROW = 2048


@dataclass(frozen=True)
class VectorForm(Form):
    formula: Formula
    result: tuple[Access, Format]
    reduced: str
    """The size along which its reductions run, if it has any."""
    held_row: int = 0
    """The fixed length of a row that one tile holds. Other rows are read again for each pass."""

    @property
    def stem(self) -> str:
        names = [part.name for part in formulas.walk(self.formula) if isinstance(part, Operation)]
        if self.reduced:
            return "normalize" if self.result[0] == "full" else "reduce"
        return "_".join(list(dict.fromkeys(names))[:3]) or "copy"

    def tensors(self) -> dict[str, Declared]:
        result = Declared(formulas.axes_of(self.result[0], _OUTER), self.result[1])
        return formulas.tensors_of([self.formula], _OUTER) | {RESULT: result}

    def params(self) -> dict[str, float]:
        return formulas.params_of([self.formula])

    def indices(self) -> dict[str, str]:
        """The reduced one comes last, so that no partial result waits for a whole row."""
        tile = {"j": "N", "i": "M"} if self.reduced == "M" else {"i": "M", "j": "N"}
        return {"a": "A", "b": "B"} | ({"i": "M"} if self.held_row else tile)

    def write_equations(self, symbols: Symbols) -> None:
        k, side = symbols.kernel, "col" if self.reduced == "M" else "row"

        def reduction(name: str) -> Callable[[Any], Any]:
            across, within = getattr(k, name), getattr(k, side + name)
            return (
                within
                if self.held_row
                else lambda x: across(symbols.indices[self.reduced], within(x))
            )

        own = {f"reduce_{name}": reduction(name) for name in ("sum", "max", "min")}
        at = formulas.subscripts(self.tensors()[RESULT].axes, symbols)
        symbols.tensors[RESULT][at] = formulas.written(self.formula, symbols, _OUTER, own)


@dataclass(frozen=True)
class Nest:
    """The loops of a term. Strides are those of the tensors that it reads, and then its own."""

    rows: Loop
    columns: Loop
    outer: list[Loop]
    reduced: str
    accesses: list[Access]


def nest_of(root: Term, result: Layout) -> Nest | None:
    """None if its operands' layouts do not fit one kernel."""
    leaves, reductions = terms.tensors_in(root), terms.reductions_in(root)
    space = reductions[0].operands[0].shape if reductions else root.shape
    axes = reductions[0].axes if reductions else ()
    layouts = [layout.broadcast(space) for layout in (*map(terms.layout_of, leaves), result)]
    order = terms.natural_order(reductions[0].operands[0]) if reductions else result.order
    free = common_loops(layouts, (axis for axis in order if axis not in axes))
    along = common_loops(layouts, (axis for axis in order if axis in axes))
    if free is None or along is None or len(along := merged(along)) > 1:
        return None
    unit = Loop(1, (0,) * len(layouts))
    for reduction in reductions:
        if not any(along[0].strides[leaves.index(leaf)] for leaf in terms.tensors_in(reduction)):
            return None
    is_row_kept = free and not along and free[-1].size >= _SHORT_ROW
    loops = [*merged(free[:-1]), free[-1]] if is_row_kept else merged(free)
    loops = [*loops, *along, unit, unit]
    reduced = len(loops) - 3 if along else None

    nests = []
    for i, j in permutations(range(len(loops)), 2):
        if reduced in (i, j, None):
            outer = [loop for at, loop in enumerate(loops) if at not in (i, j) and loop.size > 1]
            size = "M" if reduced == i else "N" if reduced == j else ""
            nests.append(_fitted(root, leaves, Nest(loops[i], loops[j], outer, size, [])))
    return max(filter(None, nests), key=_merit, default=None)


def _fitted(root: Term, leaves: list[Term], nest: Nest) -> Nest | None:
    """With the way in which each tensor is accessed."""
    for at, leaf in enumerate([*leaves, root]):
        down, across = nest.rows.strides[at], nest.columns.strides[at]
        if down < 0:
            return None
        is_level = nest.reduced == "M" and not down
        if nest.columns.size == 1 or across == 1:
            is_row = at < len(leaves) and terms.is_weight(leaf) and not down
            is_row = is_row and not any(loop.strides[at] for loop in nest.outer)
            nest.accesses.append("row" if is_row else "line" if is_level else "full")
        elif across == 0:
            nest.accesses.append("single" if is_level else "column")
        elif down == 1 and at < len(leaves):
            nest.accesses.append("transposed")
        else:
            return None
    return nest


def _merit(nest: Nest) -> tuple[bool, int, bool, int, int]:
    turned = nest.accesses.count("transposed")
    return nest.columns.size > 1, -turned, nest.reduced != "M", nest.columns.size, nest.rows.size


def vector_run(
    root: Term, nest: Nest, result: Stored, in_memory: Callable[[Term], Stored], floats: Format
) -> Run:
    leaves = terms.tensors_in(root)
    reads = {leaf: (nest.accesses[at], in_memory(leaf)) for at, leaf in enumerate(leaves)}
    # Strides are unsigned, so a loop that runs backward in some operand takes the first index.
    backward = [loop for loop in nest.outer if min(loop.strides) < 0]
    forward = [loop for loop in nest.outer if min(loop.strides) >= 0]
    loops, repeats = named_loops(forward, _OUTER[bool(backward) :])
    mirrored = []
    for size, strides in backward[:1]:
        loops["A"] = Loop(size, tuple(map(abs, strides)))
        mirrored = [leaf for leaf, stride in zip(leaves, strides, strict=False) if stride < 0]
        for leaf in mirrored:
            access, stored = reads[leaf]
            start = stored.layout.offset + (size - 1) * strides[leaves.index(leaf)]
            reads[leaf] = access, stored.seen_as(replace(stored.layout, offset=start))
    bound = formulas.bind(root, reads, mirrored)
    names = {leaf: name for name, leaf in bound.tensors.items()}
    operands = {names[leaf]: stored for leaf, (_, stored) in reads.items()} | {RESULT: result}
    # Weights along a row show that its length is the model's, and not that of an input.
    is_fixed = nest.reduced == "N" and nest.accesses[-1] == "full" and "row" in nest.accesses
    held = nest.columns.size if is_fixed and nest.columns.size <= _LONGEST_HELD_ROW else 0
    form = VectorForm(floats, bound.formula, (nest.accesses[-1], result.format), nest.reduced, held)
    loops |= {"M": nest.rows, "N": nest.columns}
    return Run(form, operands, loops, repeats + backward[1:], bound.params)

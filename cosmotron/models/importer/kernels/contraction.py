"""Products, convolutions and poolings, each with an epilogue.

A window is a matter of strides: its operand has an axis for each tap, along which rows overlap. So
one kernel serves every stride and dilation, and linear layers too. It has all the epilogues of the
layers that it serves, and a parameter chooses among them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from cosmotron.formats.format import Format
from cosmotron.lang.python.spec import PythonSpec
from cosmotron.models.importer import terms
from cosmotron.models.importer.kernels import formulas
from cosmotron.models.importer.kernels.form import (
    RESULT,
    Declared,
    Form,
    Run,
    Symbols,
    loop_along,
    named_loops,
)
from cosmotron.models.importer.kernels.formulas import Access, Formula
from cosmotron.models.importer.layouts import Factor, Layout, Loop, common_loops, joined, merged
from cosmotron.models.importer.terms import Contraction, Stored, Term

_MOST_EPILOGUES = 8
TAPS = "RST"
"""The sizes that count a window's taps."""
_OPTIONAL = f"GP{TAPS}"
"""G counts operands `B`, and P the rows of an image, which share one."""


@dataclass(frozen=True)
class ContractionForm(Form):
    kind: str
    formats: tuple[tuple[str, Format], ...]
    """Of the contraction's operands and the result."""
    is_transposed: bool
    """`B` lies with its columns as rows."""
    group: int
    optional: str
    """The optional sizes that it has."""
    epilogues: tuple[Formula, ...]
    slides: bool = False
    """`A` is an image, over which the window moves by one, so that a line buffer can serve it."""

    @property
    def stem(self) -> str:
        return f"{self.kind}_pool" if self.kind in ("max", "sum") else self.kind

    def _has(self, sizes: Iterable[str]) -> list[str]:
        return [size for size in sizes if size in self.optional or size not in _OPTIONAL]

    def tensors(self) -> dict[str, Declared]:
        by_group = ["Groups", "N"] if self.group else ["N"]
        is_product = self.kind == "product"
        axes: dict[str, Any] = {
            "A": self._has("GPRSTMK" if is_product else "GPRSTMN"),
            "B": self._has("GRST" + ("NK" if self.is_transposed else "KN" if is_product else "N")),
            "A_zero": [1],
            "B_zero": by_group,
            "B_scale": by_group,
            RESULT: self._has("GPMN"),
        }
        axes |= {"A": "HWN"} if self.slides else {}
        own = {name: Declared(tuple(axes[name]), format) for name, format in self.formats}
        return own | formulas.tensors_of(self.epilogues, self._has("GP"))

    def params(self) -> dict[str, float]:
        return formulas.params_of(self.epilogues) | self.selecting(self)

    def indices(self) -> dict[str, str]:
        sizes = self._has("GPMNRSTK" if self.kind == "product" else "GPMNRST")
        return {{"M": "i", "N": "j"}.get(size, size.lower()): size for size in sizes}

    def joined(self, other: Form) -> Form | None:
        if not isinstance(other, ContractionForm):
            return None
        both = {*self.epilogues, *other.epilogues}
        epilogues = tuple(sorted(both, key=lambda formula: (len(text := repr(formula)), text)))
        optional = "".join(size for size in _OPTIONAL if size in self.optional + other.optional)
        mine, theirs = (replace(f, optional=optional, epilogues=epilogues) for f in (self, other))
        return mine if mine == theirs and len(epilogues) <= _MOST_EPILOGUES else None

    def selecting(self, part: Form) -> dict[str, float]:
        assert isinstance(part, ContractionForm)
        is_choice = len(self.epilogues) > 1
        return {"epilogue": self.epilogues.index(part.epilogues[0])} if is_choice else {}

    def write_equations(self, symbols: Symbols) -> None:
        k, total = symbols.kernel, self._total(symbols)
        results = [
            formulas.written(epilogue, symbols, self._has("GP"), {formulas.SUM.name: lambda: total})
            for epilogue in self.epilogues
        ]
        result = results[0]
        for number, other in enumerate(results[1:], 1):
            result = k.where(symbols.params["epilogue"] == number, other, result)
        symbols.tensors[RESULT][formulas.subscripts(self._has("GPMN"), symbols)] = result

    def _term(self, symbols: Symbols) -> Any:
        k, declared = symbols.kernel, self.tensors()

        def tile(name: str) -> Any:
            if "Groups" in declared[name].axes:
                row = k.element(symbols.indices["K"] // self.group)
                return symbols.tensors[name][row, symbols.indices["N"]]
            if name == "A" and self.slides:
                p, r, i, s, j = (symbols.indices[size] for size in "PRMSN")
                return symbols.tensors[name][p + r, i + k.element(s), j]
            return symbols.tensors[name][formulas.subscripts(declared[name].axes, symbols)]

        if self.kind != "product":
            return tile("A") * tile("B") if self.kind == "depthwise" else tile("A")
        a, b = tile("A"), tile("B").T if self.is_transposed else tile("B")
        a = a - tile("A_zero") if "A_zero" in declared else a
        b = b - tile("B_zero") if "B_zero" in declared else b
        return (a @ b) * tile("B_scale") if "B_scale" in declared else a @ b

    def _total(self, symbols: Symbols) -> Any:
        """One accumulator runs through all contracted indices. Nested sums would take several."""
        k, term = symbols.kernel, self._term(symbols)
        free = [symbols.indices[size] for size in self._has("GPMN")]
        inner = list(symbols.indices.values())[len(free) :]
        if len(inner) == 1:
            return k.max(inner[0], term) if self.kind == "max" else k.sum(inner[0], term)
        before, total = k.variables("before", "total")
        before[*free, *[0] * len(inner)] = self._least(k) if self.kind == "max" else 0
        for at, index in enumerate(inner):
            later = len(inner) - at - 1
            earlier = total[*free, *inner[:at], index - 1, *[k.last] * later]
            before[*free, *inner[: at + 1], *[0] * later] = earlier
        so_far = before[*free, *inner]
        total[*free, *inner] = k.max(so_far, term) if self.kind == "max" else so_far + term
        return total[*free, *[k.last] * len(inner)]

    def _least(self, k: PythonSpec) -> Any:
        """In the format of `A`, so that the largest of narrow integers stays narrow."""
        format = dict(self.formats)["A"]
        return getattr(k, format.name)(int(format.lowest)) if format.is_integer else -k.inf


@dataclass(frozen=True)
class Fit:
    """An epilogue in its contraction's loops.

    Strides are those of the contraction's operands, of the epilogue's tensors, and of the result.
    """

    outer: list[Loop]
    columns: Loop


def fit_of(root: Term, result: Layout | None = None) -> Fit | None:
    """None if the term is no epilogue of one contraction, or its tensors do not lie along that."""
    pendings = terms.pending_in(root)
    if len(pendings) != 1 or pendings[0].size != root.size or terms.reductions_in(root):
        return None
    of, own = pendings[0].of, pendings[0].layout
    given = [own, *map(terms.layout_of, terms.tensors_in(root)), result or own]
    loops = common_loops([layout.broadcast(root.shape) for layout in given], range(root.rank))
    if loops is None or any(min(loop.strides) < 0 for loop in loops):
        return None
    loops.sort(key=lambda loop: -loop.strides[0])
    layouts = []
    for at in range(1, len(given)):
        flat = Layout((joined(Factor(loop.size, loop.strides[at]) for loop in loops),))
        if (layout := flat.reshaped(of.shape)) is None or layout.stride(-1) not in (0, 1):
            return None
        layouts.append(layout)
    rank = len(of.shape) - 1
    everywhere = Layout(()).broadcast(of.shape)
    operands = [s.layout if name in ("A", "B") else everywhere for name, s in of.operands.items()]
    if (outer := common_loops([*operands, *layouts], range(rank))) is None:
        return None
    # The rows of an image stay apart: a mapping that suits the wide windows spreads them over PEs.
    outer = outer if of.is_image else merged(outer)
    across = loop_along(of.operands, of.shape[-1], A=-1, B=-1).strides
    return Fit(outer, Loop(of.shape[-1], (*across, *(x.stride(-1) or 0 for x in layouts))))


def contraction_run(
    root: Term, fit: Fit, result: Stored, in_memory: Callable[[Term], Stored], floats: Format
) -> Run:
    of, leaves = terms.pending_in(root)[0].of, terms.tensors_in(root)
    reads: dict[Term, tuple[Access, Stored]] = {}
    for at, leaf in enumerate(leaves, len(of.operands)):
        is_row = terms.is_weight(leaf) and not any(loop.strides[at] for loop in fit.outer)
        is_column = fit.columns.size > 1 and not fit.columns.strides[at]
        reads[leaf] = ("column" if is_column else "row" if is_row else "full", in_memory(leaf))
    bound = formulas.bind(root, reads)
    names = {leaf: name for name, leaf in bound.tensors.items()}
    operands = {**of.operands, **{names[leaf]: reads[leaf][1] for leaf in leaves}, RESULT: result}

    # The loops in which `B` stands still are rows of the result, and share its reads.
    b = list(operands).index("B") if "B" in operands else None
    shared = [each for each in fit.outer if b is None or not each.strides[b]]
    loops, repeats = named_loops([each for each in fit.outer if each not in shared], "G")
    loops |= dict(zip("MP", reversed(shared), strict=False))
    loops |= {"N": fit.columns} | _contracted_loops(of, operands)
    image = _as_image(loops) if of.kind != "product" and "T" not in loops else {}
    a = of.operands["A"]
    needed = {*loops, *"PRS" * (of.kind != "product"), *"G" * of.is_batched}
    form = ContractionForm(
        a.format if of.kind == "product" and a.format.is_integer else floats,
        of.kind,
        tuple((name, operands[name].format) for name in (*of.operands, RESULT)),
        of.kind == "product" and not of.operands["B"].layout.is_contiguous(-1),
        of.group,
        "".join(size for size in _OPTIONAL if size in needed),
        (bound.formula,),
        bool(image),
    )
    return Run(form, operands, loops | image, repeats + shared[:-2], bound.params, of.macs)


def _contracted_loops(of: Contraction, operands: dict[str, Stored]) -> dict[str, Loop]:
    a, loop = of.operands["A"], partial(loop_along, operands)
    taps = list(range(len(of.shape) - 1, a.rank - 1))
    if of.kind == "product":
        named = zip(TAPS, (at for at in taps if a.shape[at] > 1), strict=False)
    else:  # S runs along the image's rows, as M does.
        named = zip("SRT", taps[::-1], strict=False)
    loops = {size: loop(a.shape[at], A=at, B=at) for size, at in named}
    if of.kind == "product":
        loops["K"] = loop(a.shape[-1], A=-1, B=-2)
    if of.group:
        loops["Groups"] = loop(of.operands["B_scale"].shape[0], B_zero=0, B_scale=0)
    return loops


def _as_image(loops: dict[str, Loop]) -> dict[str, Loop]:
    """Loops over the height and the width of `A`, if places and taps take equal steps in it."""
    image = {}
    for size, pair in (("H", "PR"), ("W", "MS")):
        moving = [loops[name] for name in pair if name in loops and loops[name].size > 1]
        if len(pitch := {loop.strides[0] for loop in moving} or {0}) > 1:
            return {}
        image[size] = Loop(1 + sum(loop.size - 1 for loop in moving), (*pitch,))
    return image

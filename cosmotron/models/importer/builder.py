"""Turns terms into runs of kernels, when an operator or an output needs them in memory."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from cosmotron.formats.format import Format
from cosmotron.models.importer import fusion, terms
from cosmotron.models.importer.kernels.contraction import contraction_run, fit_of
from cosmotron.models.importer.kernels.form import RESULT, Run
from cosmotron.models.importer.kernels.vector import nest_of, vector_run
from cosmotron.models.importer.layouts import Layout
from cosmotron.models.importer.memory import Memory
from cosmotron.models.importer.ranges import format_of, is_large, result_format
from cosmotron.models.importer.terms import Apply, Constant, Stored, Term


@dataclass
class Layer:
    name: str
    nodes: tuple[str, ...]
    run: Run
    produces: dict[str, Stored] = field(default_factory=dict)

    @property
    def result(self) -> Stored:
        return self.run.operands[RESULT]


class Builder:
    def __init__(self, floats: Format) -> None:
        self.floats = floats
        self.memory = Memory(floats)
        self.layers: list[Layer] = []
        self.node = ""
        """The one that is being lowered."""
        self.operands: list[Term] = []
        """Its inputs."""
        self.later: list[Term] = []
        """What later nodes and the graph's outputs need."""

    def begin(self, node: str, operands: list[Term], later: list[Term]) -> None:
        self.node = self.memory.owner = node
        self.operands, self.later = operands, later

    def store(self, term: Term, format: Format | None = None) -> Stored:
        """In whatever layout is cheapest. `format` applies only if it has yet to be computed."""
        term = self._prepared(term)
        if isinstance(term, Stored | Constant):
            return self.memory.holding(term)
        return self._compute(term, self._room_for(term, format))

    def write(self, term: Term, place: Stored) -> Stored:
        """Computes it in this place, or copies it there."""
        term = self._prepared(term)
        if terms.pending_in(term):
            fit = fit_of(term, place.layout)
            if fit is None or not (fit.columns.strides[-1] or fit.columns.size == 1):
                term = self.store(term, place.format)
        if isinstance(term, Stored | Constant):
            term = Apply("copy", term)
        return self._compute(term, place)

    def placed(
        self,
        term: Term,
        suits: Callable[[Layout], bool],
        order: Sequence[int] | None = None,
        format: Format | None = None,
    ) -> Stored:
        """In a format and a layout that a kernel can read. A dense one in `order` always suits."""
        term = self._prepared(term)
        format = format or format_of(term.dtype, self.floats)
        pendings = terms.pending_in(term)
        if isinstance(term, Constant):
            term = self.memory.matrix(term, format, order or range(term.rank))
        elif pendings and suits(pendings[0].layout.broadcast(term.shape)):
            term = self.store(term, format)
        if isinstance(term, Stored) and term.format == format and suits(term.layout):
            return term
        room = self.memory.allocate(Layout.dense(term.shape, order), term.dtype, format)
        return self.write(term, room)

    def weights(
        self, term: Term, beside: Stored, suits: Callable[[Layout], bool], format: Format
    ) -> Stored:
        """The second operand of a product, whose first is `beside`.

        A product takes in a row of a tile a cycle, and on integers it is wide. With their terms
        along the rows, weights keep up with it even where PEs divide the columns.
        """
        if not (isinstance(term, Constant) and format.is_integer and beside.format.is_integer):
            return self.placed(term, suits, format=format)
        *outer, down, across = range(term.rank)
        return self.memory.matrix(term, format, (*outer, across, down), aligned=True)

    def dense(self, term: Term, order: Sequence[int] | None = None) -> Stored:
        """Without gaps, and with its axes in this order."""
        axes, term = Layout.dense(term.shape, order).axes, term.current
        format = term.format if isinstance(term, Stored) else result_format(term, self.floats)
        return self.placed(term, lambda layout: layout.axes == axes, order, format)

    def add(self, run: Run, nodes: Iterable[str] = (), name: str = "") -> None:
        names = tuple(dict.fromkeys(nodes)) or (self.node,)
        self.layers.append(Layer(name or names[-1], names, run))

    def _nodes_of(self, term: Term) -> list[str]:
        """A part that has no node yet was made for the one that is being lowered."""
        computed = Apply | terms.Reduce | terms.Pending
        own = (p.nodes or [self.node] * isinstance(p, computed) for p in terms.parts(term))
        return [node for nodes in own for node in nodes]

    def _prepared(self, term: Term) -> Term:
        """With all of its parts stored that its own kernel does not compute."""
        term, needed = term.current, [*self.operands, *self.later]
        while (part := fusion.first_to_store(term, needed, self.floats)) is not None:
            self._compute(part, self._room_for(part))
        return term

    def _room_for(self, term: Term, format: Format | None = None) -> Stored:
        if pendings := terms.pending_in(term):
            layout = pendings[0].layout.broadcast(term.shape)
        else:
            layout = Layout.dense(term.shape, terms.natural_order(term))
        room = self.memory.allocate(layout, term.dtype, format or result_format(term, self.floats))
        room.is_large &= is_large(term, self.floats)
        return room

    def _compute(self, term: Term, place: Stored) -> Stored:
        if pendings := terms.pending_in(term):
            fit = fit_of(term, place.layout)
            assert fit is not None
            run = contraction_run(term, fit, place, self.memory.holding, self.floats)
            self.add(run, self._nodes_of(term), (pendings[0].nodes or [self.node])[0])
        else:
            while (nest := nest_of(term, place.layout)) is None:
                self._untangle(term)
            run = vector_run(term, nest, place, self.memory.holding, self.floats)
            self.add(run, self._nodes_of(term))
        term.stored = place
        self.layers[-1].produces = dict.fromkeys(term.names, place)
        return place

    def _untangle(self, term: Term) -> None:
        """Copies or computes one of a term's parts, so that it comes nearer to fitting a kernel."""
        reductions = terms.reductions_in(term)
        if not reductions:
            leaf = max(terms.tensors_in(term), key=_factors_beyond_one)
            leaf.stored = self.dense(leaf)
            return
        first = reductions[0]
        operand = first.operands[0]
        order = sorted(range(first.rank), key=lambda axis: axis in first.axes)
        in_rows = Layout.dense(operand.shape, order).axes
        for leaf in terms.tensors_in(operand):
            if leaf.shape == operand.shape and terms.layout_of(leaf).axes != in_rows:
                leaf.stored = self.dense(leaf, order)
                return
        if first is term:
            first.read_instead(self.dense(operand, order))
        else:
            self._compute(first, self._room_for(first))


def _factors_beyond_one(leaf: Term) -> int:
    return sum(len(axis) > 1 for axis in terms.layout_of(leaf).axes)

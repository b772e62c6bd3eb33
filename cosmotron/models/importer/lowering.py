"""Lowers a graph's nodes in turn, and gives its inputs and outputs their places."""

import math
from collections.abc import Sequence
from dataclasses import replace

from cosmotron.formats.format import FP32, Format
from cosmotron.models.importer import terms
from cosmotron.models.importer.builder import Builder
from cosmotron.models.importer.graph import Graph, Node, Unsupported
from cosmotron.models.importer.host import Split, host_part, largest_constant
from cosmotron.models.importer.layouts import Layout
from cosmotron.models.importer.operators import OPERATORS, images_among
from cosmotron.models.importer.operators.call import Call
from cosmotron.models.importer.operators.movement import write_pieces
from cosmotron.models.importer.operators.windows import channels_last
from cosmotron.models.importer.ranges import format_of
from cosmotron.models.importer.steps import kernels_and_steps, value_of
from cosmotron.models.importer.terms import Apply, Constant, Stored, Term
from cosmotron.models.program import Buffer, Program, Value, View

_MOST_PARTS = 96
"""A term with more is stored at once, which keeps every walk over terms short."""


class Lowering:
    def __init__(self, graph: Graph, parts: Split, floats: Format, context: int) -> None:
        self.graph, self.parts, self.context = graph, parts, context
        self.builder = Builder(floats)
        self.refused: dict[Node, str] = {}
        self._terms: dict[str, Term] = {}
        self._given: dict[str, Value] = {}
        """The places of the inputs and of the host's results."""
        self._state = {node.inputs[0]: node for node in parts.accelerator if self._continues(node)}
        self._images = images_among(parts.accelerator)
        self._continued: dict[str, Value] = {}
        self._last_read = {n: at for at, node in enumerate(parts.accelerator) for n in node.inputs}
        self._last_read |= dict.fromkeys(graph.outputs, len(parts.accelerator))

    def lower_nodes(self) -> None:
        """Goes on past a node that is refused, so that all of those are found."""
        for at, node in enumerate(self.parts.accelerator):
            if all(name in self.graph.types for name in (*node.inputs, *node.outputs)):
                try:
                    self._lower(node, at)
                except Unsupported as reason:
                    self.refused[node] = str(reason)

    def program(self, name: str) -> Program:
        graph, builder = self.graph, self.builder
        outputs = {output: self._output(output) for output in graph.outputs}
        inputs = {n: self._given.get(n, Value(*graph.types[n], None)) for n in graph.inputs}
        handed = {n: self._given[n] for n in self.parts.handed_over if n in self._given}
        host = host_part(graph, self.parts, handed) if handed else None
        kernels, steps = kernels_and_steps(builder.layers, builder.memory)
        views = [view for step in steps for view in step.tensors.values()]
        views += filter(None, (v.view for v in (*self._given.values(), *outputs.values())))
        used = {view.buffer for view in views}
        buffers = {name: buffer for name, buffer in builder.memory.buffers.items() if name in used}
        state = {past: node.outputs[0] for past, node in self._state.items()}
        return Program(name, kernels, buffers, steps, inputs, outputs, host, state)

    def _lower(self, node: Node, at: int) -> None:
        graph, builder, layers = self.graph, self.builder, len(self.builder.layers)
        if node.operator not in OPERATORS:
            raise Unsupported("")
        if node.operator != "Concat" and not graph.types[node.inputs[0]].size:
            raise Unsupported("its input has no elements")
        is_state = self._state.get(node.inputs[0]) is node
        given = [self._term(name) if name else None for name in node.proto.input[is_state:]]
        self._terms = {n: term for n, term in self._terms.items() if self._last_read.get(n, 0) > at}
        builder.begin(node.name, [*filter(None, given)], list(self._terms.values()))
        call = Call(builder, node, graph.opsets[""], given, [graph.types[n] for n in node.outputs])
        try:
            lowered = self._append(call) if is_state else OPERATORS[node.operator](call)
        except (ValueError, IndexError) as error:  # Shape inference lets some mistakes pass.
            raise Unsupported(f"its inputs or attributes do not fit: {error}") from None
        results = lowered if isinstance(lowered, Sequence) else [lowered]
        names = [name for name in node.proto.output if not name or graph.types[name].size]
        if any(name in self._last_read for name in names[len(results) :]):
            raise Unsupported("only its first output is supported")
        for name, result in zip(names, results, strict=False):
            if name in self._last_read:
                self._record(node, name, result.current, len(builder.layers) > layers)

    def _record(self, node: Node, name: str, term: Term, has_run: bool) -> None:
        assert term.shape == self.graph.types[name].shape, (node.name, term.shape)
        parts = terms.parts(term)
        for part in parts:
            is_computed = not isinstance(part, Stored | Constant | terms.Number)
            if is_computed and (part is term or not part.nodes):
                part.nodes.append(node.name)
        term.names.append(name)
        self._terms[name] = term
        if isinstance(term, Stored) and has_run:
            writers = (x for x in self.builder.layers[::-1] if x.result.buffer == term.buffer)
            if writer := next(writers, None):
                writer.produces[name] = term
        elif len(parts) > _MOST_PARTS:
            self.builder.operands = []
            self.builder.store(term)

    def _term(self, name: str) -> Term:
        graph = self.graph
        if name in graph.constants:
            is_weight = name not in graph.from_shapes
            return Constant(graph.constants[name], is_weight, graph.quantized.get(name))
        if name not in self._terms:  # An input, a result of the host, or that of a refused node.
            shape, dtype = graph.types[name]
            floats = FP32 if self._needs_fp32(name) else self.builder.floats
            format = format_of(dtype, floats)
            is_image = name in self._images and len(shape) > 2
            layout = Layout.dense(shape, channels_last(len(shape)) if is_image else None)
            stored = self.builder.memory.allocate(layout, dtype, format, name=name)
            if name in self.parts.handed_over:
                stored.is_large &= largest_constant(graph, name) > self.builder.floats.largest
            else:
                stored.is_large &= "mask" in name
            self._terms[name], self._given[name] = stored, value_of(stored)
        return self._terms[name]

    def _needs_fp32(self, name: str) -> bool:
        """Masks need its range, and a value that is quantized must not be rounded twice."""
        readers = (node.operator for node in self.parts.accelerator if name in node.inputs)
        if name in self.parts.handed_over or "mask" in name:
            return True
        return {*readers} in ({"QuantizeLinear"}, {"DynamicQuantizeLinear"})

    def _continues(self, node: Node) -> bool:
        """Whether it appends something computed to an input that it alone reads, for an output."""
        graph = self.graph
        if (
            node.operator != "Concat"
            or len(node.inputs) != 2
            or node.outputs[0] not in graph.outputs
        ):
            return False
        past, new = node.inputs
        is_only_reader = [other for other in graph.nodes if past in other.inputs] == [node]
        is_own = past in graph.inputs and past not in graph.outputs and is_only_reader
        return is_own and new not in graph.inputs and new not in graph.constants

    def _append(self, call: Call) -> Term:
        """The growing axis lies outermost, so the past stays where it is at any length."""
        past, (shape, dtype), axis = call.node.inputs[0], call.result, call.axis(0)
        order = sorted(range(len(shape)), key=lambda other: other != axis)
        format = format_of(dtype, self.builder.floats)
        whole = self.builder.memory.allocate(Layout.dense(shape, order), dtype, format, name=past)
        room = max(self.context, shape[axis]) * whole.size // shape[axis]
        self.builder.memory.add(Buffer(format, room), past)
        before = self.graph.types[past].shape
        write_pieces(self.builder, call.inputs, whole, axis, before[axis])
        inside = (order[order.index(other) + 1 :] for other in range(len(shape)))
        view = View(past, 0, shape, tuple(math.prod(shape[n] for n in axes) for axes in inside))
        self._given[past] = Value(
            before, dtype, replace(view, shape=before) if before[axis] else None
        )
        self._continued[call.node.outputs[0]] = Value(shape, dtype, view)
        return whole

    def _output(self, name: str) -> Value:
        shape, dtype = self.graph.types[name]
        if name in self._continued or not math.prod(shape):
            return self._continued.get(name, Value(shape, dtype, None))
        term = self._term(name).current
        self.builder.begin(name, [], list(self._terms.values()))
        if isinstance(term, Constant) or (isinstance(term, Stored) and term.buffer in self._given):
            term = Apply("copy", term)
        stored = self.builder.dense(term)
        if self.builder.layers[-1].result is stored:
            self.builder.layers[-1].produces[name] = stored
        return replace(value_of(stored), dtype=dtype)

"""The top function of a spec with views: a loop that calls the network once for each round."""

from collections.abc import Iterator, Sequence

from cosmotron.hls.addresses import size_of
from cosmotron.hls.interface import Argument, Interface, Pointer
from cosmotron.hls.sizing import Adapter
from cosmotron.hls.spelling import FunctionScope, Spelling
from cosmotron.ir.rounds import Define, Lookup, Require
from cosmotron.ir.system import Rounds, System
from cosmotron.plan.addressing import (
    ArrayPart,
    addressed_sizes,
    round_arrays,
    table_entry,
    table_name,
)
from cosmotron.plan.geometry import LEAST_BURST_LINES
from cosmotron.plan.ports import TABLE_PORT
from cosmotron.plan.registers import RegisterMap, Status
from cosmotron.poly.affine import Affine

_TABLE_ADAPTER = Adapter(bursts=2, burst_words=LEAST_BURST_LINES)


class RoundLoop:
    """The loop's statements. `inner` is one round's interface, with its pointers connected."""

    def __init__(
        self, system: System, registers: RegisterMap, inner: Interface, spelling: Spelling
    ) -> None:
        assert system.rounds
        self._system, self._spelling, self._scope = system, spelling, FunctionScope(spelling)
        self._rounds: Rounds = system.rounds
        self._arrays = round_arrays(system)
        self.interface = Interface(system, registers, spelling)
        self._tables = {
            name: self.interface.point(name, TABLE_PORT, False, _TABLE_ADAPTER).name
            for name in self._rounds.tables
        }
        self.arguments = [self._value(argument) for argument in inner.arguments]
        self.counters = [
            (spelling.symbol(name), self._scope.affine(count))
            for name, count in self._rounds.counters.items()
        ]
        self.sums = [
            (spelling.symbol(name), self._scope.affine(term))
            for name, term in self._rounds.sums.items()
        ]
        changing = ([n for n in t.shape if n in self._rounds.sizes] for t in system.outputs)
        writes = (" && ".join(f"{spelling.symbol(n)} > 0" for n in ns) or "true" for ns in changing)
        self.has_output = " || ".join(writes)
        self.statements = [*self._steps(), *dict.fromkeys(self._page_checks())]

    def _bytes(self, located: ArrayPart, factors: Sequence[Affine]) -> str:
        strides = [*self.interface.stride_names(located.array), str(located.element_bytes)]
        terms = zip(factors, strides, strict=True)
        products = (
            stride if factor == Affine.of(1) else f"Index({self._scope.affine(factor)}) * {stride}"
            for factor, stride in terms
            if factor != Affine()
        )
        return " + ".join(products) or "0"

    def _offset(self, located: ArrayPart) -> str:
        terms = self._spelling.name("offset", located.array), self._bytes(located, located.offsets)
        return " + ".join(term for term in terms if term != "0")

    def _value(self, argument: Argument) -> str:
        register = argument.register
        located = self._arrays.get(register.name)
        if isinstance(argument, Pointer):
            array = located.array if located else register.name
            return self.interface.point(
                array, argument.port, argument.writes, argument.adapter
            ).name
        if located and register.kind == "address":
            return self._offset(located)
        if located and register.axis is not None:
            return self._bytes(located, [Affine.of(n) for n in located.steps[register.axis]])
        return argument.name

    def _steps(self) -> Iterator[str]:
        scope, symbol = self._scope, self._spelling.symbol
        for step in self._rounds.steps:
            match step:
                case Lookup():
                    offset = self._offset(table_entry(step.table, step.subscripts))
                    entry = f"table_entry({self._tables[step.table]}, {offset})"
                    yield f"const Index {symbol(step.symbol)} = {entry};"
                case Define():
                    yield f"const Index {symbol(step.size)} = {scope.affine(step.value)};"
                case Require():
                    value = scope.affine(step.value)
                    below = "" if step.low is None else f"{value} < {step.low} || "
                    yield _refusal(f"{below}{value} > {scope.affine(step.high)}")

    def _page_checks(self) -> Iterator[str]:
        for name, view in self._rounds.views.items():
            if paging := view.paging:
                pages, *sizes = (
                    size_of(self._system, n) for n in addressed_sizes(self._system, name)
                )
                count = self._scope.affine(
                    (sizes[paging.axis] + (paging.length - 1)) // paging.length
                )
                row = (
                    f"{self._tables[paging.table]}, {self._offset(self._arrays[table_name(name)])}"
                )
                yield _refusal(f"!all_below({row}, {count}, {self._scope.affine(pages)})")


def _refusal(condition: str) -> str:
    return f"if ({condition}) return {Status.INDEX_OUT_OF_RANGE.value};"

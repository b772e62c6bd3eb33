"""Turns the integer expressions of a round into affine ones, and the steps that they need."""

from collections.abc import Callable

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.inputs import limits
from cosmotron.inputs.located import Located
from cosmotron.ir.rounds import Define, Lookup, Require, Step
from cosmotron.ir.system import MAX_SIZE
from cosmotron.lang.equations.scope import check_rank
from cosmotron.lang.equations.sizes import SizeTable
from cosmotron.lang.equations.syntax import Syntax, parse_expression
from cosmotron.lang.spec.schema import Spec
from cosmotron.poly.affine import Affine

Local = Callable[[Syntax], Affine | None]
"""Gives the value of a part that only one view understands, such as the name of its axis."""


class RoundSteps:
    def __init__(self, spec: Spec, root: Located) -> None:
        self.spec, self.root = spec, root
        self.steps: list[Step] = []
        self.sums: dict[str, Affine] = {}
        self.fixed: set[str] = set()
        """Sizes that are factors or divisors, and so must be known at compile time."""
        self.formulas = self._changing_formulas()
        steady = {name: size for name, size in spec.sizes.items() if name not in self.formulas}
        self.values = SizeTable(steady, root.at("sizes")).values()
        self.defined: dict[str, Affine] = {}
        self._defining: list[str] = []
        self._symbols: dict[object, str] = {}
        for name in self.formulas:
            self._define(name)

    def _changing_formulas(self) -> dict[str, Syntax]:
        """The sizes that depend on a table or a counter, directly or through other sizes."""
        texts = [name for name, size in self.spec.sizes.items() if isinstance(size, str)]
        formulas = {name: parse_expression(self.root.at("sizes", name)) for name in texts}
        changing = set(self.spec.for_each)
        for _ in formulas:
            for name, formula in formulas.items():
                reads = any(p.kind == "access" or p.is_call("sum_before") for p in formula.walk())
                if reads or changing.intersection(formula.names()):
                    changing.add(name)
        return {name: formula for name, formula in formulas.items() if name in changing}

    def _define(self, name: str) -> None:
        if name in self.defined:
            return
        place = self.root.at("sizes", name).position
        if name in self._defining:
            cause = f"sizes are defined in a circle: {' -> '.join([*self._defining, name])}"
            raise CosmotronError(cause, place, "Give one a number.")
        self._defining.append(name)
        value = self.affine(self.formulas[name])
        self.require(value, 0, Affine.of(MAX_SIZE), f"size {name} is {{value}}", place)
        self.steps.append(Define(name, value))
        self.defined[self._defining.pop()] = value

    def extent(self, size: str | int, position: Position) -> Affine:
        """The length of a tensor's axis, or the count of a counter."""
        if size in self.formulas:
            cause = f"size {size} changes from round to round, so only a view can have it"
            raise CosmotronError(cause, position, "Use a size that is set once for the run.")
        if isinstance(size, str) and size not in self.values:
            raise CosmotronError(f"unknown size '{size}'", position, suggest(size, self.values))
        return Affine.of(size)

    def extents(self, tensor: str) -> list[Affine]:
        key = "inputs" if tensor in self.spec.inputs else "outputs"
        sizes = enumerate(getattr(self.spec, key)[tensor])
        return [self.extent(size, self.root.at(key, tensor, n).position) for n, size in sizes]

    def require(
        self, value: Affine, low: int | None, high: Affine, fault: str, position: Position
    ) -> None:
        step = Require(value, low, high, fault, position)
        if step not in self.steps:
            self.steps.append(step)

    def affine(self, syntax: Syntax, local: Local = lambda _: None) -> Affine:
        result = local(syntax) or self._affine(syntax, local)
        numbers = (result.constant, *(factor for _, factor in result.terms))
        if max(map(abs, numbers)) > MAX_SIZE or len(str(result)) > limits.OPERATIONS:
            raise syntax.error("this integer expression is too large", "Use smaller numbers.")
        return result

    def _affine(self, syntax: Syntax, local: Local) -> Affine:
        kind, text = syntax.kind, syntax.text
        if kind == "number" and text.isdigit():
            return Affine.of(int(text))
        if kind == "name":
            return self._name(syntax)
        if kind == "access":
            return self._look_up(syntax)
        if syntax.is_call("sum_before") and len(syntax.children) == 1:
            return self._sum_before(syntax)
        if kind == "unary" and text in "+-":
            return self.affine(syntax.children[0], local) * (-1 if text == "-" else 1)
        if kind == "binary" and text in ("+", "-", "*", "//", "%"):
            return self._combine(syntax, *(self.affine(part, local) for part in syntax.children))
        remedy = (
            "Use whole numbers, sizes, counters, TABLE[...] and sum_before(...), with + and -, "
            "and * // % by a constant."
        )
        raise syntax.error(f"'{text or ':'}' cannot stand in a view or a size of a round", remedy)

    def _name(self, syntax: Syntax) -> Affine:
        name, known = syntax.text, [*self.spec.for_each, *self.spec.sizes]
        if name not in known:
            raise syntax.error(f"unknown size or counter '{name}'", suggest(name, known))
        if name in self.formulas:
            self._define(name)
        return Affine.of(name)

    def _combine(self, syntax: Syntax, left: Affine, right: Affine) -> Affine:
        if syntax.text in "+-":
            return left + right if syntax.text == "+" else left - right
        if syntax.text == "*":
            if not left.terms or (right.terms and not right.symbols <= self.values.keys()):
                left, right = right, left
            return left * self.constant(right, syntax)
        divisor = self.constant(right, syntax)
        if divisor <= 0:
            raise syntax.error(f"cannot divide by {divisor}", "Divide by a positive constant.")
        return left // divisor if syntax.text == "//" else left % divisor

    def constant(self, value: Affine, where: Syntax) -> int:
        """Evaluates a factor or a divisor, and marks the sizes in it as fixed."""
        if not value.symbols <= self.values.keys():
            remedy = "A factor or a divisor is a number, or a size that is set once for the run."
            raise where.error("this is not affine", remedy)
        self.fixed |= value.symbols
        return int(value.evaluate(self.values))

    def table_extents(self, access: Syntax) -> list[Affine]:
        name, inputs = access.text, self.spec.inputs
        if name not in inputs:
            raise access.error(f"unknown input '{name}'", suggest(name, inputs))
        check_rank(access, inputs[name])
        return self.extents(name)

    def require_inside(self, access: Syntax, subscripts: list[Affine]) -> None:
        """Checks the first subscripts of a table."""
        extents = self.table_extents(access)
        for axis, (subscript, extent) in enumerate(zip(subscripts, extents, strict=False)):
            fault = f"subscript {axis} of {access.text} is {{value}}, outside 0 to {{high}}"
            self.require(subscript, 0, extent - 1, fault, access.position)

    def _look_up(self, access: Syntax) -> Affine:
        self.table_extents(access)
        subscripts = [self.affine(part) for part in access.children]
        key = (access.text, *subscripts)
        if key not in self._symbols:
            self.require_inside(access, subscripts)
            self._symbols[key] = f"{access.text}.{len(self._symbols)}"
            self.steps.append(Lookup(self._symbols[key], access.text, tuple(subscripts)))
        return Affine.of(self._symbols[key])

    def _sum_before(self, call: Syntax) -> Affine:
        term = self.affine(call.children[0])
        if term not in self._symbols:
            self._symbols[term] = symbol = f"sum.{len(self._symbols)}"
            self.sums[symbol] = term
            for value, what in ((term, "a term of this sum"), (Affine.of(symbol), "this sum")):
                fault = f"{what} is {{value}}, of magnitude past {{high}}"
                self.require(value, -MAX_SIZE, Affine.of(MAX_SIZE), fault, call.position)
        return Affine.of(self._symbols[term])

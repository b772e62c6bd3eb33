"""Rewrites a YAML spec as the calls and operators that its author would use in Python."""

import operator
from functools import reduce

import cosmotron
from cosmotron.errors import Position
from cosmotron.inputs.located import Located
from cosmotron.inputs.yaml_reader import read_file
from cosmotron.lang.equations.syntax import parse_expression, parse_recurrences
from cosmotron.lang.spec.schema import validate

BINARY = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "//": operator.floordiv, "%": operator.mod, "@": operator.matmul, "**": operator.pow,
    ">>": operator.rshift, "and": operator.and_, "or": operator.or_,
    "<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne,
    ">=": operator.ge, ">": operator.gt,
}  # fmt: skip
UNARY = {"-": operator.neg, "+": operator.pos, "not": operator.invert}


def parsed(text):
    return parse_expression(Located(text, Position("<test>")))


class Rewriter:
    def __init__(self, path):
        root = read_file(path)
        spec = validate(root)
        self.kernel = k = cosmotron.Kernel(spec.name)
        self.tensors, self.variables, self.rank = {}, {}, len(spec.indices)
        for name, shape in spec.inputs.items():
            extras = {"pad": spec.pad.get(name), "test": spec.test.get(name)}
            self.tensors[name] = k.input(name, *shape, **extras)
        self.tensors |= {name: k.output(name, *shape) for name, shape in spec.outputs.items()}
        self.names = dict(zip(spec.for_each, k.for_each(**spec.for_each), strict=True))
        for name, size in spec.sizes.items():
            self.names[name] = k.size(name, self.value(parsed(str(size))))
        self.names |= {name: k.param(name, value) for name, value in spec.params.items()}
        self.names |= zip(spec.indices, k.indices(**spec.indices), strict=True)
        if spec.domain:
            k.domain(self.value(parsed(spec.domain)))
        for view in parse_recurrences(root.at("views")) if spec.views else ():
            self.add_view(view)
        statements = parse_recurrences(root.at("recurrences"))
        variables = dict.fromkeys(s.target.text for s in statements if s.target.kind == "call")
        self.variables = dict(zip(variables, k.variables(*variables), strict=True))
        for statement in statements:
            self.add_equation(statement)
        k.mapping(**root.plain().get("mapping", {}))

    def add_view(self, view):
        axes, sizes = zip(*(bound.children for bound in view.target.children), strict=True)

        def at(*symbols):
            return self.value(view.value, {a.text: s for a, s in zip(axes, symbols, strict=True)})

        name = view.target.text
        self.tensors[name] = self.kernel.view(name, *map(self.value, sizes), at=at)

    def add_equation(self, statement):
        target = statement.target
        symbols = self.variables if target.kind == "call" else self.tensors
        with self.kernel.when(self.value(statement.condition) if statement.condition else True):
            point = tuple(map(self.value, target.children))
            symbols[target.text][point] = self.value(statement.value)

    def value(self, syntax, axes=None):
        text, parts = syntax.text, [self.value(child, axes) for child in syntax.children]
        match syntax.kind:
            case "number":
                return int(text) if text.isdigit() else float(text)
            case "name":
                names = self.names | (axes or {})
                return names[text] if text in names else getattr(self.kernel, text)
            case "whole":
                return slice(None)
            case "access":
                return self.tensors[text][tuple(parts)]
            case "call" if text in self.variables and len(parts) == self.rank:
                return self.variables[text][tuple(parts)]
            case "call":
                return getattr(self.kernel, text)(*parts)
            case "transpose":
                return parts[0].T
            case "unary":
                return UNARY[text](*parts)
            case "binary":
                return BINARY[text](*parts)
        links = zip(parts, text.split(), parts[1:], strict=False)
        return reduce(operator.and_, (BINARY[relation](a, b) for a, relation, b in links))

"""Functions that the language defines over its own operators."""

from dataclasses import replace

from cosmotron.errors import Position
from cosmotron.inputs.located import Located
from cosmotron.lang.equations.syntax import Syntax, parse_expression

# Constants stand together, so that they fold into one factor.
DEFINITIONS = {
    "relu": ("x", "max(x, 0)"),
    "leaky_relu": ("x slope", "where(x < 0, x * slope, x)"),
    "clamp": ("x low high", "min(max(x, low), high)"),
    "sigmoid": ("x", "1 / (1 + exp2(x * -log2e))"),
    "tanh": ("x", "1 - 2 / (1 + exp2(x * (2 * log2e)))"),
    "silu": ("x", "x / (1 + exp2(x * -log2e))"),
    # x/2 (1 + tanh(u)) is x / (1 + exp(-2u)). Here u = sqrt(2/pi) (x + 0.044715 x^3).
    "gelu": (
        "x",
        "x / (1 + exp2(x * (x * x * (-0.07135481627260025 * log2e) - 1.5957691216057308 * log2e)))",
    ),
    "gelu_erf": ("x", "x * 0.5 * (1 + erf(x * 0.7071067811865476))"),
}


def definition(name: str, at: Position) -> Syntax:
    """A function's body, with arguments of the kind `argument`. Its errors are reported at `at`."""
    names, text = DEFINITIONS[name]

    def bound(syntax: Syntax) -> Syntax:
        if syntax.kind == "name" and syntax.text in names.split():
            return replace(syntax, kind="argument")
        return replace(syntax, children=tuple(map(bound, syntax.children)))

    return bound(parse_expression(Located(text, at)))

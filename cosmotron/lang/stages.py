"""Gives operators the extra pipeline stages that the mapping asks for."""

from collections.abc import Iterable

from cosmotron.lang.scope import Scope
from cosmotron.lang.system import Equation


def staged(equations: Iterable[Equation], scope: Scope) -> tuple[Equation, ...]:
    return tuple(equations)

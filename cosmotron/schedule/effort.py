"""Bounds the work that isl does for one spec, since a few conditions can keep it busy for hours."""

from collections.abc import Iterator
from contextlib import contextmanager

from cosmotron.errors import CosmotronError
from cosmotron.inputs import limits
from cosmotron.ir.system import Equation, System, affines
from cosmotron.poly.sets import Set, has_independent_pieces, is_intricate, isl


class TooIntricate(CosmotronError):
    """The spec may have a schedule, but finding it would take too long."""


@contextmanager
def within_effort(system: System) -> Iterator[None]:
    """Refuses the system once isl has taken `limits.SET_OPERATIONS` steps inside this block."""
    _check_domain(system)
    context = isl.DEFAULT_CONTEXT
    context.reset_operations()
    context.set_max_operations(limits.SET_OPERATIONS)
    try:
        yield
    except isl.Error:
        if not _is_exhausted():
            raise
        equation = max(system.equations, key=_intricacy)
        raise TooIntricate(
            f"scheduling takes more than {limits.SET_OPERATIONS:,} steps of integer set "
            f"arithmetic; '{equation.text}' has the most conditions and divisions",
            equation.position,
            "Use fewer alternatives and divisions, or choose between values with where().",
        ) from None
    finally:
        context.set_max_operations(0)


def remainder(points: Set, earlier: Set, equation: Equation) -> Set:
    """The points that earlier equations leave to this one. Refuses those in too many pieces."""
    pieces = map(isl.Set.from_basic_set, earlier.get_basic_sets())
    for part in pieces if is_intricate(earlier) else [earlier]:
        points = points.subtract(part)
        if points.n_basic_set() > limits.PIECES and has_independent_pieces(points):
            raise TooIntricate(
                f"the equations before '{equation.text}' cut its points into more than "
                f"{limits.PIECES} pieces",
                equation.position,
                "Give the cases to a variable, and write the output from that in one equation.",
            )
    return points


def _check_domain(system: System) -> None:
    """Each alternative with parameters of its own doubles the time, in few but long steps."""
    clauses = system.domain.clauses
    params = system.domain.symbols & system.params.keys()
    if min(len(clauses), len(params)) > limits.DOMAIN_ALTERNATIVES:
        raise TooIntricate(
            f"the domain has {len(clauses)} alternatives in {len(params)} parameters, and one of "
            f"the two must be at most {limits.DOMAIN_ALTERNATIVES}",
            system.source.at("domain").position if system.source else system.position,
            "Give each alternative an equation of its own, with `if`.",
        )


def _is_exhausted() -> bool:
    """isl reports the first operation that fails for want of steps as any other error."""
    try:
        isl.Set("{ [0] }")
    except isl.Error:
        return True
    return False


def _intricacy(equation: Equation) -> int:
    tests = [test.expression for clause in equation.guard.clauses for test in clause]
    places = [at for part in equation.value.walk() for at in affines(part.operation)]
    return len(tests) + sum(len(value.floors) for value in (*tests, *places))

"""Splits a long list of cases into a cascade of short ones, like a chain of `else if`.

An equation applies where its condition holds and no earlier one does. With independent conditions,
that set has twice as many convex pieces with each further equation. In a cascade, `x` keeps a few
of the cases and otherwise reads a new variable `x_else`, which has the next few. `x_else` is
computed whether or not an earlier case holds, so its points stay simple.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from cosmotron.ir.system import Equation, Expression, Read, System, affines, map_affines
from cosmotron.ir.universe import Universe
from cosmotron.ops.operation import Constant, Source, Store
from cosmotron.poly.affine import ALWAYS, Affine, Condition
from cosmotron.poly.sets import has_independent_pieces, is_intricate, isl, union
from cosmotron.schedule.names import Names

_CLAUSES_PER_STORE = 3


def cascaded(system: System, universe: Universe) -> System:
    """A system with the same outputs, in which no list of cases has intricate points."""
    if is_intricate(universe.domain):
        return system  # every stage would have the domain's pieces
    lists: dict[tuple[bool, str], list[Equation]] = {}
    for equation in system.equations:
        lists.setdefault(_owner(equation), []).append(equation)
    names = Names(system.variables)
    cascades = {}
    for owner, cases in lists.items():
        if _grow_intricate(cases, universe):
            cases = [_pinned(case, system) for case in cases]
            if _compete_by_point(cases, system):
                cascades[owner] = list(_cascade(cases, system, universe, names))
    if not cascades:
        return system
    equations = [equation for equation in system.equations if _owner(equation) not in cascades]
    equations += (equation for cascade in cascades.values() for equation in cascade)
    variables = {e.target: e.value.type for e in equations if isinstance(e.target, str)}
    return replace(system, variables={**system.variables, **variables}, equations=tuple(equations))


def _owner(equation: Equation) -> tuple[bool, str]:
    return isinstance(equation.target, Store), equation.name


def _pinned(case: Equation, system: System) -> Equation:
    """`Y[i] = v(i,last)` for `Y[i] = v(i,k) if last(k)`, and likewise for `k == 0`."""
    if not isinstance(case.target, Store):
        return case
    free = {symbol for start in affines(case.target) for symbol in start.symbols}
    ends = {
        index: end
        for index, size in system.indices.items()
        if index not in free | system.domain.symbols
        for end in (Affine(), system.sizes[size].tiles - 1)
        if all(
            any(test.equality and test.expression in _zeros(index, end) for test in clause)
            for clause in case.guard.clauses
        )
    }

    def at_ends(value: Expression) -> Expression:
        operation = map_affines(value.operation, lambda at: at.substitute(ends))
        return replace(value, operation=operation, operands=tuple(map(at_ends, value.operands)))

    return replace(case, guard=case.guard.substitute(ends), value=at_ends(case.value))


def _zeros(index: str, value: Affine) -> tuple[Affine, Affine]:
    return Affine.of(index) - value, value - Affine.of(index)


def _compete_by_point(cases: list[Equation], system: System) -> bool:
    """Whether the cases can be those of one variable.

    An output's can if they have the same subscripts, with every index that they use in them.
    """
    target = cases[0].target
    if not isinstance(target, Store):
        return True
    alone = {start.terms[0][0] for start in affines(target) if len(start.terms) == 1}
    used = system.domain.symbols.union(*(case.guard.symbols for case in cases))
    used = used.union(*map(system.mentioned, cases)).intersection(system.indices)
    return used <= alone and all(case.target == target for case in cases)


def _grow_intricate(cases: list[Equation], universe: Universe) -> bool:
    earlier = isl.Set.empty(universe.domain.get_space())
    for case in cases:
        points = universe.where(case.guard)
        if has_independent_pieces(points) or is_intricate(earlier):
            return True
        if case is not cases[0] and is_intricate(points.subtract(earlier).coalesce()):
            return True
        earlier = union([earlier, points])
    return False


def _cascade(
    cases: list[Equation], system: System, universe: Universe, names: Names
) -> Iterator[Equation]:
    """The equations that replace one list of cases. An output's are given to a new variable."""
    here = tuple(map(Affine.of, system.indices))
    first, name = cases[0], cases[0].name
    if isinstance(first.target, Store):
        name, mentioned = names.fresh(f"{first.name}_value"), system.mentioned(first)
        point = tuple(
            Affine.of(index) if index in mentioned else system.sizes[size].tiles - 1
            for index, size in system.indices.items()
        )
        anywhere = Condition.any_of(clause for case in cases for clause in case.guard.clauses)
        for guard in _in_parts(anywhere, universe):
            yield _giving(first, Read(name, point), guard)

    simple = []
    for case in cases:
        if len(case.guard.clauses) <= 1:
            simple.append(case)
            continue
        # Each alternative becomes a case, and all of them read one copy of the value.
        value = names.fresh(f"{first.name}_case")
        yield replace(case, target=value, guard=ALWAYS)
        simple += (_giving(case, Read(value, here), Condition((c,))) for c in case.guard.clauses)

    *stages, final = _stages(simple, universe)
    for stage in stages:
        following = names.fresh(f"{first.name}_else")
        for case in (*stage, _giving(stage[-1], Read(following, here))):
            yield replace(case, target=name)
        name = following
    # No output needs a value that no case defines, so any tile will do.
    for case in (*final, _giving(final[-1], Constant(0.0))):
        yield replace(case, target=name)


def _in_parts(condition: Condition, universe: Universe) -> Iterator[Condition]:
    """Conditions that hold between them where this one does. They may overlap."""
    if not has_independent_pieces(universe.where(condition)):
        yield condition
        return
    for start in range(0, len(condition.clauses), _CLAUSES_PER_STORE):
        yield Condition(condition.clauses[start : start + _CLAUSES_PER_STORE])


def _giving(like: Equation, operation: Read | Source, guard: Condition = ALWAYS) -> Equation:
    """An equation with the target of `like`, whose value is a single read or constant."""
    value = Expression(operation, (), like.value.type, like.position)
    return replace(like, guard=guard, value=value)


def _stages(cases: Iterable[Equation], universe: Universe) -> Iterator[list[Equation]]:
    """Runs of cases whose conditions together are convex."""
    stage: list[Equation] = []
    covered = isl.Set.empty(universe.domain.get_space())
    for case in cases:
        points = universe.where(case.guard)
        covered = union([covered, points])
        if stage and covered.n_basic_set() > 1:
            yield stage
            stage, covered = [], points
        stage.append(case)
    yield stage

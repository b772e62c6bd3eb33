"""The points at which each output equation writes, at the system's sizes."""

from collections.abc import Sequence

from cosmotron.errors import CosmotronError
from cosmotron.ir.system import Equation, System
from cosmotron.ir.universe import Universe
from cosmotron.ops.operation import Store
from cosmotron.poly.affine import ALWAYS, Affine, Condition
from cosmotron.poly.sets import Set, isl, keep


def write_conditions(system: System) -> dict[int, Condition]:
    """For each output equation, by number, a condition on the indices that it mentions.

    Refuses an equation that writes one tile twice, or a tile outside its tensor.
    """
    universe, values = Universe(system), system.symbol_values()
    indices = tuple(system.indices)
    ranges = ALWAYS
    for index, size in system.indices.items():
        ranges &= _between(Affine.of(index), system.sizes[size].tiles.evaluate(values))

    conditions = {}
    written: dict[tuple[object, ...], Set] = {}
    for number, equation in enumerate(system.equations):
        if not isinstance(store := equation.target, Store):
            continue
        mentioned = system.mentioned(equation)
        kept = [indices.index(index) for index in mentioned]
        applies = (ranges & system.domain & equation.guard).substitute(values)
        points = keep(universe.set(applies, indices), kept)
        tile = universe.map((w.start.substitute(values) for w in store.windows), mentioned)
        kind = (store.tensor, *(window.length for window in store.windows))
        earlier = written.get(kind, isl.Set.empty(points.apply(tile).get_space()))
        points = points.subtract(earlier.apply(tile.reverse()))
        written[kind] = earlier.union(points.apply(tile))

        inside = ALWAYS
        for window, extent in zip(store.windows, system.shape(store.tensor), strict=True):
            inside &= _between(window.start.substitute(values), extent)
        if not (outside := points.subtract(universe.set(inside, mentioned))).is_empty():
            raise _outside(
                system, equation, store, dict(zip(mentioned, _first(outside), strict=True))
            )
        tile = tile.intersect_domain(points)
        repeats = tile.apply_range(tile.reverse()).intersect(points.lex_lt_set(points))
        if not repeats.is_empty():
            raise _twice(equation, mentioned, _first(repeats.wrap().flatten()))
        box = keep(universe.set(ranges, indices), kept)
        conditions[number] = universe.condition(points.gist(box), mentioned)
    return conditions


def _between(value: Affine, stop: int) -> Condition:
    return Condition.at_least(value, 0) & Condition.at_least(-value, 1 - stop)


def _first(points: Set) -> list[int]:
    point = points.lexmin().sample_point()
    dims = range(points.dim(isl.dim_type.set))
    return [point.get_coordinate_val(isl.dim_type.set, dim).to_python() for dim in dims]


def describe_point(indices: Sequence[str], values: Sequence[int]) -> str:
    return ", ".join(f"{index}={value}" for index, value in zip(indices, values, strict=True))


def _outside(
    system: System, equation: Equation, store: Store, point: dict[str, int]
) -> CosmotronError:
    starts = [window.start.evaluate(system.symbol_values() | point) for window in store.windows]
    place = f" at {describe_point(list(point), list(point.values()))}" if point else ""
    return CosmotronError(
        f"'{equation.text}' writes outside {store.tensor}{place}: the tile starts at element "
        f"{starts}, and the shape is {list(system.shape(store.tensor))}",
        equation.position,
        f"Add a condition that leaves this point out, or make {store.tensor} larger.",
    )


def _twice(equation: Equation, indices: Sequence[str], pair: Sequence[int]) -> CosmotronError:
    first, second = pair[: len(indices)], pair[len(indices) :]
    index = next(i for i, a, b in zip(indices, first, second, strict=True) if a != b)
    return CosmotronError(
        f"'{equation.text}' writes one tile of {equation.name} twice: at "
        f"{describe_point(indices, first)} and at {describe_point(indices, second)}",
        equation.position,
        f"Say which {index} holds the result: put 'last' or a constant in its place, "
        "or add a condition.",
    )

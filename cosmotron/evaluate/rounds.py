"""Works out a spec's rounds from its tables, and runs them one by one on the host."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from cosmotron.errors import CosmotronError, Position
from cosmotron.evaluate.values import written_elements
from cosmotron.formats import mx
from cosmotron.formats.packing import to_bits, to_host
from cosmotron.ir.rounds import Define, Lookup, Require, View
from cosmotron.ir.system import Rounds, System, Tensor
from cosmotron.lang.load import resized
from cosmotron.plan.addressing import paging_of

Arrays = Mapping[str, Any]
Index = tuple[np.ndarray, ...]


class OutOfRange(CosmotronError):
    """A table holds a value for which the hardware ends the run."""


@dataclass(frozen=True)
class Round:
    system: System
    """The system of one round at this round's sizes, with 1 in place of a size of zero."""
    blank: bool
    """Some size is zero, so it writes zeros."""
    values: Mapping[str, int]
    """The value of every size, counter and table entry in this round."""


def rounds_of(system: System, inputs: Arrays) -> list[Round]:
    """The rounds that have something to write. A spec without views has one."""
    if not (rounds := system.rounds):
        return [Round(system, False, {})]

    @cache
    def sized(*sizes: int) -> System:
        plain = zip(rounds.sizes, sizes, strict=True)
        return resized(rounds.body, {n: v for n, v in plain if not rounds.body.sizes[n].expression})

    found = []
    for values in round_values(system, inputs):
        if any(all(values[size] for size in output.shape) for output in system.outputs):
            sizes = [values[name] for name in rounds.sizes]
            body = sized(*sizes) if all(sizes) else _at_least_one(rounds, values)
            found.append(Round(body, not all(sizes), values))
    return found


def _at_least_one(rounds: Rounds, values: Mapping[str, int]) -> System:
    sizes = {n: replace(size, value=values[n] or 1) for n, size in rounds.body.sizes.items()}
    return replace(rounds.body, sizes=sizes)


def round_values(system: System, inputs: Arrays) -> Iterator[dict[str, int]]:
    """Carries out each round's steps, and checks its page numbers."""
    assert system.rounds
    rounds = system.rounds
    values = {name: size.value for name, size in system.sizes.items()}
    values |= dict.fromkeys(rounds.sums, 0)
    counts = (range(count.evaluate(values)) for count in rounds.counters.values())
    for counters in itertools.product(*counts):
        values |= dict(zip(rounds.counters, counters, strict=True))
        for step in rounds.steps:
            match step:
                case Lookup():
                    at = tuple(subscript.evaluate(values) for subscript in step.subscripts)
                    values[step.symbol] = int(inputs[step.table][at])
                case Define():
                    values[step.size] = step.value.evaluate(values)
                case Require():
                    value, high = step.value.evaluate(values), step.high.evaluate(values)
                    if value > high or (step.low is not None and value < step.low):
                        fault = step.fault.format(value=value, high=high)
                        raise _out_of_range(fault, step.position, rounds, values)
        for name, view in rounds.views.items():
            if view.paging:
                _page_numbers(system, name, values, inputs)
        yield dict(values)
        values |= {name: values[name] + term.evaluate(values) for name, term in rounds.sums.items()}


def _out_of_range(
    fault: str, position: Position, rounds: Rounds, values: Mapping[str, int]
) -> OutOfRange:
    counters = ", ".join(f"{name} = {values[name]}" for name in rounds.counters)
    tables = " and ".join(rounds.tables)
    remedy = f"Check the values in {tables}." if tables else "Check the shapes of the tensors."
    return OutOfRange(f"{counters and f'at {counters}, '}{fault}", position, remedy)


def _page_numbers(system: System, name: str, values: Mapping[str, int], inputs: Arrays) -> Any:
    paging = paging_of(system, name)
    assert system.rounds and paging
    *leading, first = (subscript.evaluate(values) for subscript in paging.first)
    count = -(-values[system.tensors[name].shape[paging.axis]] // paging.length)
    pages = np.asarray(inputs[paging.table][(*leading, slice(first, first + count))], np.int64)
    tensor = system.rounds.views[name].tensor
    held = system.shape(tensor)[paging.page_axis]
    if (bad := np.flatnonzero((pages < 0) | (pages >= held))).size:
        entry = f"{paging.table}[{','.join(map(str, [*leading, first + bad[0]]))}]"
        fault = f"{entry} is {pages[bad[0]]}, but {tensor} has pages 0 to {held - 1}"
        raise _out_of_range(fault, system.tensors[name].position, system.rounds, values)
    return pages


def _elements(system: System, name: str, round: Round, inputs: Arrays) -> tuple[str, Index]:
    """The tensor in memory that a round's tensor is part of, and the index of that part."""
    assert system.rounds
    places = list(np.indices([round.values[n] for n in system.tensors[name].shape], sparse=True))
    view: View | None = system.rounds.views.get(name)
    if view is None:
        return name, tuple(places)
    if paging := view.paging:
        entries, places[paging.axis] = divmod(places[paging.axis], paging.length)
    index = [
        sum(
            (at * step for at, step in zip(places, column, strict=True)),
            offset.evaluate(round.values),
        )
        for offset, column in zip(view.offsets, zip(*view.steps, strict=True), strict=True)
    ]
    if paging:
        index[paging.page_axis] = _page_numbers(system, name, round.values, inputs)[entries]
    return view.tensor, tuple(index)


def run_rounds(
    system: System,
    rounds: list[Round],
    inputs: Arrays,
    run: Callable[[System, Arrays], Arrays],
    exact: bool = False,
) -> dict[str, Any]:
    """Calls `run` for each round and assembles the outputs, in float64 if `exact`."""
    if not system.rounds:
        return dict(run(system, inputs))

    def held(values: Any, tensor: Tensor) -> Any:
        return np.asarray(values, np.float64) if exact else to_bits(values, tensor.format)

    stored = {t.name: _stored(inputs[t.name], t, exact) for t in system.memory_inputs}
    outputs = {t.name: held(np.zeros(system.shape(t.name)), t) for t in system.memory_outputs}
    for round in rounds:
        results: Arrays = {}
        if not round.blank:
            sources = {t.name: _elements(system, t.name, round, inputs) for t in system.inputs}
            given = {name: _gathered(stored[whole], at) for name, (whole, at) in sources.items()}
            results = run(round.system, given)
        for tensor in system.outputs:
            whole, at = _elements(system, tensor.name, round, inputs)
            earlier = outputs[whole][at]
            part = 0 if round.blank else held(results[tensor.name], tensor)
            if earlier.any():  # views of different rounds overlap
                part = np.where(_written(round)[tensor.name], part, earlier)
            outputs[whole][at] = part
    if exact:
        return outputs
    return {t.name: to_host(outputs[t.name], t.format) for t in system.memory_outputs}


def written_by(system: System, rounds: list[Round], inputs: Arrays) -> dict[str, np.ndarray]:
    """A mask for each output, of the elements that a run writes."""
    if not system.rounds:
        return _written(rounds[0])
    masks = {t.name: np.zeros(system.shape(t.name), bool) for t in system.memory_outputs}
    for round in rounds:
        for name, written in _written(round).items():
            whole, at = _elements(system, name, round, inputs)
            masks[whole][at] |= written
    return masks


def _written(round: Round) -> dict[str, np.ndarray]:
    system = round.system
    return written_elements(system, {t.name: np.ones(system.shape(t.name)) for t in system.inputs})


def _stored(values: Any, tensor: Tensor, exact: bool) -> Any:
    """An MX tensor is quantized as a whole, before any view is cut from it."""
    format = tensor.format
    if exact or not format.is_scaled:
        return np.asarray(values)
    codes = mx.split_words(to_bits(values, format, tensor.blocked_axis), format)
    return mx.Gathered(*codes, format.name, tensor.blocked_axis)


def _gathered(whole: Any, at: Index) -> Any:
    if not isinstance(whole, mx.Gathered):
        return whole[at]
    axis = whole.axis - len(whole.shape)
    return mx.Gathered(whole.elements[at], whole.scales[at], whole.format, axis)

"""Random problems for a system: sizes, and inputs that suit its operators."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from cosmotron.errors import CosmotronError, suggest
from cosmotron.evaluate.demand import check_demand
from cosmotron.evaluate.generators import GENERATORS
from cosmotron.formats import packing
from cosmotron.formats.format import Format
from cosmotron.ir.system import Expression, Read, Size, System, Tensor
from cosmotron.lang.load import resized
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.ops.operation import Elementwise, Load, Potrf, Trsm

_BY_PRIORITY = ("spd", "dominant", "positive", "integers")

_ATTEMPTS = 200
_ASSUMED_BLOCK = 8


def random_inputs(system: System, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """An array for each input, of values that its format holds exactly."""
    names = generator_names(system)
    inputs = {}
    for tensor in system.inputs:
        values = GENERATORS[names[tensor.name]](rng, system.shape(tensor.name))
        if tensor.format.is_integer and names[tensor.name] != "integers":
            values = _spread_over(tensor.format, values)
        inputs[tensor.name] = packing.round_to(values, tensor.format, tensor.blocked_axis)
    return inputs


def _spread_over(format: Format, values: np.ndarray) -> np.ndarray:
    """Takes -2 to 2 to the range of an integer format, or to that of int8 if that is less."""
    unit = 1 << min(format.bits, 8) - 2
    return unit * (values if format.signed else values + 2)


def generator_names(system: System) -> dict[str, str]:
    """For each input, the generator that `test` names, or else one that suits its readers."""
    wanted: dict[str, set[str]] = {tensor.name: set() for tensor in system.inputs}
    for equation in system.equations:
        for part in equation.value.walk():
            for operand, kind in _requirements(part):
                for name in _tensors_reaching(system, operand):
                    wanted[name].add(kind)
    return {tensor.name: _choose(tensor, wanted[tensor.name]) for tensor in system.inputs}


def _choose(tensor: Tensor, wanted: set[str]) -> str:
    if tensor.test is not None:
        if tensor.test not in GENERATORS:
            cause = f"unknown input generator '{tensor.test}' for {tensor.name}"
            raise CosmotronError(cause, tensor.position, suggest(tensor.test, GENERATORS))
        return tensor.test
    kind = next((kind for kind in _BY_PRIORITY if kind in wanted), "normal")
    is_square = len(tensor.shape) > 1 and tensor.shape[-1] == tensor.shape[-2]
    # Dividing by parts of a square matrix is how a solve is written at tile 1.
    return "dominant" if kind == "positive" and is_square else kind


def _requirements(part: Expression) -> Iterator[tuple[Expression, str]]:
    """The operands that need special test inputs, each with the name of its generator."""
    match part.operation:
        case Potrf():
            yield part.operands[0], "spd"
        case Trsm():
            yield part.operands[0], "dominant"
        case Elementwise(name=name) if name in ELEMENTWISE:
            for argument, operand in _tile_arguments(part.operation, part):
                if generator := ELEMENTWISE[name].test_inputs.get(argument):
                    yield operand, generator


def _tile_arguments(operation: Elementwise, part: Expression) -> Iterator[tuple[str, Expression]]:
    """The arguments that are not constants, each with its name."""
    arguments = zip(ELEMENTWISE[operation.name].arguments, operation.immediates, strict=True)
    return zip((name for name, value in arguments if value is None), part.operands, strict=True)


def _tensors_reaching(system: System, value: Expression) -> set[str]:
    tensors, variables, pending = set(), set(), [value]
    while pending:
        part = pending.pop()
        match part.operation:
            case Load(tensor=tensor):
                tensors.add(tensor)
            case Read(variable=variable) if variable not in variables:
                variables.add(variable)
                pending += [e.value for e in system.equations if e.target == variable]
            case Elementwise(name=name) if name in ELEMENTWISE:
                arguments = _tile_arguments(part.operation, part)
                pending += [x for arg, x in arguments if arg not in ELEMENTWISE[name].unrestricted]
            case _:
                pending += part.operands
    return tensors


def work(system: System) -> int:
    """The elements of the iteration space: the indices' sizes and the fixed ones, multiplied."""
    indexed = list(system.indices.values())
    whole = [s.value for s in system.sizes.values() if s.fixed and s.name not in indexed]
    return math.prod(system.sizes[size].value for size in indexed) * max(whole, default=1)


def random_sizes(
    system: System,
    rng: np.random.Generator,
    limits: Mapping[str, int] | None = None,
    budget: int = 1 << 20,
) -> dict[str, int]:
    """Ragged values for the sizes that are neither fixed nor derived, at which the system is valid.

    No size passes its limit, and `work` stays within the budget where some valid problem does.
    """
    limits = limits or {}
    base = [size for size in system.sizes.values() if not size.fixed and size.expression is None]
    for _ in range(_ATTEMPTS):
        sizes = {size.name: _draw(system, size, rng, limits.get(size.name)) for size in base}
        try:
            problem = resized(system, sizes)
            while work(problem) > budget and (large := [s for s in sizes if sizes[s] > 1]):
                name = large[rng.integers(len(large))]
                sizes[name] = sizes[name] * 2 // 3
                problem = resized(system, sizes)
            if _fits(problem, system, limits):
                check_demand(problem)
                return sizes
        except CosmotronError:
            continue
    # Sizes that must agree, with no expression to say so, are valid only as the spec gives them.
    if not _fits(system, system, limits):
        raise CosmotronError(
            "found no valid sizes within the design's limits",
            system.position,
            "Write each size that follows from others as an expression, such as 'N: L - T + 1'.",
        )
    check_demand(system)
    return {size.name: size.value for size in base}


def _draw(system: System, size: Size, rng: np.random.Generator, limit: int | None) -> int:
    """A random size: 1, within one pass over the array, a few passes, or past one block."""
    mapping = system.mapping
    indices = [index for index, name in system.indices.items() if name == size.name]
    array = dict(zip(mapping.space, mapping.array, strict=True))
    one_pass = size.tile * max((array.get(index, 1) for index in indices or array), default=1)
    blocks = (mapping.block.get(index, _ASSUMED_BLOCK) for index in indices)
    one_block = one_pass * max(blocks, default=_ASSUMED_BLOCK)
    ranges = [(1, 1), (1, one_pass), (one_pass + 1, 3 * one_pass), (one_block + 1, 2 * one_block)]
    low, high = ranges[rng.choice(len(ranges), p=[0.1, 0.2, 0.4, 0.3])]
    if limit is not None and high > limit:
        low, high = min(low, (limit + 1) // 2), limit
    return int(rng.integers(low, high + 1))


def _fits(problem: System, built: System, limits: Mapping[str, int]) -> bool:
    return all(
        size.value <= limits.get(name, size.value)
        and (not size.fixed or size.value == built.sizes[name].value)
        for name, size in problem.sizes.items()
    )

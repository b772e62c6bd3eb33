"""The small job that the HLS test bench runs by itself, with the memory that it must leave."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cosmotron import evaluate
from cosmotron.errors import CosmotronError
from cosmotron.evaluate.demand import check_demand
from cosmotron.evaluate.inputs import random_sizes
from cosmotron.evaluate.random_tables import random_problem
from cosmotron.evaluate.rounds import rounds_of, run_rounds
from cosmotron.ir.network import Network
from cosmotron.ir.system import Size, System
from cosmotron.lang.load import resized
from cosmotron.plan.registers import register_map
from cosmotron.running.image import dense_image

NO_JOB = (
    "hls/ has no job for its test bench, since no small problem is valid. "
    "Write each size that follows from others as an expression, or give smaller sizes."
)

_OTHER_SIZES = 32
"""The most for a size that no index counts along."""

_ELEMENTS, _MOST_ELEMENTS = 1 << 20, 1 << 24
"""Of a job's iteration space: what it aims to stay within, and past which there is no job."""


def hls_job(network: Network) -> dict[str, bytes]:
    """The files of the job, by name. There are none if the spec allows no small problem."""
    try:
        system = small_problem(network)
        if max(_work(system), *map(math.prod, map(system.shape, system.memory))) > _MOST_ELEMENTS:
            return {}
        inputs = random_problem(system, np.random.default_rng(0), network.limits)
    except CosmotronError:
        return {}
    image = dense_image(system, inputs)
    expected = replace(image, memory=image.memory.copy())
    outputs = run_rounds(system, rounds_of(system, inputs), inputs, evaluate.model)
    for name, values in outputs.items():
        expected.store(system.memory[name], values)
    writes = image.register_writes(register_map(network))
    return {
        "job.txt": "".join(f"register {offset} {word}\n" for offset, word in writes).encode(),
        "memory.bin": image.memory.tobytes(),
        "expected.bin": expected.memory.tobytes(),
    }


def small_problem(network: Network) -> System:
    """One that gives every PE work and has ragged tiles, or else any that is small and valid."""
    system, limits = network.system, network.limits
    pes = dict(zip(system.mapping.space, system.mapping.array, strict=True))

    def wanted(size: Size) -> int:
        tiles = [max(pes.get(i, 1), 2) for i, name in system.indices.items() if name == size.name]
        value = max(tiles) * size.tile + 1 if tiles else min(size.value, _OTHER_SIZES)
        return min(value, limits.get(size.name, value))

    free = (s for s in system.sizes.values() if not s.fixed and s.expression is None)
    sizes = {size.name: wanted(size) for size in free if size.name not in system.round_sizes}
    with suppress(CosmotronError):
        problem = resized(system, sizes)
        fits = all(problem.sizes[name].value <= limit for name, limit in limits.items())
        same = all(problem.sizes[n].value == s.value for n, s in system.sizes.items() if s.fixed)
        if fits and same and _work(problem) <= _ELEMENTS:
            check_demand(problem)
            return problem
    return resized(system, random_sizes(system, np.random.default_rng(0), limits, _ELEMENTS))


def _work(system: System) -> int:
    """The elements of the iteration space. The sizes of rounds are not known without tables."""
    if system.rounds:
        return 0
    indexed = list(system.indices.values())
    whole = {size for tensor in system.tensors.values() for size in tensor.shape} - set(indexed)
    fixed = (system.sizes[size].value for size in whole if system.sizes[size].fixed)
    return math.prod(system.sizes[size].value for size in indexed) * max(fixed, default=1)

"""Checks a design against the definition of its spec."""

import itertools
from pathlib import Path

import numpy as np

import cosmotron
from cosmotron import CosmotronError
from cosmotron.evaluate import model, reference
from cosmotron.evaluate.demand import check_demand
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.lang.load import load_system, resized
from tests.schedule.interpreter import interpret

SPECS = {path.stem: path for path in sorted((Path(__file__).parent / "specs").glob("*.yaml"))}


def load(name, *overrides, **mapping):
    """A spec from specs/ or a bundled one, with some keys of its mapping replaced."""
    settings = [f"mapping.{key}={value}" for key, value in mapping.items()]
    return load_system(SPECS.get(name, name), overrides=[*overrides, *settings])


def spaces(system):
    """Every choice of one or two indices."""
    return [list(s) for n in (1, 2) for s in itertools.combinations(system.indices, n)]


def assert_interprets(network, system=None, seed=0):
    """`system` is the network's own at other run-time sizes."""
    system = system or network.system
    inputs = random_inputs(system, np.random.default_rng(seed))
    sizes = {name: size.value for name, size in system.sizes.items()}
    found = interpret(network, inputs, sizes=sizes, seed=seed)
    for name, expected in reference(system, inputs).items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-9, atol=1e-9, err_msg=str(sizes))


def other_sizes(network, rng, count):
    """The system at its least sizes and at random ones within the limits, if it is valid."""
    system = network.system
    free = [size for size in system.sizes.values() if not size.fixed and not size.expression]
    most = {size.name: network.limits.get(size.name, size.value + 4) for size in free}
    drawn = [{name: rng.randint(1, n) for name, n in most.items()} for _ in range(count)]
    for sizes in [dict.fromkeys(most, 1), *drawn]:
        try:
            other = resized(system, sizes)
            check_demand(other)
        except CosmotronError:
            continue
        if all(other.sizes[name].value <= limit for name, limit in network.limits.items()):
            yield other


def assert_runs_as_the_model(system, target, seed=0):
    inputs = random_inputs(system, np.random.default_rng(seed))
    found = cosmotron.run(system, inputs, on=target).outputs
    for name, expected in model(system, inputs).items():
        np.testing.assert_array_equal(found[name].view(np.uint32), expected.view(np.uint32))

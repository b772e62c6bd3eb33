import itertools

import numpy as np
import pytest

from cosmotron.formats.format import FP16, INT4
from cosmotron.models.memory_plan import plan_memory
from cosmotron.models.program import Buffer, Program, Step, Value, View


def value(name):
    return Value((1,), np.dtype("f4"), View(name, 0, (1,), (1,)))


def program_of(buffers, uses, inputs, outputs, state=()):
    steps = [Step("", (), "", {name: value(name).view for name in used}, {}) for used in uses]
    ends = ({name: value(name) for name in names} for names in (inputs, outputs))
    return Program("net", {}, buffers, tuple(steps), *ends, state=dict.fromkeys(state, "present"))


@pytest.mark.parametrize("seed", range(5))
def test_buffers_that_live_at_once_never_overlap(seed):
    rng, names = np.random.default_rng(seed), [f"b{number}" for number in range(40)]
    buffers = {name: Buffer(FP16, int(rng.integers(1, 6000))) for name in names}
    uses = [[name, names[max(at - rng.integers(1, 6), 0)]] for at, name in enumerate(names)]
    plan = plan_memory(program_of(buffers, uses, ["b3"], ["b20"]), names, None)

    times = {name: [at for at, used in enumerate(uses) if name in used] for name in names}
    times["b3"].append(-1)
    times["b20"].append(len(uses))
    for one, other in itertools.permutations(names, 2):
        if min(times[one]) <= min(times[other]) <= max(times[one]):
            low, high = sorted((one, other), key=plan.addresses.get)
            assert plan.addresses[low] + 2 * buffers[low].length <= plan.addresses[high]
    assert not any(address % 64 for address in plan.addresses.values())
    assert plan.end < sum(2 * buffer.length for buffer in buffers.values()) / 3


def test_a_later_list_shares_weights_and_state_and_brings_its_own_constants():
    def program(positions):
        buffers = {
            "positions": Buffer(FP16, positions, np.arange(positions)),
            "weights": Buffer(INT4, 3, np.array([1, -2, 3])),
            "tied": Buffer(INT4, 3, np.array([1, -2, 3])),
            "bordered": Buffer(FP16, 2, np.ones(2)),
            "cache": Buffer(FP16, 5000),
        }
        return program_of(buffers, [list(buffers)], ["cache"], [], state=["cache"])

    first = plan_memory(program(40), ["bordered", "cache"], None)
    later = plan_memory(program(2), ["bordered", "cache"], first.resident)
    at = first.addresses["weights"]
    assert first.resident.weights[at:].tolist() == [0xE1, 0x03]
    assert later.addresses["weights"] == later.addresses["tied"] == at
    assert later.addresses["cache"] == first.addresses["cache"] <= first.resident.end - 10_000
    for name, values in {"positions": [0, 1], "bordered": [1, 1]}.items():
        own = later.constants[later.addresses[name] - first.resident.end :]
        assert own[:4].view(np.float16).tolist() == values

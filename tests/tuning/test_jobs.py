"""The mappings of kernels that make up one job."""

import math

from cosmotron.performance.area import shared_resources
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.tuning.budget import Budget
from cosmotron.tuning.sampling import sample
from cosmotron.tuning.trimming import trimmed
from cosmotron.tuning.workload import Layer
from tests.accelerator import kernels


def work(layers):
    return sum(layer.repeats * math.prod(layer.sizes.values()) for layer in layers)


def test_a_sample_keeps_the_work_and_the_odd_layer():
    usual = [Layer("usual", {"M": 256 + n, "K": 512}, 3) for n in range(30)]
    odd = Layer("odd", {"M": 4096, "K": 3})
    few = sample([*usual, odd])
    assert len(few) == 10 and odd in few
    assert math.isclose(work(few), work([*usual, odd]), rel_tol=0.02)


def trim(repeats, given=(), firm=True, **limits):
    """`centre` runs so many times beside a long product."""
    wide = {"tile": {"M": 16, "N": 16, "K": 4}, "block": {"i": 2, "j": 1}}
    systems = kernels.kernel(kernels.LINEAR, **wide), kernels.kernel(kernels.CENTRE, lanes=2)
    found = KernelSet("job", {system.name: system for system in systems})
    workloads = {
        "linear": [Layer("", dict.fromkeys("MNK", 512))],
        "centre": [Layer("", {"M": 64, "N": 384}, repeats)],
    }
    budget, fixed = Budget(multipliers=8, **limits), dict.fromkeys(found.kernels, given)
    return trimmed(found, fixed, budget, budget if firm else Budget(multipliers=8), workloads)


def test_a_kernel_gets_lanes_by_its_share_of_the_time():
    seldom, often = (trim(repeats).kernels["centre"].mapping.lanes for repeats in (1, 10_000))
    assert seldom == 1 and often >= 4


def test_storage_is_trimmed_to_a_limit_but_not_by_a_key_that_the_user_gave():
    usual = shared_resources(trim(1).binding).storage_bytes
    assert shared_resources(trim(1, storage_bytes=usual - 1).binding).storage_bytes < usual
    kept = trim(1, ("panel_lines", "lanes"), storage_bytes=usual - 1).kernels
    assert kept["linear"].mapping.panel_lines is None and kept["centre"].mapping.lanes == 2


def test_the_default_storage_is_kept_to_where_it_can_be_and_else_costs_no_time():
    def storage(**limits):
        return shared_resources(trim(1, firm=False, **limits).binding).storage_bytes

    usual = storage()
    assert storage(storage_bytes=usual) < usual == storage(storage_bytes=100)

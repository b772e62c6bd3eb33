import itertools

import numpy as np
import pytest
from amaranth import Module, Signal
from amaranth.sim import Simulator

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import FP8, INT4, INT8, INT32, UINT4, UINT8, integer_format
from cosmotron.ops.latency import PAIR_CORRECTION_LATENCY, dot_latency
from cosmotron.ops.pairing import DSP48E2, pair_fits
from cosmotron.rtl.arith.paired import paired_dots

INT9, INT10 = integer_format(9), integer_format(10)


def operands(formats, terms):
    """Whole rows of each mix of extremes, which stretch the sums most, and then random ones."""
    edges = [(int(f.lowest), -f.signed, 0, 1, int(f.largest)) for f in formats]
    alike = np.array(list(itertools.product(*edges)))[..., None].repeat(terms, 2)
    rng = np.random.default_rng(0)
    drawn = [rng.integers(f.lowest, f.largest, (40, terms), endpoint=True) for f in formats]
    return np.concatenate([alike, np.stack(drawn, 1)])


@pytest.mark.parametrize(
    ("a", "b", "terms"),
    [
        (INT8, INT8, 32),
        (INT8, INT8, 1),
        (UINT8, INT8, 8),
        (INT8, UINT8, 16),
        (UINT8, UINT8, 8),
        (INT9, INT9, 8),
        (INT10, INT8, 2),
        (INT10, INT9, 1),
        (INT10, INT10, 8),
        (integer_format(12), UINT8, 4),
        (integer_format(14, signed=False), INT8, 4),
        (INT4, UINT4, 4),
    ],
    ids=str,
)
def test_both_sums_are_exact(a, b, terms):
    m, factors, cases = Module(), Factors(a, b), operands((a, b, b), terms)
    ports = [[Signal(format.bits) for _ in range(terms)] for format in (a, b, b)]
    sums = paired_dots(m, factors, DSP48E2, ports[0], ports[1:])
    latency, found = dot_latency(factors, terms) + PAIR_CORRECTION_LATENCY, []

    async def bench(ctx):
        for case in [*cases, *cases[:latency]]:
            found.append([ctx.get(total.as_signed()) for total in sums])
            for port, value in zip(itertools.chain(*ports), case.flat, strict=True):
                ctx.set(port, int(value))
            await ctx.tick()

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    np.testing.assert_array_equal(found[latency:], (cases[:, :1] * cases[:, 1:]).sum(2))


@pytest.mark.parametrize(
    ("a", "b", "on_dsp48e2", "on_18_by_18"),
    [
        (INT8, INT8, True, False),
        (UINT8, UINT8, True, False),
        (INT9, INT9, True, False),
        (INT10, INT8, True, False),
        (INT10, INT10, True, False),
        (integer_format(11), INT10, False, False),
        (INT8, INT4, True, True),
        (INT4, INT8, True, True),
        (INT10, UINT4, True, True),
        (integer_format(19), INT4, False, False),
        (INT32, INT8, False, False),
        (FP8, INT4, False, False),
    ],
    ids=str,
)
def test_which_products_fit(a, b, on_dsp48e2, on_18_by_18):
    assert pair_fits(Factors(a, b), DSP48E2) == on_dsp48e2
    assert pair_fits(Factors(a, b), (18, 18)) == on_18_by_18

"""Windows that overlap are read from memory about once, whatever the size of the image."""

import numpy as np
import pytest

import cosmotron
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.lang.load import system_from_document
from cosmotron.performance.estimation import estimate
from cosmotron.project.report import network_report
from cosmotron.schedule import build_network

DIRECT = "Y[i,j,c] = sum(r, sum(s, X[i + r - 1, j + element(s - 1), c] * F[r,s,c]))"
HANDED_ON = """
x(i,j,c,r,s) = X[i + r - 1, j + s - 1, c]  if (i == 0 or last(r)) and (j == 0 or last(s))
x(i,j,c,r,s) = x(i,j-1,c,r,s+1)  if j > 0 and not last(s)
x(i,j,c,r,s) = x(i-1,j,c,r+1,s)
Y[i,j,c] = sum(r, sum(s, x(i,j,c,r,s) * F[r,s,c]))
"""


def depthwise(equations, mapping, **sizes):
    return system_from_document(
        {
            "name": "strips",
            "sizes": {"H": 28, "W": 28, "C": 64, "R": 3, "S": 3} | sizes,
            "inputs": {"X": ["H", "W", "C"], "F": ["R", "S", "C"]},
            "outputs": {"Y": ["H", "W", "C"]},
            "pad": {"X": 0},
            "indices": {"i": "H", "j": "W", "c": "C", "r": "R", "s": "S"},
            "recurrences": equations,
            "mapping": mapping,
        }
    )


@pytest.mark.parametrize(
    ("equations", "mapping"),
    [
        (DIRECT, {"space": ["j", "c"], "array": [2, 2], "tile": {"W": 7, "C": 32}}),
        (HANDED_ON, {"space": ["r", "s"], "array": [3, 3], "tile": {"C": 64}}),
    ],
)
def test_one_build_reads_an_image_of_any_size_about_once(equations, mapping):
    network = build_network(depthwise(equations, mapping))
    assert not network.limits
    for height, width, channels in ((28, 28, 64), (40, 900, 192)):
        read = estimate(network, {"H": height, "W": width, "C": channels}).bytes_read
        assert 1 < read / (2 * height * width * channels) < 1.35


@pytest.mark.long
@pytest.mark.parametrize("on", ["hls", "rtl"])
def test_hardware_reads_what_the_simulator_says_and_takes_a_larger_window_too(on, tmp_path):
    mapping = {"space": ["j"], "array": [1], "tile": {"W": 6, "C": 32}}
    design = cosmotron.generate(depthwise(DIRECT, mapping), tmp_path / "design")
    for taps, most in ((3, 1.35), (5, 4)):
        system = depthwise(DIRECT, mapping, H=9, W=11, R=taps, S=taps)
        inputs = random_inputs(system, np.random.default_rng(0))
        run, simulated = (cosmotron.run(design.directory, inputs, on=t) for t in (on, "chiplets"))
        np.testing.assert_array_equal(run.outputs["Y"], simulated.outputs["Y"])
        assert run.bytes_read == pytest.approx(simulated.bytes_read, rel=0.05)
        assert run.bytes_read < most * 2 * inputs["X"].size + 4 * inputs["F"].size


def test_a_design_without_products_reports_its_vector_units():
    mapping = {"space": ["j"], "array": [2], "tile": {"W": 4, "C": 8}, "lanes": 2}
    system = depthwise(DIRECT, mapping, H=3, W=7, C=12)
    run, outputs = cosmotron.run(system, None, on="chiplets"), 3 * 7 * 12
    assert (run.vector_lanes, run.vector_operations) == (2 * 3 * 2, (9 + 8) * outputs)
    assert run.vector_utilization == run.vector_operations / (12 * run.cycles)
    estimated = network_report(build_network(system))["estimate"]["vector_utilization"]
    assert estimated == pytest.approx(run.vector_utilization, rel=0.1)

"""What a C simulation reports when a run is refused or a network is wrong."""

import re

import numpy as np
import pytest

from cosmotron.lang.load import load_system
from cosmotron.schedule import build_network
from tests.hls.bench import Bench, needs_compiler

pytestmark = needs_compiler


@pytest.fixture(scope="module")
def network():
    overrides = ["mapping.array=[2]", "sizes.N=24", "sizes.R=8", "mapping.limits={N: 24}"]
    return build_network(load_system("trsm", overrides=overrides))


def test_bad_sizes_give_a_status_and_touch_nothing(network, tmp_path):
    bench = Bench(network, tmp_path)
    _, image = bench.job()
    for sizes, status in [({"R": 0}, 1), ({"N": 25}, 2), ({"N": 25, "R": 0}, 1)]:
        ran, memory = bench.run(image, sizes)
        assert (ran.returncode, ran.stdout.splitlines()[-1]) == (0, f"status {status}")
        np.testing.assert_array_equal(memory, image.memory)


def test_shallow_streams_are_a_deadlock(network, tmp_path):
    def make_shallow(files):
        declared = r"(::Beat), \d+>"
        files["kernel.cpp"] = re.sub(declared, r"\1, 5>", files["kernel.cpp"])

    bench = Bench(network, tmp_path, edit=make_shallow)
    ran, _ = bench.run(bench.job()[1])
    assert ran.returncode == 1
    assert "deadlock" in ran.stderr
    assert re.search(r"blocked writing \w+_link: full at depth 5\n", ran.stderr)
    assert re.search(r"blocked reading \w+_link: empty", ran.stderr)


def test_a_stream_must_end_empty(network, tmp_path):
    def add_a_stray_beat(files):
        stray = 'static hls::stream<int, 2> stray("stray"); stray.write(1); *status = code;'
        files["kernel.cpp"] = files["kernel.cpp"].replace("*status = code;", stray)

    bench = Bench(network, tmp_path, edit=add_a_stray_beat)
    ran, _ = bench.run(bench.job()[1])
    assert ran.returncode == 1
    assert "stray does not end empty" in ran.stderr

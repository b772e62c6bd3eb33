"""Every pipelined loop could reach II = 1, which is what the timed C simulation assumes."""

import re
import tarfile
from pathlib import Path

import pytest

from cosmotron.lang.load import bundled_designs, load_system
from cosmotron.performance.area import resources
from cosmotron.running.hls_job import small_problem
from cosmotron.schedule import build_network
from tests.hls.bench import needs_compiler
from tests.hls.pipelining import faults, memory_bytes, watched_bench, watched_run

pytestmark = needs_compiler

FIRST_RELEASE = Path(__file__).parents[1] / "compatibility" / "first_release"
CHOLESKY = ["mapping.array=[1,1]", "mapping.multipliers=2"]
STYLES = {
    "gemm": ("output-stationary", "weight-stationary", "input-stationary"),
    "flashattn": ("output-stationary", "weight-stationary"),
}
BUNDLED = [
    *((design, None, None) for design in bundled_designs() if design not in STYLES),
    *((d, style, format) for d in STYLES for style in STYLES[d] for format in ("fp16", "mxfp8")),
]


@pytest.fixture(scope="module")
def cholesky():
    """It has a product, a solve, a factorization and buffers."""
    return build_network(load_system("cholesky", overrides=CHOLESKY))


def test_the_matrix_units(cholesky, tmp_path):
    assert faults(watched_run(watched_bench(cholesky, tmp_path), {"N": 15})) == []


@pytest.mark.long
@pytest.mark.parametrize(("design", "style", "format"), BUNDLED)
def test_bundled_design(design, style, format, tmp_path):
    network = build_network(load_system(design, style=style, format=format))
    problem = small_problem(network)
    sizes = {name: size.value for name, size in problem.sizes.items()}
    sizes = {name: value for name, value in sizes.items() if name not in problem.round_sizes}
    bench = watched_bench(network, tmp_path)
    printed = watched_run(bench, sizes)
    assert faults(printed) == []
    held = memory_bytes(bench, printed)
    assert held.total() <= resources(network).storage_bytes, held.most_common(12)


def test_each_kind_of_fault_is_found(cholesky, tmp_path):
    def damage(files):
        for name, old, new in [
            ("solves", "distance=ROOT", "distance=2"),
            ("solves", "solved[1][j]", "solved[0][j]"),
            ("solves", "tile_ends ? 0 : least_cycles - 1", "0"),
        ]:
            path = f"include/cosmotron_{name}.h"
            assert old in files[path]
            files[path] = files[path].replace(old, new)
        files["processes.h"] = re.sub(r"_CYCLE\(\d+\)", "_CYCLE(2)", files["processes.h"])

    found = faults(watched_run(watched_bench(cholesky, tmp_path, damage), {"N": 15}))
    assert "div: waits for an earlier iteration" in found
    assert "solved: has more accesses to a bank than ports" in found
    assert "updated: breaks its dependence pragma" in found
    assert any(fault.endswith("is deeper than it tells the clock") for fault in found)


def test_the_code_of_the_first_release_fails(tmp_path):
    def put_it_back(files):
        files.clear()
        with tarfile.open(FIRST_RELEASE / "generated.tar.xz") as archive:
            for member in archive:
                if member.isfile() and member.name.startswith("design/hls/"):
                    text = archive.extractfile(member).read().decode()
                    files[member.name.removeprefix("design/hls/")] = text
        # With one multiplier, as most mappings have fewer than a tile has terms, it accumulates.
        files["processes.h"] = re.sub(r"(Products<.*?>), 2,", r"\1, 1,", files["processes.h"])

    network = build_network(load_system(FIRST_RELEASE / "spec.yaml"))
    found = faults(watched_run(watched_bench(network, tmp_path, put_it_back)))
    assert "total: is updated with no dependence pragma" in found

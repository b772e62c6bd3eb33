import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import cosmotron
from cosmotron.progress import listening
from cosmotron.project.design import build_design
from cosmotron.project.identity import module_prefix
from cosmotron.schedule import build_network
from cosmotron.tools.cache import cached, digest

KEY = digest("key")
ROUNDS = """
name: part
sizes: {G: 2, T: 8, M: "rows[g]"}
params: {c: 1}
inputs: {X: [G, T], rows: [G]}
outputs: {Y: [G, T]}
for_each: {g: G}
views: |
  x[m < M] = X[g, m]
  y[m < M] = Y[g, m]
indices: {i: M}
recurrences: |
  y[i] = x[i] + c
mapping: {space: [i], array: [1], bus: 32}
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COSMOTRON_CACHE", str(tmp_path))


def test_a_second_run_waits_for_the_first_and_shares_its_entry():
    filling, waiting = threading.Event(), threading.Event()

    def fill(folder):
        filling.set()
        assert waiting.wait(60)
        (folder / "product").write_text("first")

    with ThreadPoolExecutor() as pool:
        first = pool.submit(cached, "hls", KEY, fill)
        assert filling.wait(60)
        with listening(lambda step: waiting.set()):
            entry = cached("hls", KEY, lambda folder: pytest.fail("built twice"))
    assert entry == first.result()
    assert (entry / "product").read_text() == "first"


def test_a_failed_build_leaves_no_entry():
    def fail(folder):
        (folder / "half").touch()
        raise ValueError

    with pytest.raises(ValueError):
        cached("hls", KEY, fail)
    entry = cached("hls", KEY, lambda folder: (folder / "whole").touch())
    assert [path.name for path in entry.glob("[!.]*")] == ["whole"]


def two_files(folder):
    (folder / "program").write_text("p" * 1000)
    (folder / "program").chmod(0o755)
    (folder / "log").write_text("log")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_text("p" * 500),
        lambda path: path.write_text("q" * 1000),
        lambda path: path.unlink(),
        lambda path: path.chmod(0o644),
        lambda path: path.with_name(".checksum").write_text(""),
    ],
    ids=["cut", "altered", "missing", "not executable", "checksum"],
)
def test_a_damaged_entry_is_rebuilt(damage):
    damage(cached("hls", KEY, two_files) / "program")
    program = cached("hls", KEY, two_files) / "program"
    assert program.read_text() == "p" * 1000 and os.access(program, os.X_OK)
    cached("hls", KEY, lambda folder: pytest.fail("built again"))


def test_the_least_recently_used_go_first_but_no_entry_in_use_and_no_other_file(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("COSMOTRON_CACHE_LIMIT", "3.5kB")
    unsealed, killed, mine = (tmp_path / "rtl" / n for n in (KEY, f"{KEY}.partial", "mine"))
    for folder in (unsealed, killed, mine):
        folder.mkdir(parents=True)
        two_files(folder)
    with ThreadPoolExecutor(1) as other_run:
        in_use = other_run.submit(cached, "hls", KEY, two_files).result()
        a, b = (cached("hls", digest(name), two_files) for name in "ab")
        for age, entry in enumerate((in_use, a, b)):
            os.utime(entry, (age, age))
        assert cached("hls", digest("a"), two_files) == a
        c = cached("hls", digest("c"), two_files)
    assert {path.parent for path in tmp_path.rglob("program")} == {mine, in_use, a, c}


def test_a_limit_that_is_no_size_is_refused(monkeypatch):
    monkeypatch.setenv("COSMOTRON_CACHE_LIMIT", "plenty")
    with pytest.raises(cosmotron.CosmotronError, match="COSMOTRON_CACHE_LIMIT"):
        cached("hls", KEY, two_files)


def test_keys_tell_names_from_contents():
    assert digest({"ab": b"c"}) != digest({"a": b"bc"})


def build(spec, *overrides):
    """The design, and whether its Verilog had to be written."""
    steps = []
    with listening(steps.append):
        design = build_design(cosmotron.load(spec, overrides=overrides), ["rtl"])
    return design, "Writing Verilog" in steps


@pytest.fixture
def rounds(tmp_path):
    (tmp_path / "part.yaml").write_text(ROUNDS)
    return tmp_path / "part.yaml"


def test_verilog_is_reused_for_other_run_time_values_but_not_for_another_mapping(rounds):
    first, _ = build(rounds)
    moved = rounds.rename(rounds.with_name("moved.yaml"))
    changes = ("sizes.T=99", "sizes.G=5", "params.c=3", "mapping.clock=50")
    second, written = build(moved, *changes)
    assert not written and second.under("rtl/") == first.under("rtl/")
    assert build(moved, "mapping.bus=64")[1]
    # The Verilog asks for no more UltraRAM and DSPs than the device has.
    assert build(moved, "mapping.device=kv260")[1]


def test_another_formula_for_a_round_gives_the_verilog_of_a_cold_cache(rounds, monkeypatch):
    first, _ = build(rounds)
    warm, _ = build(rounds, "sizes.M=rows[g] + 1")
    monkeypatch.setenv("COSMOTRON_CACHE", str(rounds.parent / "cold"))
    cold, _ = build(rounds, "sizes.M=rows[g] + 1")
    assert warm.files == cold.files != first.files
    assert warm.report["module_prefix"] != first.report["module_prefix"]


def test_a_prefix_outlasts_changes_to_the_compiler():
    assert module_prefix(build_network(cosmotron.load("fir"))) == "fir_abb40c"

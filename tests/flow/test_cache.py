import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import cosmotron
from cosmotron.flow.cache import cached, digest
from cosmotron.flow.design import build_design
from cosmotron.flow.identity import module_prefix
from cosmotron.flow.progress import listening
from cosmotron.schedule import build_network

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
        first = pool.submit(cached, "kind", "key", fill)
        assert filling.wait(60)
        with listening(lambda step: waiting.set()):
            entry = cached("kind", "key", lambda folder: pytest.fail("built twice"))
    assert entry == first.result()
    assert (entry / "product").read_text() == "first"


def test_a_failed_build_leaves_no_entry():
    def fail(folder):
        (folder / "half").touch()
        raise ValueError

    with pytest.raises(ValueError):
        cached("kind", "key", fail)
    entry = cached("kind", "key", lambda folder: (folder / "whole").touch())
    assert [path.name for path in entry.iterdir()] == ["whole"]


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
    changes = ("sizes.T=99", "sizes.G=5", "params.c=3", "mapping.clock=50", "mapping.device=kv260")
    second, written = build(moved, *changes)
    assert not written and second.under("rtl/") == first.under("rtl/")
    assert build(moved, "mapping.bus=64")[1]


def test_another_formula_for_a_round_gives_the_verilog_of_a_cold_cache(rounds, monkeypatch):
    first, _ = build(rounds)
    warm, _ = build(rounds, "sizes.M=rows[g] + 1")
    monkeypatch.setenv("COSMOTRON_CACHE", str(rounds.parent / "cold"))
    cold, _ = build(rounds, "sizes.M=rows[g] + 1")
    assert warm.files == cold.files != first.files
    assert warm.report["module_prefix"] != first.report["module_prefix"]


def test_a_prefix_outlasts_changes_to_the_compiler():
    assert module_prefix(build_network(cosmotron.load("fir"))) == "fir_abb40c"

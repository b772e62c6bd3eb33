import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import cosmotron
from cosmotron.flow.cache import cached, digest
from cosmotron.flow.design import build_design
from cosmotron.flow.progress import listening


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


def test_verilog_is_reused_for_other_free_sizes_but_not_for_another_mapping():
    def emits(*changes):
        steps = []
        with listening(steps.append):
            overrides = ["mapping.array=[1,1]", "mapping.tile={M: 1, N: 1, K: 1}", *changes]
            build_design(cosmotron.load("gemm", overrides=overrides), ["rtl"])
        return "Writing Verilog" in steps

    assert [emits(), emits("sizes.M=3", "sizes.K=999"), emits("mapping.bus=32")] == [
        True,
        False,
        True,
    ]

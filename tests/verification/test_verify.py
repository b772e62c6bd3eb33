import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import cosmotron
from cosmotron import CosmotronError, SimulationError
from cosmotron.evaluate.overflow import OverflowWatch
from cosmotron.formats.packing import to_bits
from cosmotron.project.directory import read_design
from cosmotron.verification.bench import AXI_CHANNELS, JobResult
from cosmotron.verification.cases import VerifyOptions, make_cases
from cosmotron.verification.judge import Expected, Judge

GIVEN_ONLY = {"runs": 0, "faults": False}


@pytest.fixture(scope="module")
def damaged(tiny_design, tmp_path_factory):
    """Flips the lowest bit of every write, and loses the writes that start with 2.0."""
    folder = shutil.copytree(tiny_design, tmp_path_factory.mktemp("damaged") / "design")
    top = folder / "rtl" / "gemm.v"
    text = top.read_text()
    for port, damage in (
        ("wdata", "^ 64'h1"),
        ("wvalid", "& m_axi_gmem_wdata[31:0] != 'h40000001"),
    ):
        text, count = re.subn(rf"(assign m_axi_gmem_{port} =) (.*);", rf"\1 (\2) {damage};", text)
        assert count == 1
    top.write_text(text)
    return folder


def test_a_sound_design_passes_every_kind_of_run(tiny_design, tmp_path):
    result = cosmotron.verify(tiny_design, seed=3, junit=tmp_path / "results.xml")
    assert [case.failure for case in result.cases if case.failure] == []
    names = [case.get("name") for case in ElementTree.parse(result.junit).iter("testcase")]
    assert names == [case.name for case in result.cases]
    assert {"size of zero", "size past limit", "read error", "after reset mid-run"} < set(names)


def test_damaged_verilog_fails_with_the_element_and_the_seed(damaged, tmp_path):
    result = cosmotron.verify(damaged, seed=7, runs=1, faults=False, junit=tmp_path / "results.xml")
    assert not result.passed
    assert re.search(r"C\[0,0\] is .* but the model gives(.|\n)*--seed 7", result.cases[0].failure)
    assert len(list(ElementTree.parse(result.junit).iter("failure"))) == 1


def test_a_stuck_design_is_ended_and_its_channels_named(damaged):
    inputs = {"A": np.ones((40, 2)), "B": np.ones((2, 40))}
    with pytest.raises(SimulationError, match="stopped making progress") as caught:
        cosmotron.run(damaged, inputs, on="rtl")
    (case,) = cosmotron.verify(damaged, inputs=[inputs], **GIVEN_ONLY).cases
    for message in (caught.value.cause, case.failure):
        first_named = re.search(r"sender waits: ([^,\n]+)[,.]", message)[1]
        assert first_named in read_design(damaged).report["channels"]


def test_a_reference_that_is_not_finite_fails_unless_allowed(tiny_design):
    inputs = [{"A": [[np.inf, 1.0], [1.0, 2.0]], "B": np.ones((2, 1))}]
    (case,) = cosmotron.verify(tiny_design, inputs=inputs, **GIVEN_ONLY).cases
    assert "reference is not finite: C[0,0] is inf" in case.failure
    assert cosmotron.verify(tiny_design, inputs=inputs, allow_nonfinite=True, **GIVEN_ONLY).passed


@pytest.mark.long
def test_waves_show_the_ports(tiny_design, tmp_path):
    result = cosmotron.verify(tiny_design, runs=1, faults=False, waves=tmp_path / "run.vcd")
    assert result.passed
    assert "m_axi_gmem_araddr" in result.waves.read_text()


def cases_of(folder, **changes):
    design = read_design(folder)
    return make_cases(design.system, design, replace(VerifyOptions(0, 4, (), (), False), **changes))


def test_the_seed_decides_the_cases_and_they_cover_the_awkward_layouts(tiny_design):
    cases, again, other = (cases_of(tiny_design, seed=seed) for seed in (0, 0, 1))
    images = [[case.job.image.memory.tobytes() for case in run] for run in (cases, again, other)]
    assert images[0] == images[1] != images[2]
    places = [place for case in cases for place in case.job.image.placements.values()]
    assert any(place.address % 4096 == 0xFC0 for place in places)
    assert any(place.address % 8 for place in places)
    assert any(place.strides[0] > place.shape[1] * place.strides[1] for place in places)
    assert any(case.system.sizes["M"].value % 2 for case in cases)
    assert set(cases[-1].job.stalls) == set(AXI_CHANNELS)


def test_given_sizes_must_exist(tiny_design):
    with pytest.raises(CosmotronError, match="Did you mean 'M'"):
        cases_of(tiny_design, sizes=[{"m": 3}])


def test_the_judge_sees_stray_writes_missing_writes_and_a_wrong_status(tiny_design):
    (case,) = cases_of(tiny_design, runs=0, sizes=[{"M": 2, "N": 3, "K": 1}])
    expected, place = Expected.of(case, OverflowWatch()), case.job.image.placements["C"]
    right = case.job.image.memory.copy()
    place.view(right)[...] = to_bits(expected.model["C"], case.system.tensors["C"].format)
    stray = right.copy()
    stray[place.address + 3 * 4] ^= 1  # between the rows

    def verdict(memory, status=0):
        judge = Judge(1e-3, False, {"C": 1.0})
        return next(judge.failures(case, expected, JobResult(None, status, 1, memory)), None)

    assert verdict(right) is None
    assert "12 bytes from the start of 'C'" in verdict(stray)
    assert "C[0,0] was not written" in verdict(case.job.image.memory)
    assert "3 (read error)" in verdict(right, status=3)

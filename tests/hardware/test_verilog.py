"""Properties of the emitted Verilog as text."""

import re
from functools import cache

import numpy as np
import pytest

import cosmotron


def multipliers_in(folder, top):
    """Counts `*` through the hierarchy, from the text alone."""
    texts = {path.stem: re.sub("//.*", "", path.read_text()) for path in folder.glob("*.v")}

    @cache
    def count(module):
        instances = re.findall(r"^  (\w+) \w+ \($", texts[module], re.M)
        return texts[module].split().count("*") + sum(map(count, instances))

    return count(top)


@pytest.mark.parametrize(
    ("name", "style"),
    [
        pytest.param("flashattn", "weight-stationary", marks=pytest.mark.long),
        ("gemm", "output-stationary"),
    ],
)
def test_the_report_accounts_for_every_multiplier_and_byte(build, name, style):
    design = build(name, style)
    report = design.report
    found = multipliers_in(design.directory / "rtl", report["top"])
    assert found == report["multipliers"] + report["other_multipliers"]
    assert report["multipliers"] == 256
    assert 0 < report["other_multipliers"] <= 25
    assert 256 * 256 < report["storage_bytes"] <= 256 * 1024
    assert {size["kind"] for size in report["sizes"].values()} <= {"free", "fixed"}


KEYWORDS = """
name: module
sizes: {input: 7, int: 5}
params: {wire: 2.0}
inputs: {reg: [input, int]}
outputs: {output: [input, int]}
indices: {begin: input, end: int}
recurrences: |
  always(begin,0) = reg[begin,0]  # */ `define x \\
  always(begin,end) = always(begin,end-1) + reg[begin,end] * wire
  output[begin,end] = always(begin,end)
mapping: {space: [end], array: [2], bus: 32}
"""


@pytest.mark.parametrize("target", ["rtl", "hls"])
def test_keywords_work_as_names(tmp_path, target):
    (tmp_path / "spec.yaml").write_text(KEYWORDS)
    values = np.arange(35, dtype=np.float16).reshape(7, 5)
    run = cosmotron.run(tmp_path / "spec.yaml", {"reg": values}, on=target)
    assert np.array_equal(run.outputs["output"], 2 * values.cumsum(axis=1) - values[:, :1])

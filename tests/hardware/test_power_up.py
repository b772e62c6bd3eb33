"""No result depends on what a register or a RAM holds at power-up, as silicon requires."""

import re

import pytest

SMALL_GEMM = {"array": [1, 2], "tile": "{M: 2, N: 2, K: 2}", "bus": 64}


def edit(design, pattern, replacement):
    edits = 0
    for path in (design.directory / "rtl").glob("*.v"):
        text, count = re.subn(pattern, replacement, path.read_text(), flags=re.M)
        path.write_text(text)
        edits += count
    return edits


def strip_power_up_values(design):
    """The simulator then starts each register and RAM at random, by the seed. ROMs stay."""
    assert edit(design, r"^(  (?:`ifndef .*`endif )?reg [^=;]*) =\s+\S+;", r"\1;") > 100
    assert edit(design, r"initial for \([^)]*\)[^;]*;", "") > 0
    assert not edit(design, r"^(?!//).*\b(reg [^;]*=|initial (?!begin))", r"\g<0>")


def test_reset_alone_clears_all_control_state(build):
    design = build("gemm", **SMALL_GEMM)
    strip_power_up_values(design)
    result = design.verify(runs=1, faults=True)
    assert "after reset mid-run" in [case.name for case in result.cases]
    design.verify(runs=1, seed=1)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "sizes", "mapping"),
    [
        ("gemm", {}, SMALL_GEMM | {"format": "mxfp8"}),
        ("flashattn", {"D": 4}, {"array": [2], "tile": "{Sq: 2, Skv: 4}", "bus": 128}),
        ("cholesky", {"N": 9}, {"array": [1, 2], "tile": "{N: 4}", "limits": "{N: 9}", "bus": 64}),
        ("smith_waterman", {}, {"array": [3], "bus": 128}),
        (
            "paged_decode",
            {"G": 2, "D": 4, "S": 4},
            {"array": [1], "tile": "{L: 2}", "multipliers": 2, "bus": 64},
        ),
    ],
)
def test_the_first_run_is_right_from_any_state(build, name, sizes, mapping):
    design = build(name, sizes=sizes, **mapping)
    strip_power_up_values(design)
    for seed in range(4):
        design.verify(runs=1, seed=seed)


@pytest.mark.long
def test_a_dependence_on_a_power_up_value_would_show(build):
    design = build("gemm", **SMALL_GEMM)
    mask = r"reg [63:0] mask = 64'd0;\n  assign m_axi_gmem_wdata = mask ^ "
    assert edit(design, r"assign m_axi_gmem_wdata = ", mask) == 1
    strip_power_up_values(design)
    with pytest.raises(AssertionError, match="model"):
        design.verify(runs=1)

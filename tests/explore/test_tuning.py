import json

import pytest

import cosmotron
from cosmotron.chiplets import simulate
from cosmotron.cli import main
from cosmotron.explore.budget import budget_of
from cosmotron.explore.probe import free_tiles
from cosmotron.schedule import build_network
from cosmotron.schedule.summary import multipliers

SHIFTED = """
name: shifted
sizes: {N: 40}
inputs: {X: [N]}
outputs: {Y: [N]}
indices: {i: N}
recurrences: |
  y(0) = X[0]
  y(i) = y(i-1) + X[i]
  Y[i] = y(i)
mapping: {space: [i], array: [2], tile: {N: TILE}}
"""


def test_the_written_mapping_is_fast_on_every_layer_and_within_budget(tmp_path, capsys):
    (tmp_path / "w.csv").write_text("Layer,M,N,K,\na,28,64,48,\nb,14,32,100,\n")
    words = ["tune", "gemm", "--workload", str(tmp_path / "w.csv"), "--multipliers", "16"]
    assert main([*words, "--on-chip-bytes=40000", "-o", str(tmp_path / "m.yaml"), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)

    network = build_network(cosmotron.load("gemm", mapping=tmp_path / "m.yaml"))
    cycles = sum(simulate(network, sizes=layer["sizes"]).cycles for layer in found["layers"])
    assert found["macs"] == 28 * 64 * 48 + 14 * 32 * 100
    assert multipliers(network) == 16 and found["macs"] / cycles / 16 > 0.9
    assert found["winner"]["cycles"] == pytest.approx(cycles, rel=0.05)

    front = [
        (c["cycles"], c["resources"]["luts"], c["resources"]["storage_bytes"])
        for c in found["front"]
    ]
    assert found["winner"] in found["front"] and max(size for _, _, size in front) <= 40000
    assert not any(a != b and all(map(int.__le__, a, b)) for a in front for b in front)


@pytest.mark.parametrize("tile", [1, 4])
def test_a_tile_that_changes_the_result_is_left_alone(tmp_path, tile):
    (tmp_path / "s.yaml").write_text(SHIFTED.replace("TILE", str(tile)))
    result = cosmotron.tune(tmp_path / "s.yaml", device="ecp5-85f")
    assert {choice.mapping["tile"].get("N", tile) for choice in result.front} == {tile}
    assert any("tile along N stays" in warning for warning in result.warnings)
    assert result.winner.resources.luts <= result.budget.luts


def test_a_leading_axis_keeps_its_tile():
    assert set(free_tiles(cosmotron.load("flashattn"))) == {"Sq", "Skv"}


def test_budgets():
    small, medium, large = (budget_of(name, None, None) for name in ("ecp5-85f", "KV260", "u250"))
    assert small.luts < medium.luts < large.luts and small.dsps < medium.dsps < large.dsps
    assert budget_of(None, 1024, None).storage_bytes == 1 << 20
    for arguments, message in (
        ((None, None, None), "no budget"),
        (("u25", None, None), "Did you mean 'u250'"),
        ((None, 0, None), "--multipliers"),
    ):
        with pytest.raises(cosmotron.CosmotronError, match=message):
            budget_of(*arguments)


def test_an_impossible_budget_is_refused(tmp_path):
    (tmp_path / "s.yaml").write_text(SHIFTED.replace("TILE", "1"))
    with pytest.raises(cosmotron.CosmotronError, match=r"No mapping of shifted .* 10 bytes"):
        cosmotron.tune(tmp_path / "s.yaml", multipliers=4, on_chip_bytes=10)


@pytest.mark.long
def test_the_winner_is_confirmed_in_rtl():
    overrides = ["sizes={M: 40, N: 48, K: 56}"]
    result = cosmotron.tune("gemm", multipliers=4, confirm=True, overrides=overrides)
    assert result.rtl_cycles == pytest.approx(result.winner.layer_cycles, rel=0.05)
    assert result.rtl_utilization > 0.9

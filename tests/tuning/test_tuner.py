import json
import re

import pytest

import cosmotron
from cosmotron.chiplets import simulate
from cosmotron.cli import main
from cosmotron.plan.devices import device_of
from cosmotron.plan.machine import Machine
from cosmotron.schedule import build_network
from cosmotron.tuning.budget import budget_of
from cosmotron.tuning.probe import free_tiles
from cosmotron.tuning.trial_run import trial_run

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

GEMV = """
name: gemv
sizes: {M: 64, N: 64}
inputs: {A: [M, N], X: [N]}
outputs: {Y: [M]}
indices: {i: M, j: N}
recurrences: |
  Y[i] = sum(j, X[j] @ A[i,j].T)
mapping: {format: fp32, space: [i], array: [1]}
"""


def test_the_written_mapping_is_fast_on_every_layer_and_within_budget(tmp_path, capsys):
    (tmp_path / "w.csv").write_text("Layer,M,N,K,\na,28,64,48,\nb,14,32,100,\n")
    words = ["tune", "gemm", "--workload", str(tmp_path / "w.csv"), "--multipliers", "16"]
    assert main([*words, "--on-chip-bytes=40000", "-o", str(tmp_path / "m.yaml"), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)

    network = build_network(cosmotron.load("gemm", mapping=tmp_path / "m.yaml"))
    cycles = sum(simulate(network, sizes=layer["sizes"]).cycles for layer in found["layers"])
    assert found["macs"] == 28 * 64 * 48 + 14 * 32 * 100
    assert network.multipliers == 16 and found["macs"] / cycles / 16 > 0.9
    assert found["winner"]["cycles"] == cycles
    assert found["winner"]["layer_sources"] == ["simulated"] * 2
    assert found["winner"]["source"] == "simulated"

    front = [
        (c["cycles"], c["resources"]["luts"], c["resources"]["storage_bytes"])
        for c in found["front"]
    ]
    assert found["winner"] in found["front"] and max(size for _, _, size in front) <= 40000
    assert not any(a != b and all(map(int.__le__, a, b)) for a in front for b in front)


@pytest.mark.parametrize("tile", [pytest.param(1, marks=pytest.mark.long), 4])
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


def test_a_refusal_says_which_resource_runs_out_and_by_how_much(tmp_path):
    (tmp_path / "s.yaml").write_text(SHIFTED.replace("TILE", "1"))
    (tmp_path / "d.yaml").write_text("{part: p, luts: 1000, dsps: 99, ram_bytes: 999999}")
    with pytest.raises(cosmotron.CosmotronError) as refusal:
        cosmotron.tune(tmp_path / "s.yaml", device=tmp_path / "d.yaml")
    counts = re.search(r"nearest takes ([\d,]+) LUTs, ([\d,]+) too many\.", str(refusal.value))
    taken, excess = (int(count.replace(",", "")) for count in counts.groups())
    assert taken - excess == 800


def test_ultra_ram_does_not_count(tmp_path):
    kv260 = budget_of("kv260", None, None).limits
    assert (kv260["block_rams"], kv260["storage_bytes"]) == (230, 471_859)
    keys = "part: p, luts: 9, dsps: 9, ultra_rams: 2, ram_bytes: 86016, luts_a_lut6: 1.5, usable: 1"
    (tmp_path / "d.yaml").write_text(f"{{{keys}}}")
    assert budget_of(tmp_path / "d.yaml", None, None).block_rams == 10


@pytest.mark.parametrize(
    ("device", "part"),
    [pytest.param("KV260", "xck26", marks=pytest.mark.long), ("boards/mine.yaml", "xc7z020")],
)
def test_the_mapping_file_keeps_the_device_and_the_options(tmp_path, monkeypatch, device, part):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.yaml").write_text(SHIFTED.replace("TILE", "1"))
    (tmp_path / "boards").mkdir()
    (tmp_path / "boards/mine.yaml").write_text(
        "{part: xc7z020, luts: 53200, dsps: 220, ram_bytes: 573440}"
    )
    options = ["--format", "bf16", "--set", "mapping.bus=64", "--multipliers", "1"]
    assert main(["tune", "s.yaml", "--device", device, *options, "-o", "build/m.yaml"]) == 0

    monkeypatch.chdir(tmp_path / "boards")
    system = cosmotron.load("../s.yaml", mapping="../build/m.yaml")
    assert device_of(system).part.startswith(part)
    assert (system.mapping.format.name, system.mapping.bus) == ("bf16", 64)


@pytest.mark.long
def test_a_part_of_a_factorization_predicts_the_whole():
    overrides = ["mapping.array=[3,2]", "mapping={multipliers: 4, block: {i: 1}}", "sizes.N=96"]
    network, sizes = build_network(cosmotron.load("cholesky", overrides=overrides)), {"N": 96}
    whole, part = (trial_run(network, sizes, Machine(), firings) for firings in (1e6, 12_000))
    assert (whole.source, part.source) == ("simulated", "extrapolated")
    assert part.firings < whole.firings / 2
    assert part.cycles == pytest.approx(whole.cycles, rel=0.1)


@pytest.mark.long
def test_a_solver_s_winner_is_reported_with_the_simulator_s_cycles(tmp_path):
    sizes = ["sizes.N=96"]
    winner = cosmotron.tune("cholesky", multipliers=64, overrides=sizes).winner
    (tmp_path / "m.yaml").write_text(winner.mapping_text())
    run = cosmotron.run(
        "cholesky", None, on="chiplets", mapping=tmp_path / "m.yaml", overrides=sizes
    )
    assert (winner.source, winner.cycles) == ("simulated", run.cycles)


@pytest.mark.long
def test_the_winner_is_confirmed_in_rtl():
    overrides = ["sizes={M: 40, N: 48, K: 56}"]
    result = cosmotron.tune("gemm", multipliers=4, confirm=True, overrides=overrides)
    assert result.rtl_cycles == pytest.approx(result.winner.layer_cycles, rel=0.05)
    assert result.rtl_utilization > 0.9


def board(folder, keys):
    (folder / "d.yaml").write_text(f"part: p\nluts: 99999\ndsps: 99\nram_bytes: 999999\n{keys}")
    (folder / "s.yaml").write_text(SHIFTED.replace("TILE", "1"))
    return folder / "s.yaml", folder / "d.yaml"


def test_the_device_gives_the_bus_and_the_memory_unless_the_user_does(tmp_path):
    (tmp_path / "slow.yaml").write_text("memory_latency: 9000")
    spec, device = board(tmp_path, "bus: 64\nmemory: slow.yaml")
    own = cosmotron.tune(spec, device=device, multipliers=1).winner
    options = {"machine": "far", "overrides": ["mapping.bus=32"]}
    given = cosmotron.tune(spec, device=device, multipliers=1, **options).winner
    assert (own.mapping["bus"], given.mapping["bus"]) == (64, 32)
    assert given.cycles < 9000 < own.cycles


@pytest.mark.long
def test_the_ports_of_the_device_are_used_where_memory_sets_the_pace(tmp_path):
    spec, device = board(tmp_path, "bus: 32\nports: 2")
    spec.write_text(GEMV)
    winner = cosmotron.tune(spec, device=device, multipliers=4).winner
    assert winner.mapping["ports"] == 2 and winner.cycles < 64 * 64


@pytest.mark.parametrize("line", ["bus: 100", "ports: 0", "memory: ddr3", "memory: {a: 1}"])
def test_a_bad_memory_of_a_device_is_located(tmp_path, line):
    spec, device = board(tmp_path, line)
    with pytest.raises(cosmotron.CosmotronError, match=r"d\.yaml:5:"):
        cosmotron.tune(spec, device=device)

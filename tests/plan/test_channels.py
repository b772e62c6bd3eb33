import pytest

import cosmotron
from cosmotron.plan.channels import plan_channel
from cosmotron.rtl.emit import emit_rtl
from cosmotron.schedule import build_network

SPEC = """
name: magnitudes
sizes: {N: 16}
inputs: {A: [N, N]}
outputs: {S: [N, N]}
indices: {i: N, j: N}
recurrences: |
  S[i,j] = abs(A[i,j])
mapping: {format: fp32, space: [i, j], bus: 32}
"""


@pytest.mark.parametrize(("columns", "tile", "entrances"), [(2, 4, 3), (1, 4, 0), (2, 1, 0)])
def test_long_tiles_queue_at_each_row_that_has_a_switch(tmp_path, columns, tile, entrances):
    (tmp_path / "spec.yaml").write_text(SPEC)
    overrides = [f"mapping.array=[3,{columns}]", f"mapping.tile.N={tile}"]
    network = build_network(cosmotron.load(tmp_path / "spec.yaml", overrides=overrides))
    plans = [plan_channel(network, channel) for channel in network.channels]
    assert sum(plan.switched_rows for plan in plans if plan.row_entrance) == entrances
    assert any("entrance_" in text for text in emit_rtl(network).files.values()) == bool(entrances)


@pytest.mark.parametrize(("block", "queued"), [(2, []), (4, ["Q_load_to_Q"])])
def test_a_buffer_of_many_slots_has_a_queue_towards_its_loader(block, queued):
    overrides = ["sizes.D=16", "mapping.array=[1]", f"mapping.block.i={block}"]
    network = build_network(cosmotron.load("flashattn", overrides=overrides))
    assert [c.name for c in network.channels if plan_channel(network, c).buffer_entrance] == queued

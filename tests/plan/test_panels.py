import pytest

import cosmotron
from cosmotron.ops.operation import Load, Store
from cosmotron.plan.dma import plan_dma
from cosmotron.plan.geometry import REFERENCE_MEMORY
from cosmotron.plan.panels import Panel
from cosmotron.schedule import build_network


def engines(spec, mapping="{}"):
    network = build_network(cosmotron.load(spec, overrides=[f"mapping={mapping}"]))
    moving = (p for p in network.processes if isinstance(p.operation, Load | Store))
    return {p.name: plan_dma(network, p).elements for p in moving}


def test_a_panel_holds_all_that_moves_between_neighbours_along_a_row():
    found = {name: geometry.panel for name, geometry in engines("gemm").items()}
    assert found == {
        "A_load": Panel((64,), 128),  # four PEs' rows, over eight steps of k
        "B_load": Panel((16,), 128),
        "C_store": Panel((16,), 64),
    }


def test_rows_that_are_long_enough_need_no_panel():
    found = engines("gemm", "{array: [1, 1], tile: {M: 2, N: 512, K: 512}}")
    assert [geometry.panel for geometry in found.values()] == [None] * 3


@pytest.mark.parametrize(("rows", "cols"), [(16, 128), (64, 32), (128, None)])
def test_a_panel_narrows_as_it_grows_taller(rows, cols):
    mapping = f"{{array: [4, 1], tile: {{M: {rows}, N: 64}}, block: {{i: 1}}, multipliers: 4}}"
    panel = engines("gemm", mapping)["A_load"].panel
    assert (panel and panel.cols) == cols


def test_tiles_that_the_next_step_reads_again_stay_in_the_panel():
    mapping = "{space: [j], array: [8], tile: {M: 1, N: 128, K: 32}, block: {j: 1}}"
    assert engines("gemm_int4", mapping)["scale_load"].panel == Panel((1,), 8 * 128)


def test_a_ring_can_stream_its_panel_where_a_short_block_uses_each_tile_once():
    mapping = "{space: [j], array: [4], tile: {M: 1, N: 64, K: 32}, block: {i: 8}}"
    weights = engines("gemm", mapping)["B_load"]
    assert weights.lines_ahead >= weights.first_lines + REFERENCE_MEMORY.latency


def test_a_mapping_may_give_panels_less_room():
    usual, less = (engines("gemm", keys)["A_load"] for keys in ("{}", "{panel_lines: 256}"))
    assert less.panel.cols < usual.panel.cols and less.loader_lines <= 256 < usual.loader_lines

import pytest

from cosmotron.evaluate.tiling import tile_warnings

PREFIX_SUM = ["s(i,0) = A[i,0]", "s(i,j) = s(i,j-1) + A[i,j]", "Y[i,j] = s(i,j)"]


@pytest.mark.parametrize(
    "name", ["gemm", "summa", "flashattn", "flashattn_causal", "trsm", "cholesky"]
)
def test_tiled_algorithms_get_no_warning(design, name):
    assert tile_warnings(design(name)) == []


def test_an_offset_meant_in_elements_is_reported(spec):
    (warning,) = tile_warnings(spec(*PREFIX_SUM, tile={"N": 4}))
    assert "example.yaml:" in warning
    assert "the values of Y change with the tile (N: 4)" in warning
    assert tile_warnings(spec(*PREFIX_SUM)) == []


def test_a_tiled_filter_is_reported(fir):
    assert len(tile_warnings(fir(tile={"L": 4, "N": 4}, pad={"X": 0}))) == 1

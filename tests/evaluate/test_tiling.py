import pytest

import cosmotron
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


@pytest.mark.parametrize(
    ("read", "length", "format"),
    [
        ("X[i,16*j]", "(L + 15) // 16", "fp16"),
        ("X[i,j-40]", "L", "fp16"),
        ("X[i,j+40]", "9000000", "fp16"),
        ("X[i,j // 2]", "L", "mxfp8"),
    ],
)
def test_long_strides_and_far_offsets_are_reported_with_the_tile_at_fault(
    tmp_path, read, length, format
):
    pad = "pad: {X: 0}\n" if format == "fp16" else ""
    (tmp_path / "s.yaml").write_text(
        f"name: far\nsizes: {{M: 64, D: 32, L: 9000000, N: {length}}}\n"
        f"inputs: {{A: [D, M], X: [M, L]}}\noutputs: {{Y: [D, N]}}\n{pad}"
        f"indices: {{i: M, j: N}}\nrecurrences: |\n  Y[:,j] = sum(i, A[:,i] @ {read})\n"
        f"mapping: {{space: [j], array: [1], tile: {{M: 32, N: 4}}, format: {format}}}"
    )
    (warning,) = tile_warnings(cosmotron.load(tmp_path / "s.yaml"))
    assert warning.endswith("use the spec with --set mapping.tile.N=1")

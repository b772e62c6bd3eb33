"""Files and graphs that cannot be imported."""

import numpy as np
import onnx
import pytest

from cosmotron.errors import CosmotronError
from cosmotron.formats.format import BF16, INT8
from cosmotron.models.importer import import_model
from tests.models.importer.graphs import saved


def refusal(path, shapes=None, **options):
    with pytest.raises(CosmotronError) as caught:
        import_model(path, shapes or {}, **options)
    return str(caught.value)


@pytest.fixture
def linear(tmp_path):
    inputs = "float[batch, length, 32] x, float[batch, length, 32] r"
    return saved(tmp_path, "t = MatMul(x, w) y = Add(t, r)", inputs, {"w": (32, 32)})


def test_all_unsupported_nodes_are_named_at_once(tmp_path):
    body = """
        a = Sin(x)  b = Sin(a)  c = Dropout(b, , yes)  d = NonZero(c)  e = mine.Odd(d)
        s = Shape(e)  f = ConstantOfShape(s)  g = Cos(e)  y = Add(f, g)
    """
    message = refusal(saved(tmp_path, body, "float[4] x", {"yes": True}))
    assert [line.strip() for line in message.splitlines()[1:-1]] == [
        "Sin: Sin_a, Sin_b",
        "Dropout (it is in training mode): Dropout_c",
        "NonZero: NonZero_d",
        "mine.Odd: Odd_e",
        "Cos: Cos_g",
    ]


def test_a_named_axis_is_given_once_and_a_batch_not_at_all(linear, tmp_path):
    assert import_model(linear, {"x": (2, 5, 32)}).inputs["r"].shape == (2, 5, 32)
    path = saved(tmp_path, "y = Relu(x)", "float[batch, 3] x")
    assert import_model(path, {}).outputs["y"].shape == (1, 3)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({}, "as in --shape x=1x1x32"),
        ({"X": (1, 2, 32)}, "Did you mean 'x'?"),
        ({"x": (1, 2, 31)}, "is batch x length x 32, so it cannot be 1x2x31"),
        ({"x": (1, 1 << 30, 32)}, "A length is from 0 to"),
        ({"x": (1 << 20, 1 << 20, 32)}, "elements"),
        ({"x": (1, 2, 32), "r": (1, 3, 32)}, "'Add_y' (Add) is not valid for [1, 2, 32], [1, 3"),
    ],
)
def test_a_wrong_shape_is_explained(linear, shapes, message):
    assert message in refusal(linear, shapes)


@pytest.mark.parametrize("keep", [0, 40, -9])
def test_a_cut_file_is_refused(linear, keep):
    linear.write_bytes(linear.read_bytes()[:keep])
    assert "no ONNX model, or a damaged one" in refusal(linear)


def test_a_pointer_of_git_lfs_is_no_model(linear):
    linear.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    assert "no ONNX model" in refusal(linear)


def test_a_tensor_that_nothing_defines_is_named(tmp_path):
    assert "reads 'lost'" in refusal(saved(tmp_path, "y = Add(x, lost)", "float[2] x"))


def test_external_data_must_lie_whole_in_the_folder(linear, tmp_path):
    (folder := tmp_path / "model").mkdir()
    path, data, shapes = folder / "net.onnx", folder / "weights", {"x": (1, 2, 32)}
    onnx.save(onnx.load(linear), path, save_as_external_data=True, location=data.name)
    assert import_model(path, shapes).macs == 2 * 32 * 32

    outside = data.rename(tmp_path / "weights")
    assert "'weights', which is missing" in refusal(path, shapes)
    data.write_bytes(outside.read_bytes()[:-1])
    assert "ends too early" in refusal(path, shapes)
    data.unlink()
    data.symlink_to(outside)
    assert "outside the model's folder" in refusal(path, shapes)
    for location in ("../weights", str(outside)):
        model = onnx.load(path, load_external_data=False)
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        assert "outside the model's folder" in refusal(path, shapes)


def test_weights_must_fit_the_format(tmp_path):
    path = saved(tmp_path, "y = MatMul(x, w)", "float[1,2] x", {"w": np.full((2, 2), 1e5, "f4")})
    assert "a weight of 1e+05 overflows fp16; use --format bf16" in refusal(path)
    assert import_model(path, {}, BF16).macs == 4
    assert "cannot be int8" in refusal(path, format=INT8)

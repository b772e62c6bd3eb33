"""A model as the SPEC of the commands."""

import importlib.util
import json

import onnx
import pytest

from cosmotron.cli import main
from tests.models import networks

MAPPING = ["--set", *networks.MAPPING]


def test_check_and_view_list_the_layers(tmp_path, capsys):
    model = onnx.load(path := networks.encoder(tmp_path))
    model.graph.node[1].name = "<b>one</b>"
    onnx.save(model, path)
    spec = [str(path), "--shape", "ids=1x5", *MAPPING]
    assert not main(["check", *spec])
    printed = capsys.readouterr().out
    assert "<b>one</b>" in printed and "for 370 multiply-accumulates" in printed
    assert not main(["view", *spec, "-o", str(tmp_path / "page.html")])
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;one&lt;/b&gt;" in page and "<b>one" not in page and "MatMul_c" in page


def test_the_report_has_each_layer(encoder):
    model = json.loads((encoder / "report.json").read_text())["model"]
    assert model["estimate"]["cycles"] == sum(layer["cycles"] for layer in model["layers"])
    assert model["layers"][1]["nodes"] == ["MatMul_a", "Relu_h"]
    assert (model["inputs"], model["outputs"]) == ({"ids": [1, 5]}, {"y": [1, 5, 4]})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gen net.onnx", "leaves open the shape of 'ids'"),
        ("gen net.onnx --shape ids=1by5", "Write NAME=LENGTHS"),
        ("gen net.onnx --set sizes.M=3", "A model has no key 'sizes.M'"),
        ("gen net.onnx --format fp17", "Unknown format 'fp17'"),
        ("gen net.onnx gemm", "This is a model, and no spec"),
        ("gen net.onnx --emit mpi", "An MPI program has one spec"),
        ("gen gemm --shape A=2x2", "Only an ONNX model takes this"),
        ("tune net.onnx", "This is a model, and no spec"),
        ("run net.onnx --model net.onnx", "hardware that exists"),
        ("run cut.onnx", "cut.onnx: this is no ONNX model, or a damaged one"),
        ("verify absent.onnx", "absent.onnx: cannot read the model"),
        ("view net.onnx -o net.onnx", "would destroy an input"),
    ],
)
def test_refusals(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut.onnx").write_bytes(networks.encoder(tmp_path).read_bytes()[:300])
    assert main(words.split()) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("location", ["../secret", "../models/data", "link"])
def test_gen_copies_no_file_from_outside_the_models_folder(location, tmp_path, capsys):
    (folder := tmp_path / "models").mkdir()
    for name in ("secret", "models/data"):
        (tmp_path / name).write_bytes(bytes(4))
    (folder / "link").symlink_to(tmp_path / "secret")
    model = onnx.load(path := networks.encoder(folder))
    unused = model.graph.initializer.add(name="unused", data_type=1, data_location=1)
    unused.external_data.add(key="location", value=location)
    path.write_bytes(model.SerializeToString())
    assert main(["gen", str(path), "--shape", "ids=1x5", "-o", str(tmp_path / "design")]) == 2
    assert "outside the model's folder" in capsys.readouterr().err


def test_a_missing_extra_is_named(monkeypatch, capsys):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: name != "onnx_ir")
    assert main(["check", "net.onnx"]) == 2
    assert "not installed: onnx_ir" in capsys.readouterr().err

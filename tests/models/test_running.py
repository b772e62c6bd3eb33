import json
import shutil

import numpy as np
import pytest

import cosmotron
from cosmotron import CosmotronError
from cosmotron.cli import main
from tests.models import networks
from tests.models.importer.graphs import on_onnx_runtime, relative_error


def assert_close(result, path, inputs):
    for name, expected in on_onnx_runtime(str(path), inputs).items():
        assert result.outputs[name].shape == expected.shape
        assert result.outputs[name].dtype == expected.dtype
        assert relative_error(result.outputs[name], expected) < 3e-3


def test_one_build_serves_other_lengths_and_other_weights(encoder, tmp_path):
    own = encoder / "model" / "source" / "net.onnx"
    for count in (5, 2):
        inputs = networks.tokens(count)
        assert_close(cosmotron.run(encoder, inputs), own, inputs)
    other = networks.encoder(tmp_path, seed=9)
    assert_close(cosmotron.run(encoder, inputs, model=other), other, inputs)


def test_a_model_that_needs_another_kernel_is_refused(encoder, tmp_path):
    with pytest.raises(CosmotronError, match="needs a kernel that this accelerator lacks"):
        cosmotron.run(encoder, networks.prompt(), model=networks.decoder(tmp_path))


def test_the_rtl_runs_all_layers_with_one_start(encoder, tmp_path, capsys):
    np.savez(tmp_path / "in.npz", **networks.tokens(5), unrelated=np.array(["text"]))
    files = ["--inputs", str(tmp_path / "in.npz"), "--outputs", str(tmp_path / "out.npz")]
    assert not main(["run", str(encoder), "--on", "rtl", *files, "--json"])
    report = json.loads(capsys.readouterr().out)
    expected = cosmotron.run(encoder, networks.tokens(5)).outputs["y"]
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["y"], expected)
    assert (report["launches"], report["host_nodes"]) == (1, [])
    assert report["macs"] == 5 * (4 * 6 + 6 * 5 + 5 * 4)
    layers = report["layers"]
    assert [layer["name"] for layer in layers] == ["Gather_x", "MatMul_a", "MatMul_b", "MatMul_c"]
    assert 0.9 * report["cycles"] < sum(layer["cycles"] for layer in layers) <= report["cycles"]
    assert sum(layer["bytes_written"] for layer in layers) == report["bytes_written"]
    assert layers[1]["utilization"] == 120 / layers[1]["cycles"] / report["multipliers"]


def test_timing_alone_gives_the_cycles_of_a_run_with_values(encoder):
    timed = cosmotron.run(encoder, None, on="chiplets", shapes={"ids": (1, 3)})
    assert timed.modelled
    assert timed.layers == cosmotron.run(encoder, networks.tokens(3), on="chiplets").layers


def test_a_session_keeps_the_cache_in_memory(decoder):
    path, session = decoder / "model" / "source" / "net.onnx", cosmotron.Session(decoder)
    result = session.run(networks.prompt())
    assert_close(result, path, networks.prompt())
    for past in (3, 4):
        inputs, cache = networks.step(1, past), result.outputs["present"]
        result = session.run(inputs)
        assert_close(result, path, inputs | {"past": cache})
        assert result.layers[-1].macs == (past + 1) * networks.WIDTH
    assert_close(session.run(networks.prompt()), path, networks.prompt())


def test_an_overflow_names_its_layer(encoder, tmp_path):
    result = cosmotron.run(encoder, networks.tokens(5), model=networks.encoder(tmp_path, scale=60))
    (warning,) = result.warnings
    assert "'y' holds NaN or infinity. It begins in 'b', of the layer 'MatMul_b'" in warning


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ({"Ids": [[1]]}, {}, "'ids' is missing.*\n.*Did you mean 'Ids'"),
        ({"ids": [[1.5]]}, {}, r"not of the model's type, int64: ids\[0,0\] is 1.5"),
        ({"ids": [["a"]]}, {}, "not real numbers"),
        ({"ids": [[1, 1 << 40]]}, {}, "overflows int32"),
        ({"ids": [[1, 2, 3, 4, 11]]}, {}, "'Gather_x' looks up a row that its table lacks"),
        ({"ids": [[1]]}, {"shapes": {"ids": (1, 2)}}, r"has the shape \[1, 1\]"),
        ({"ids": [[1]]}, {"format": "bf16"}, "already generated"),
        ({"ids": [[1]]}, {"on": "hls"}, "'hls' runs no model"),
    ],
)
def test_bad_inputs_are_refused(encoder, inputs, options, message):
    with pytest.raises(CosmotronError, match=message):
        cosmotron.run(encoder, inputs, **options)


@pytest.mark.parametrize("name", ["weights.bin", "commands.bin", "model.json"])
def test_a_damaged_folder_is_refused(encoder, tmp_path, name):
    path = shutil.copytree(encoder, tmp_path / "copy") / "model" / name
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(CosmotronError, match=f"{name}: This file is damaged"):
        cosmotron.run(tmp_path / "copy", networks.tokens(5))

import json
import pickle

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import cosmotron
from cosmotron import CosmotronError
from cosmotron.cli import main
from cosmotron.running.tensor_files import check_holds, read_inputs, read_tensor, write_tensors

A, B = np.array([[1.5, -2, 3]]), np.array([[1.0, 2], [0.5, 4], [6, 8]])


def test_safetensors_gives_the_tensor_of_that_name_even_in_bfloat16(tmp_path):
    path = tmp_path / "t.safetensors"
    save_file({"A": np.array([1.5, -2], ml_dtypes.bfloat16), "B": np.zeros(1)}, path)
    assert read_tensor(path, "A").astype(float).tolist() == [1.5, -2]
    with pytest.raises(CosmotronError, match="Did you mean 'A'"):
        read_tensor(path, "a")


def test_only_the_needed_tensors_of_safetensors_are_read_fp8_included(tmp_path):
    path = tmp_path / "t.safetensors"
    tensors = {
        "A": ("F8_E4M3", [1, 3], A.astype(ml_dtypes.float8_e4m3fn).tobytes()),
        "packed": ("F4", [2], b"\x21"),
        "B": ("F8_E5M2", [3, 2], B.astype(ml_dtypes.float8_e5m2).tobytes()),
    }
    entries, data = {}, b""
    for name, (dtype, shape, content) in tensors.items():
        offsets = [len(data), len(data := data + content)]
        entries[name] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
    header = json.dumps(entries).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header + data)
    system = cosmotron.load("gemm")
    assert (cosmotron.run(system, read_inputs(system, path, {})).outputs["C"] == A @ B).all()
    with pytest.raises(CosmotronError, match="is F4"):
        read_tensor(path, "packed")


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("o.npy", np.load),
        ("o.NPZ", lambda path: np.load(path)["C"]),
        ("o", lambda path: np.load(path)["C"]),
        ("o.safetensors", lambda path: load_file(path)["C"]),
    ],
)
def test_outputs_have_the_format_of_their_name_and_unused_objects_are_ignored(tmp_path, name, load):
    np.savez(tmp_path / "in.npz", A=B, B=B.T * [1, 2, 3], notes=np.array([{}], dtype=object))
    files = ["--inputs", str(tmp_path / "in.npz"), "--outputs", str(tmp_path / name)]
    assert main(["run", "gemm", "--set", "mapping.layout.C=column-major", *files]) == 0
    assert load(tmp_path / name).tolist() == (B @ B.T * [1, 2, 3]).tolist()


@pytest.mark.parametrize(("name", "outputs"), [("o.csv", "C"), ("o.mtx", "C"), ("o.npy", "CD")])
def test_a_format_that_cannot_hold_the_outputs_is_refused(tmp_path, name, outputs):
    with pytest.raises(CosmotronError, match=r"\.npz or \.safetensors"):
        check_holds(tmp_path / name, outputs)


def test_a_file_of_its_own_wins_over_elements_and_scales_in_the_archive(tmp_path):
    write_tensors(tmp_path / "in.npz", {"A": 0 * A, "B": B}, {"A": cosmotron.quantize(0 * A)})
    np.save(tmp_path / "a.npy", A)
    system = cosmotron.load("gemm", format="mxfp8")
    inputs = read_inputs(system, tmp_path / "in.npz", {"A": tmp_path / "a.npy"})
    assert (cosmotron.run(system, inputs).outputs["C"] == A @ B).all()


def test_nothing_is_unpickled(tmp_path):
    objects = np.array([{"a": 1}], dtype=object)
    np.save(tmp_path / "objects.npy", objects)
    np.savez(tmp_path / "objects.npz", A=objects)
    for path in tmp_path.iterdir():
        with pytest.raises(CosmotronError, match="plain numbers"):
            read_tensor(path, "A")
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps(np.ones(2)))
    with pytest.raises(CosmotronError, match="did not write it"):
        read_tensor(tmp_path / "pickle.npy", "A")


@pytest.mark.parametrize("name", ["a.npz", "a.npy", "a.safetensors", "a.mtx", "a.pt"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK but no archive")
    with pytest.raises(CosmotronError, match=f"{name}:1:1"):
        read_tensor(tmp_path / name, "A")


def test_any_tensor_name_can_be_written(tmp_path):
    write_tensors(tmp_path / "o.npz", {"file": np.ones(2), "allow_pickle": np.zeros(1)}, {})
    found = {name: tensor.tolist() for name, tensor in np.load(tmp_path / "o.npz").items()}
    assert found == {"file": [1, 1], "allow_pickle": [0]}

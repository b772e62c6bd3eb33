import pickle

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from cosmotron import CosmotronError
from cosmotron.flow.tensor_files import read_tensor, read_tensors, replacing, write_tensors


def test_safetensors_gives_the_tensor_of_that_name_even_in_bfloat16(tmp_path):
    path = tmp_path / "t.safetensors"
    save_file({"A": np.array([1.5, -2], ml_dtypes.bfloat16), "B": np.zeros(1)}, path)
    assert read_tensor(path, "A").astype(float).tolist() == [1.5, -2]
    with pytest.raises(CosmotronError, match="Did you mean 'A'"):
        read_tensor(path, "a")


def test_a_symmetric_matrix_market_file_gives_both_triangles(tmp_path):
    path = tmp_path / "a.mtx"
    path.write_text("%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 4\n2 1 3\n")
    assert read_tensor(path, "A").tolist() == [[4, 3], [3, 0]]


def test_a_huge_sparse_matrix_is_refused(tmp_path):
    path = tmp_path / "a.mtx"
    path.write_text("%%MatrixMarket matrix coordinate real general\n900000 900000 1\n1 1 4\n")
    with pytest.raises(CosmotronError, match="too large"):
        read_tensors(path)


def test_nothing_is_unpickled(tmp_path):
    objects = np.array([{"a": 1}], dtype=object)
    np.save(tmp_path / "objects.npy", objects)
    np.savez(tmp_path / "objects.npz", A=objects)
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps(np.ones(2)))
    for path in tmp_path.iterdir():
        with pytest.raises(CosmotronError, match="plain numbers"):
            read_tensors(path)


@pytest.mark.parametrize("name", ["a.npz", "a.npy", "a.safetensors", "a.mtx", "a.pt"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK but no archive")
    with pytest.raises(CosmotronError, match=f"{name}:1:1"):
        read_tensors(tmp_path / name)


def test_any_tensor_name_can_be_written(tmp_path):
    write_tensors(tmp_path / "o.npz", {"file": np.ones(2), "allow_pickle": np.zeros(1)})
    assert {name: t.tolist() for name, t in read_tensors(tmp_path / "o.npz").items()} == {
        "file": [1, 1],
        "allow_pickle": [0],
    }


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "o.npz"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]

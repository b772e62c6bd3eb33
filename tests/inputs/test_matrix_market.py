import gzip

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from cosmotron import CosmotronError
from cosmotron.running.tensor_files import read_tensor


@pytest.fixture
def read(tmp_path):
    def from_lines(text):
        (tmp_path / "a.mtx").write_text("%%MatrixMarket matrix " + text.replace("/", "\n"))
        return read_tensor(tmp_path / "a.mtx", "A").tolist()

    return from_lines


@pytest.mark.parametrize(
    ("text", "matrix"),
    [
        ("coordinate real general/% c/2 2 2/1 1 1.5D+02/2 1 2.5d-01", [[150, 0], [0.25, 0]]),
        ("coordinate real symmetric/2 2 2/1 1 4/1 2 3/", [[4, 3], [3, 0]]),
        ("coordinate pattern symmetric/2 2 1/2 1/", [[0, 1], [1, 0]]),
        ("ARRAY Real General\r//1 2\r/\t+.5 % half\r//-2.\r/% end/", [[0.5, -2]]),
    ],
)
def test_spellings(read, text, matrix):
    assert read(text) == matrix


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.coo_array])
@pytest.mark.parametrize("dtype", [float, int])
@pytest.mark.parametrize(
    ("symmetry", "sign"), [("general", 0), ("symmetric", 1), ("skew-symmetric", -1)]
)
def test_what_scipy_writes_comes_back(tmp_path, layout, dtype, symmetry, sign):
    square = (np.random.default_rng(0).normal(size=(4, 4)) * 9).astype(dtype)
    matrix = square + sign * square.T if sign else square[:3]
    with gzip.open(tmp_path / "a.mtx.gz", "wb") as file:
        scipy.io.mmwrite(file, layout(matrix), symmetry=symmetry)
    assert np.array_equal(read_tensor(tmp_path / "a.mtx.gz", "A"), matrix)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("array real symmetric/% c/2 2/1/2/", "5:1: The file ends"),
        ("coordinate real general/2 2 2/1 1 4/", "3:1: The file ends"),
        ("array real general/1 1/1/2/", "4:1: This entry is one more"),
        ("array real general/1 1/4,5/", "3:1: '4,5' is not a number"),
        ("array real general/1 1/1_0/", "3:1: '1_0' is not a number"),
        ("array real general/1 1/1e999/", "3:1: '1e999' is too large"),
        ("array integer general/1 1/1e3/", "3:1: '1e3' is not an integer"),
        ("coordinate real general/2 2 1/1 1 4 5/", "3:1: This line should be `row column value`"),
        ("coordinate pattern general/2 2 1/1 1 4/", "3:1: This line should be `row column`"),
        ("coordinate real general/2 2 1/0 1 4/", "3:1: '0' is not a whole number from 1 to 2"),
        ("coordinate real general/2 2 1/1 3 4/", "3:1: '3' is not a whole number from 1 to 2"),
        ("coordinate real general/2 2 2/1 1 4/1 1 5/", "4:1: An earlier line"),
        ("coordinate real symmetric/2 2 2/2 1 4/1 2 4/", "4:1: An earlier line"),
        ("coordinate real skew-symmetric/2 2 1/1 1 4/", "3:1: A skew-symmetric matrix has zeros"),
        ("array real symmetric/2 3/", "2:1: A 2 x 3 matrix cannot be symmetric"),
        ("coordinate complex general/1 1 1/1 1 4 0/", "1:1: The matrix is complex"),
        ("coordinate real general/900000 900000 1/1 1 4/", "2:1: .* too large"),
    ],
)
def test_a_refusal_has_the_line(read, text, message):
    with pytest.raises(CosmotronError, match=f"a.mtx:{message}"):
        read(text)


def test_a_cut_archive_is_refused(tmp_path):
    whole = gzip.compress(b"%%MatrixMarket matrix array real general\n1 1\n125\n")
    (tmp_path / "a.mtx.gz").write_bytes(whole[:-4])
    with pytest.raises(CosmotronError, match="Cannot read"):
        read_tensor(tmp_path / "a.mtx.gz", "A")

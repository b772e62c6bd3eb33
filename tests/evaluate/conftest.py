from pathlib import Path

import pytest
import yaml

from cosmotron.lang.load import load_system, resized

DESIGNS = Path(__file__).parents[2] / "designs"


@pytest.fixture
def design():
    """Loads a bundled design at other sizes, with other tiles if given."""

    def load(name, tile=None, **sizes):
        overrides = [f"mapping.tile.{size}={length}" for size, length in (tile or {}).items()]
        return resized(load_system(DESIGNS / f"{name}.yaml", overrides=overrides), sizes)

    return load


@pytest.fixture
def spec(tmp_path):
    """Loads equations, which start on line 2, over N x N tensors A and Y unless told otherwise."""

    def load(*equations, tile=None, format="fp32", **keys):
        keys = {
            "name": "example",
            "sizes": {"N": 5},
            "inputs": {"A": ["N", "N"]},
            "outputs": {"Y": ["N", "N"]},
            "indices": {"i": "N", "j": "N"},
            "mapping": {"space": ["i"], "array": [2], "tile": tile or {}, "format": format},
        } | keys
        path = tmp_path / "example.yaml"
        lines = "".join(f"  {equation}\n" for equation in equations)
        path.write_text(f"recurrences: |\n{lines}{yaml.safe_dump(keys, sort_keys=False)}")
        return load_system(path)

    return load


@pytest.fixture
def fir(spec):
    def load(sizes=None, **keys):
        return spec(
            "y(i,0) = W[0] * X[i]",
            "y(i,k) = y(i,k-1) + W[k] * X[i+k]",
            "Y[i] = y(i,last)",
            sizes=sizes or {"L": 23, "T": 5, "N": "L - T + 1"},
            inputs={"X": ["L"], "W": ["T"]},
            outputs={"Y": ["N"]},
            indices={"i": "N", "k": "T"},
            **keys,
        )

    return load


@pytest.fixture
def alignment(spec):
    def load(rows, cols):
        return spec(
            "s(i,j) = where(P[i] == Q[j], 2, -1)",
            "d(i,j) = max(s(i,j), 0)  if i == 0 or j == 0",
            "d(i,j) = max(max(d(i-1,j-1) + s(i,j), 0), max(d(i-1,j), d(i,j-1)) - 1)",
            "Y[i,j] = d(i,j)",
            sizes={"M": rows, "N": cols},
            inputs={"P": ["M"], "Q": ["N"]},
            outputs={"Y": ["M", "N"]},
            indices={"i": "M", "j": "N"},
        )

    return load

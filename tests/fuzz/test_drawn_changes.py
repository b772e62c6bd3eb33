"""After any change to a spec, a warm cache gives the bytes of a cold one.

Each change has a place in one spec that uses every key. A seed draws the new values.
"""

import copy
import random

import pytest

from cosmotron.lang.load import system_from_document
from cosmotron.lang.spec.schema import MappingKeys, Spec
from cosmotron.project.design import build_design
from tests.fuzz.seeds import seeds

VIEWS = "A[m < M, k < K] = X[{}, k]\nC[m < M, n < N] = Y[S * g + m, n]"
RECURRENCES = "let y = sum(k, A[i + element({}),k] @ B[k,j])\nC[i,j] = {}"
SPEC = {
    "name": "changing",
    "sizes": {"G": 2, "S": 4, "T": 20, "N": 4, "K": "N + 1", "M": "rows[g]"},
    "params": {"gain": 2, "W": 3},
    "inputs": {"X": ["T", "K"], "B": ["K", "N"], "rows": ["G"]},
    "outputs": {"Y": ["T", "N"]},
    "indices": {"i": "M", "j": "N", "k": "K"},
    "pad": {"X": 0},
    "for_each": {"g": "G"},
    "views": VIEWS.format("sum_before(M) + m"),
    "recurrences": RECURRENCES.format(1, "y * gain"),
    "mapping": {
        "format": "int8",
        "space": ["j"],
        "array": [1],
        "tile": {"M": 2, "N": 2, "K": 2},
        "multipliers": 2,
        "bus": 32,
    },
}
CHANGES = {
    "name": ["other"],
    "sizes.M": ["rows[g] + 1", "rows[g] // 2", "rows[G - 1 - g]", "rows[g] + g", "S - g"],
    "sizes.K": ["N + 2", "2 * N", 7],
    "sizes.S": [5, 8],
    "sizes.T": [9, 300],
    "sizes.G": [1, 3],
    "params.gain": [3, -1],
    "inputs.rows": [[5], ["T"]],
    "inputs.X": [[30, "K"], ["T", 9]],
    "outputs.Y": [[40, "N"]],
    "indices": [{"j": "N", "i": "M", "k": "K"}],
    "domain": ["k <= j", "k < W", "i <= j"],
    "pad.X": [1, -3],
    "test": [{"X": "integers"}],
    "for_each.g": [1, 2],
    "views": [VIEWS.format(at) for at in ("m", "2 * m", "sum_before(M) + m + 1", "rows[g] + m")],
    "recurrences": [RECURRENCES.format(*new) for new in [(2, "y * gain"), (1, "y * y"), (1, "y")]],
    "mapping.space": [["i"], ["k"]],
    "mapping.array": [[2]],
    "mapping.tile.N": [1, 3],
    "mapping.split": [{}],
    "mapping.format": ["fp16", "bf16"],
    "mapping.formats": [{"B": "int32"}, {"Y": "int8"}],
    "mapping.output_format": ["int8"],
    "mapping.mx_scale": ["floor"],
    "mapping.move": [{"X": "broadcast"}],
    "mapping.layout": [{name: "column-major"} for name in "XBY"],
    "mapping.order": [["j", "i", "k"]],
    "mapping.block": [{"i": 3}, {"j": 5}],
    "mapping.multipliers": [1, {"C": 4}],
    "mapping.share": [True],
    "mapping.group": [1],
    "mapping.lanes": [2],
    "mapping.buffers": [1, 3],
    "mapping.operand_rate": [1],
    "mapping.bus": [64],
    "mapping.ports": [2],
    "mapping.panel_lines": [1],
    "mapping.limits": [{"M": 3}, {"K": 8}],
    "mapping.stages": [{"add": 1}, {"matmul": 2}],
    "mapping.clock": [50],
    "mapping.device": ["kv260"],
    "mapping.styles": [{"wide": {"bus": 128}}],
}
NOT_IN_THE_VERILOG = ("sizes.T", "sizes.G", "params.gain", "mapping.clock", "mapping.device")
NOT_IN_THE_VERILOG += ("mapping.share",)  # The spec has only one product.
NOT_IN_THE_VERILOG += ("mapping.split",)  # It takes no axis whole.
USUAL = ("sizes.M", "pad.X")


def changed(spec, path, rng):
    spec = copy.deepcopy(spec)
    *outer, key = path.split(".")
    place = spec
    for step in outer:
        place = place[step]
    place[key] = rng.choice(CHANGES[path])
    if key == "styles":
        place["style"] = "wide"
    return spec


@pytest.fixture
def generate(tmp_path_factory, tmp_path, monkeypatch):
    """Gives a spec's files, from the cache that these tests share or from an empty one."""

    def files(spec, *, cold=False):
        folder = tmp_path if cold else tmp_path_factory.getbasetemp() / "warm-cache"
        monkeypatch.setenv("COSMOTRON_CACHE", str(folder))
        return build_design(system_from_document(spec), ["rtl"]).files

    return files


def test_every_key_has_a_change():
    paths = [path.split(".") for path in CHANGES]
    assert {path[0] for path in paths} == Spec.model_fields.keys()
    in_mapping = {path[1] for path in paths if path[0] == "mapping"}
    # `merge` needs two summed indices, and is changed in tests/running/test_merge.py.
    assert in_mapping | {"style", "merge"} == MappingKeys.model_fields.keys()


@pytest.mark.parametrize(
    "path", [p if p in USUAL else pytest.param(p, marks=pytest.mark.long) for p in CHANGES]
)
def test_one_change(path, generate):
    before, spec = generate(SPEC), changed(SPEC, path, random.Random(path))
    warm = generate(spec)
    assert warm == generate(spec, cold=True)
    assert (warm == before) == (path in NOT_IN_THE_VERILOG)


@pytest.mark.parametrize("seed", seeds(0, 20))
def test_a_change_after_others(seed, generate):
    rng = random.Random(seed)
    *earlier, last = rng.sample([path for path in CHANGES if path != "mapping.format"], 4)
    spec = SPEC
    for path in earlier:
        spec = changed(spec, path, rng)
    generate(spec)
    spec = changed(spec, last, rng)
    assert generate(spec) == generate(spec, cold=True)

import pytest

from cosmotron.errors import Position
from cosmotron.lang.load import load_system
from tests.lang.specs import GEMM, refusal

STYLED = f"""{GEMM}\
  format: fp32
  style: plain
  styles:
    plain: {{}}
    tall: {{space: [i], array: 8, tile: {{M: 2}}, format: bf16}}
"""


@pytest.fixture
def spec(tmp_path):
    path = tmp_path / "spec.yaml"
    path.write_text(STYLED)
    return path


def test_later_layers_win(spec, tmp_path):
    file = tmp_path / "mapping.yaml"
    file.write_text("format: fp16\n")
    options = {}
    assert load_system(spec).mapping.format.name == "fp32"
    for key, value, expected in [
        ("style", "tall", "bf16"),
        ("mapping", file, "fp16"),
        ("format", "fp64", "fp64"),
        ("overrides", ["mapping.format=fp16", "mapping.format=fp32"], "fp32"),
    ]:
        options[key] = value
        assert load_system(spec, **options).mapping.format.name == expected


@pytest.mark.parametrize(
    "text", ["style: tall\ntile: {N: 3}", "mapping: {style: tall,\n tile: {N: 3}}"]
)
def test_maps_merge_lists_replace_and_origins_are_kept(spec, tmp_path, text):
    file = tmp_path / "mapping.yaml"
    file.write_text(text)
    system = load_system(spec, mapping=file, overrides=["mapping.array=[3]"])
    assert [size.tile for size in system.sizes.values()] == [2, 3, 4]
    assert (system.mapping.space, system.mapping.array) == (("i",), (3,))
    origins = {key: (place.file, place.line) for key, place in system.mapping.origins.items()}
    assert origins["tile.K"] == (str(spec), 15)
    assert origins["tile.M"] == (str(spec), 20)
    assert origins["tile.N"] == (str(file), 2)
    assert origins["array"] == ("--set mapping.array", 1)
    assert "bus" not in origins


def test_set_can_edit_a_style_and_restore_a_default(spec):
    settings = ["mapping.style=tall", "mapping.styles.tall.array=5", "mapping.format=null"]
    mapping = load_system(spec, overrides=settings).mapping
    assert (mapping.array, mapping.format.name) == ((5,), "fp16")


@pytest.mark.parametrize(
    "setting, column, words",
    [
        ("sizes.n=3", 7, "Did you mean 'N'"),
        ("sizes.N=-3", 9, "from 1 to"),
        ("mapping.aray=[2]", 9, "Did you mean 'array'"),
        ("array=[2,2]", 1, "mapping.array"),
        ("mapping.space=[i, q]", 19, "unknown index 'q'"),
        ("mapping.space=[i", 17, "not valid YAML"),
        ("domain=k <= qq", 13, "unknown name 'qq'"),
        ("mapping=3", 9, "expected a map"),
    ],
)
def test_errors_in_set(spec, setting, column, words):
    error = refusal(load_system, spec, overrides=[setting])
    assert words in str(error)
    assert error.position == Position(f"--set {setting.partition('=')[0]}", 1, column)


def test_errors_in_other_options(spec, tmp_path):
    file = tmp_path / "mapping.yaml"
    assert "cannot read" in str(refusal(load_system, spec, mapping=file))
    file.write_text("")
    assert "holds no mapping" in str(refusal(load_system, spec, mapping=file))
    file.write_text("bus: 64\nmove: {A: brodcast}\n")
    assert refusal(load_system, spec, mapping=file).position == Position(str(file), 2, 11)
    assert "Did you mean 'tall'" in str(refusal(load_system, spec, style="tal"))
    assert refusal(load_system, spec, format="fp17").position.file == "--format"
    assert "KEY=VALUE" in str(refusal(load_system, spec, overrides=["sizes.N"]))

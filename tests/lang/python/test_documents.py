"""A kernel in Python is the same design as its YAML."""

import ast
import dataclasses
import math
import re
from base64 import b64decode
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cosmotron
from cosmotron.lang.equations.scope import CONSTANTS, FUNCTIONS
from cosmotron.lang.load import bundled_designs
from cosmotron.ops.elementwise import INFIX
from tests.lang.python.rewriting import BINARY, Rewriter, parsed

ROOT = Path(__file__).resolve().parents[3]
SPECS = [*bundled_designs().values(), *sorted((ROOT / "tests/schedule/specs").glob("*.yaml"))]
SPELLING = {
    "System": ("document", "source", "warnings"),
    "SpaceTime": ("origins",),
    "Size": ("expression",),
    "Equation": ("text",),
}


def meaning(value):
    """A system as plain data, without where and how its parts were written."""
    if dataclasses.is_dataclass(value):
        skipped = ("position", *SPELLING.get(type(value).__name__, ()))
        names = (field.name for field in dataclasses.fields(value) if field.name not in skipped)
        return type(value), {name: meaning(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return [(key, meaning(item)) for key, item in value.items()]
    return [meaning(item) for item in value] if isinstance(value, list | tuple) else value


def reloaded(kernel, folder):
    (folder / "spec.yaml").write_text(kernel.to_yaml())
    return cosmotron.load(folder / "spec.yaml")


def vector_kernel(**keys):
    k = cosmotron.Kernel("vector", N=6)
    X, Y = k.input("X", "N", **keys), k.output("Y", "N")
    (i,) = k.indices(i="N")
    k.mapping(space=[i], array=[2])
    return k, X, Y, i


@pytest.fixture(scope="module")
def page():
    """Runs the manual's code, and gives its text and the names that each block leaves."""
    text, names, blocks = (ROOT / "docs/kernels.md").read_text(), {}, []
    for code in re.findall(r"^```python\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE):
        exec(code, names)
        blocks.append(dict(names))
    return text, blocks


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)
def test_a_rewritten_spec_gives_the_same_system(path, tmp_path):
    kernel = Rewriter(path).kernel
    system = cosmotron.load(kernel)
    assert meaning(system) == meaning(cosmotron.load(path))
    assert reloaded(kernel, tmp_path).document == system.document


@pytest.mark.parametrize("name", ["gemm", "cholesky", "flashattn", "gqa", "smith_waterman"])
def test_the_yaml_is_what_the_author_wrote(name):
    def bare(text):
        return [line for line in re.sub(r" *#.*", "", text).replace(", ", ",").splitlines() if line]

    written = bundled_designs()[name].read_text().replace("k <= j <= i", "k <= j and j <= i")
    assert bare(Rewriter(bundled_designs()[name]).kernel.to_yaml()) == bare(written)


def test_styles_and_overrides_apply():
    options = {"style": "weight-stationary", "format": "bf16", "overrides": ["sizes.N=7"]}
    kernel = Rewriter(bundled_designs()["gemm"]).kernel
    assert meaning(cosmotron.load(kernel, **options)) == meaning(cosmotron.load("gemm", **options))
    assert cosmotron.load(kernel).sizes["N"].value == 256


def test_every_word_and_operator_of_the_tables_can_be_written():
    k, X, _, i = vector_kernel()
    for name in FUNCTIONS:
        assert parsed(repr(getattr(k, name)(X[i]))).is_call(name)
    for name in CONSTANTS:
        assert repr(X[i] * getattr(k, name)) == f"X[i] * {name}"
    for symbol in INFIX:
        assert repr(BINARY[symbol](X[i], 2)) == f"X[i] {symbol} 2"
    assert {*FUNCTIONS, "input"} <= set(dir(k))


ARITHMETIC = st.sampled_from(["+", "-", "*", "/", "//", "%", "@", "**", ">>", "<", "=="])
BRACKETED = st.recursive(
    st.sampled_from("abc"),
    lambda inner: st.one_of(
        st.tuples(inner, ARITHMETIC, inner).map(lambda parts: "({} {} {})".format(*parts)),
        st.tuples(st.sampled_from(["(-{})", "({}.T)", "abs({})"]), inner).map(
            lambda parts: parts[0].format(parts[1])
        ),
    ),
    max_leaves=8,
)


@settings(max_examples=200, deadline=None)
@given(BRACKETED)
def test_brackets_are_those_that_the_grammar_needs(source):
    def tree(syntax):
        return syntax.kind, syntax.text, [tree(child) for child in syntax.children]

    k = cosmotron.Kernel("brackets")
    text = repr(eval(source, {name: k.param(name, 1) for name in "abc"}))
    assert tree(parsed(text)) == tree(parsed(source))
    assert text.count("(") <= ast.unparse(ast.parse(source)).count("(")


def test_conditions_keep_their_structure():
    k, _, Y, i = vector_kernel()
    with k.when((i == 0) | k.last(i)), k.when(True), k.when(~((i > 1) & (i < 4))):
        Y[i] = 1
    with k.when(False):
        Y[i] = 2
    with k.when(np.True_ & (i >= 0)):
        Y[i] = 3
    assert "Y[i] = 1  if (i == 0 or last(i)) and not (i > 1 and i < 4)\n" in k.to_yaml()
    assert list(cosmotron.run(k, {"X": np.zeros(6)}).outputs["Y"]) == [1, 3, 3, 3, 3, 1]


def test_numbers_of_python_and_numpy():
    _, X, _, i = vector_kernel()
    x = X[i]
    written = [np.float32(0.5) * x, np.int64(3) < x, np.array(2) - x, (-2) ** x, x * -0.0]
    written += [x - math.inf, x * 1e-30, x * 10**70, X[i + np.int8(-128)], X[i + -1]]
    assert list(map(repr, written)) == [
        *("0.5 * X[i]", "X[i] > 3", "2 - X[i]", "(-2) ** X[i]", "X[i] * -0.0"),
        *("X[i] - inf", "X[i] * 1e-30", "X[i] * 1e+70", "X[i-128]", "X[i-1]"),
    ]


def test_a_loop_makes_a_filter_with_no_spare_adder():
    k, X, Y, i = vector_kernel(pad=0)
    taps, x = np.array([1.0, -2.0, 4.0]), np.arange(6.0)
    Y[i] = sum(tap * X[i + k.element(n - 1)] for n, tap in enumerate(taps))
    k.mapping(tile={k.size("N"): np.int64(4)})
    assert "Y[i] = 1.0 * X[i + element(-1)] + -2.0 * X" in k.to_yaml()
    assert np.array_equal(cosmotron.run(k, {X.name: x}).outputs["Y"], np.correlate(x, taps, "same"))


def test_an_offset_of_zero_makes_no_reduction():
    k, X, Y, i = vector_kernel()
    Y[i] = k.max(0 + i, X[i])
    assert list(cosmotron.run(k, {"X": np.full(6, 2)}).outputs["Y"]) == [2, 2, 2, 3, 4, 5]


def test_mappings_merge_and_none_restores_a_default():
    k, X, Y, i = vector_kernel()
    Y[i] = X[i]
    k.mapping(formats={X: "fp32"}, bus=64)
    k.mapping(formats={Y: "bf16"}, bus=None, array=np.array([3]))
    expected = {"space": ["i"], "array": [3], "formats": {"X": "fp32", "Y": "bf16"}}
    assert cosmotron.load(k).document["mapping"] == expected


def test_names_and_numbers_that_yaml_could_misread(tmp_path):
    k = cosmotron.Kernel("null", no=4, name=2, self=3)
    X, Y = k.input("on", "no", pad=-math.inf), k.output(np.str_("true"), "no")
    (i,) = k.indices(null="no")
    Y[i] = X[i] * k.param("y", 1e-7) + k.size("L", k.max(k.size("no"), k.size("name")))
    k.mapping(space=i, array=2, style="1e5", styles={"1e5": {}}, device=Path("my: card #1.yaml"))
    assert reloaded(k, tmp_path).document == cosmotron.load(k).document


def test_the_manual_shows_the_yaml_of_its_first_kernel(page):
    text, blocks = page
    assert f"```yaml\n{blocks[0]['k'].to_yaml()}```" in text


@pytest.mark.parametrize("algorithm", ["cannon", "summa"])
def test_the_manuals_products_are_right_at_ragged_sizes(page, algorithm):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-4, 5, (4, 8)), rng.integers(-4, 5, (8, 5))
    result = cosmotron.run(page[1][1]["product"](algorithm, P=3), {"A": a, "B": b})
    assert np.array_equal(result.outputs["C"], a @ b)


def test_the_manuals_rounds(page):
    rng = np.random.default_rng(0)
    x, w = rng.integers(-4, 5, (5, 3)), rng.integers(-4, 5, (3, 3, 2))
    result = cosmotron.run(page[1][2]["k"], {"X": x, "W": w, "rows": [2, 0, 3]})
    assert np.array_equal(result.outputs["Y"], np.vstack([x[:2] @ w[0], x[2:] @ w[2]]))


def test_a_generated_folder_needs_no_python(tmp_path):
    k, X, Y, i = vector_kernel()
    Y[i] = -X[i]
    folder = cosmotron.generate(k, tmp_path / "design").directory
    assert list(cosmotron.run(folder, {"X": [1, 2]}).outputs["Y"]) == [-1, -2]
    assert "Y[i] = -X[i]" in cosmotron.visualize(k, tmp_path / "page.html").html


def test_a_notebook_shows_the_equations_and_the_array():
    k, X, Y, i = vector_kernel()
    assert "the key &#39;recurrences&#39; is missing" in k._repr_html_()
    Y[i] = X[i] < 2
    html = k._repr_html_()
    assert "Y[i] = X[i] &lt; 2" in html
    picture = ElementTree.fromstring(b64decode(re.search(r'base64,(.*?)"', html)[1]))
    assert "2 PEs" in "".join(picture.itertext())

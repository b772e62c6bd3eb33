"""Files as people save them, and errors that point at the right character."""

import json

import pytest
import yaml

from cosmotron.lang.load import load_system, resized, system_from_document
from tests.lang.specs import GEMM, refusal


@pytest.fixture
def load(tmp_path):
    def from_text(content):
        path = tmp_path / "spec.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_system(path)

    return from_text


@pytest.mark.parametrize(
    "content",
    [
        GEMM.replace("\n", "\r\n"),
        GEMM.replace("\n", "\r"),
        GEMM.replace("\n", " \t\n"),
        GEMM.replace(" ", "\u00a0"),
        GEMM.encode("utf-8-sig"),
        GEMM.encode("utf-16"),
        GEMM.encode("utf-16-be"),
        f"# caf\u00e9\n{GEMM}".encode("cp1252"),
        f"---\n{GEMM}...\n",
        GEMM.replace("[2, 2]", "2x2").replace("[i, j]", "i, j"),
        GEMM.replace("[2, 2]", "[2 \u00d7 2]"),
        GEMM.replace("M: 5", "M: '5'").replace("N: 6", "N: 6.0").replace("K: 7", "K: 007"),
        GEMM.replace("  space: [i, j]", "  <<: {space: [i, j], array: [9, 9]}"),
        f"{GEMM}params:\n",
        f"```yaml\n{GEMM}```\n",
    ],
    ids=range(15),
)
def test_other_spellings_give_the_same_document(load, content):
    assert load(content).document == load(GEMM).document


@pytest.mark.parametrize("spelling", ["BF16", "bfloat16"])
def test_format_spellings(load, spelling):
    assert load(f"{GEMM}  format: {spelling}\n").mapping.format.name == "bf16"


def test_yaml_1_1_traps(load):
    text = GEMM.replace("M: 5", "M: 010").replace("N", "no").replace("K", "on")
    system = load(f"{text}params: {{y: 1e-3}}\npad: {{A: -.inf}}\n")
    assert {name: size.value for name, size in system.sizes.items()} == {"M": 10, "no": 6, "on": 7}
    assert system.params["y"].value == 0.001
    assert system.tensors["A"].pad == float("-inf")


# `$` marks where the error must point.
@pytest.mark.parametrize(
    "old, new, words",
    [
        ("sizes:", "$size:", "Did you mean 'sizes'"),
        ("  tile:", "  $tiles:", "Did you mean 'tile'"),
        ("  tile:", "$tile:", "belongs under `mapping`"),
        ("K: 7", "K: 7, $M: 1", "duplicate key 'M'"),
        ("K: 7", "K: $0", "from 1 to"),
        ("K: 7", "$K:7", "space after the colon"),
        ("K: 7", "K: M + $Q", "unknown size 'Q'"),
        ("K: 7", "K: $M - N", "comes to -1"),
        ("K: 7", "K: $K + 1", "circle"),
        ("K: 7", "K: M $/ 2", "not whole"),
        ("K: 7", "K: 7, $\u00e9: 1", "ASCII"),
        ("K: 7", "K: 7, $inf: 1", "word of the language"),
        ("k: K", "k: K, $M: N", "already a size"),
        ("product", "$../up", "expected a name"),
        ("product", "$!!python/name:os.sep ''", "tags"),
        ("[K, N]", "[K, $n]", "Did you mean 'N'"),
        ("{C: [M, N]}", "{C: [M, N], $D: [M]}", "no equation writes"),
        ("{C: [M, N]}", "{$A: [M, N]}", "both an input and an output"),
        ("[i, j]", "[i, $N]", "Did you mean 'j'"),
        ("[i, j]", "[i, $i]", "twice"),
        ("[i, j]", "$[i]", "same number of entries"),
        ("[2, 2]", "$[129, 128]", "past the limit"),
        ("  array", "$\tarray", "tab"),
        ("K: 4}", "$K: }", "has no value"),
        ("K: 4}", "$k: 4}", "Did you mean 'K'"),
        ("K: 4}", "K: 4}\n  format: $fpp16", "Did you mean 'fp16'"),
        ("K: 4}", "K: 4}\n  format: $int32", "for single tensors"),
        ("K: 4}", "K: 4}\n  mx_scale: $ceil", "unknown scale rule"),
        ("K: 4}", "K: 4}\n  bus: $48", "power of two"),
        ("K: 4}", "K: 4}\n  order: $[i, j]", "leaves out k"),
        ("K: 4}", "K: 4}\n  multipliers: {$cc: 4}", "Did you mean 'c'"),
        ("K: 4}", "K: 4}\n  style: $fast", "unknown style"),
        ("K: 4}", "K: 4}\n  styles: {a: {$spac: [i]}}", "Did you mean 'space'"),
        ("K: 4}", "K: 4}\n---\n$a: 1", "second YAML document"),
        ("K: 4}", "K: 4}\ndomain: 'k <= $ii'", "Did you mean 'i'"),
        ("K: 4}", 'K: 4}\ndomain: "k\\t<= \\x69 and\n  j $* k > 0"', "not affine"),
        ("K: 4}", "K: 4}\ndomain: k $= i", "`==`"),
        ("K: 4}", "K: 4}\ndomain: k < $last", "last(k)"),
        ("K: 4}", "K: 4}\ndomain: $1 < 0", "holds nowhere"),
        ("+ A[i,k]", "+ $AA[i,k]", "Did you mean 'A'"),
        ("+ A[i,k]", "+ $A[i]", "rank 2"),
        ("+ A[i,k]", "+ $A(i,k)", "square brackets"),
        ("+ A[i,k]", "+ $C[i,k]", "cannot be read"),
        ("+ A[i,k]", "$\u2212 A[i,k]", "MINUS SIGN"),
        ("+ A[i,k]", "+ $sqr(A[i,k])", "Did you mean 'sqrt'"),
        ("+ A[i,k]", "+ $ldexp(A[i,k])", "takes 2 arguments"),
        ("@ B[k,j]", "$@ B[k,j].T", "4 along K against 4 along N"),
        ("@ B[k,j]", "$* B[k,j]", "mismatched shapes"),
        ("@ B[k,j]", "@ (B[k,j]$", "Close the '('"),
        ("@ B[k,j]", "@ B[k,j] * (0 $/ 0)", "not a number"),
        ("c(i,j,k-1)", "$c(i,k-1)", "2 arguments for 3 indices"),
        ("c(i,j,k-1)", "$c[i,j,k-1]", "round brackets"),
        ("c(i,j,k) =", "c(i,j,k$+1) =", "Offsets go on the right"),
        ("c(i,j,k) =", "c($j,i,k) =", "place of index i"),
        ("= A[i,0] @ B[0,j]", "= $c(i,j,1)", "value to start from"),
        ("C[i,j] =", "$A[i,j] =", "is an input"),
        ("C[i,j] =", "$C[j,i] =", "mismatched shapes"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_errors_are_located(load, old, new, words, newline):
    before, after = GEMM.replace(old, new, 1).split("$")
    error = refusal(load, (before + after).replace("\n", newline))
    assert words in str(error)
    place = (before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)
    assert (error.position.line, error.position.column) == place
    assert error.position.file.endswith("spec.yaml")


def _with_term(term):
    return GEMM.replace("c(i,j,last)", term)


def _repeating_aliases():
    lines = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(9)]
    return "\n".join(["a0: &a0 [1]", *lines])


@pytest.mark.parametrize(
    "content, words",
    [
        ("", "not a spec"),
        ("a: \x01", "U+0001"),
        (GEMM + "#" * 300_000, "larger than"),
        ("a: " + "[" * 100, "nested"),
        ("a: &a [*a]", "no complete anchor"),
        ("a: &a 1\nb: [" + "*a, " * 101 + "]", "aliases"),
        (_repeating_aliases(), "aliases repeat"),
        (_with_term("-" * 2000 + "1"), "operators deep"),
        (_with_term("(" * 20 + "c(i,j,last)" + " ** 2)" * 20), "too large"),
        (_with_term("max(" + "c(i,j,last), " * 500 + "0)"), "too large"),
        (_with_term("c(i,j,k" + " % 11 % 9 % 7" * 7 + ")"), "too long"),
        (_with_term("c(i,j,99999999999)"), "32 bits"),
        (GEMM + "domain: " + " and ".join(f"k != {n}" for n in range(30)), "alternatives"),
        (GEMM.replace("M: 4, N: 4", "M: 4096, N: 4096"), "too large"),
    ],
    ids=range(14),
)
def test_limits(load, content, words):
    assert words in str(refusal(load, content))


def test_the_largest_array_and_a_deep_expression_load(load):
    text = _with_term("c(i,j,last)" + " + 1" * 58).replace("[2, 2]", "128x128")
    assert load(text).mapping.array == (128, 128)


def test_a_path_comes_before_a_bundled_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gemm.yaml").write_text(GEMM)
    (tmp_path / "trsm").mkdir()
    assert load_system("gemm.yaml").name == "product"
    assert load_system("gemm").name == "gemm"
    assert load_system("trsm").name == load_system("trsm.yaml").name == "trsm"
    assert "Did you mean 'cholesky'" in str(refusal(load_system, "choleski"))


def test_the_document_is_plain_data_that_keeps_overrides():
    system = load_system("gemm", style="weight-stationary", overrides=["mapping.space=[j, k]"])
    for copy in (
        json.loads(json.dumps(system.document)),
        yaml.safe_load(yaml.safe_dump(system.document)),
    ):
        again = system_from_document(copy, "report.json")
        assert (again.mapping.space, again.mapping.style) == (("j", "k"), "weight-stationary")
        assert [e.value for e in again.equations] == [e.value for e in system.equations]


def test_resizing_keeps_positions_and_derives_sizes():
    system = load_system("fir")
    changed = resized(system, {"L": 20, "T": 3})
    assert changed.shape("Y") == (18,)
    assert changed.equations == system.equations
    assert changed.mapping == system.mapping
    assert resized(system, {"N": 9, "T": 3}).shape("X") == (11,)
    assert "cannot be 5" in str(refusal(resized, system, {"L": 20, "T": 3, "N": 5}))
    assert "comes to 0" in str(refusal(resized, system, {"L": 2, "T": 3}))


def test_resizing_folds_a_fixed_size_again():
    changed = resized(load_system("flashattn_window"), {"D": 3}, params={"W": 7})
    assert changed.variables["o"].cols == 3
    assert changed.symbol_values()["W"] == 7
    assert "cannot be 2.5" in str(refusal(resized, changed, {}, {"W": 2.5}))

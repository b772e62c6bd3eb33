"""Each mistake is refused with a remedy, at the line of Python that made it."""

import math

import numpy as np
import pytest

import cosmotron
from tests.lang.specs import refusal

START = """\
k = cosmotron.Kernel("example", M=4, N=6)
X, Y = k.input("X", "M", "N"), k.output("Y", "M", "N")
i, j = k.indices(i="M", j="N")
a, b = k.variables("a", "b")
k.mapping(space=[i], array=[2], tile={"M": 2})
"""


def written(code):
    names = {"cosmotron": cosmotron, "np": np, "math": math}
    exec(compile(START + code, "mine.py", "exec"), names)
    return names["k"]


def marked_line(code):
    """The line that ends with `#`, or else the only one."""
    marked = [n for n, line in enumerate(code.splitlines()) if line.endswith("#")] or [0]
    return START.count("\n") + 1 + marked[0]


AT_ONCE = [
    ("if i == 0: pass", "cannot tell whether `i == 0` holds"),
    ("k.domain(i > 0 and j > 0)", "cannot tell whether `i > 0`"),
    ("k.domain(not i > 0)", "cannot tell"),
    ("k.domain(0 <= j < i)", "cannot tell"),
    ("k.domain(i in (0, 1))", "cannot tell"),
    ("k.domain(i == 0 | j == 0)", "expected a condition, found `j`"),
    ("k.domain(i == 0 | (j == 0))", "expected a condition, found `0`"),
    ("X[i, j] < X[i, 0] & (j == 0)", "expected a condition, found `X[i,0]`"),
    ("k.domain(~i == 0)", "expected a condition"),
    ("k.when(i)", "expected a condition"),
    ("k.when('i == 0')", "expected an expression or a number"),
    ("max(X[i, j], 0)", "cannot tell"),
    ("sum(j, X[i, j])", "cannot loop over `j`"),
    ("list(X)", "cannot loop"),
    ("range(k.size('N'))", "`N` has no value"),
    ("math.sqrt(k.size('N'))", "`N` has no value"),
    ("k.variables('c')[i]", "`i` has no value"),
    ("np.where(i < j, 1, 0)", "numpy cannot compute"),
    ("np.ones(3) * X[i, j]", "found a numpy array"),
    ("X[i, j] * math.nan", "NaN"),
    ("X[i, j] * 10**5000", "too large"),
    ("X[i, j] * 1j", "found 1j"),
    ("Y[i, j] = None", "found None"),
    ("Y[i, j] = k.indices(r='N')", "found (r,)"),
    ("Y[i, j] = X", "X needs subscripts"),
    ("X @ X", "X needs subscripts"),
    ("X.T", "X needs subscripts"),
    ("k.when(a == 0)", "a needs subscripts"),
    ("X[i][j]", "takes no subscripts"),
    ("a(i, j)", "square brackets"),
    ("Y[i, j] = k.exp", "exp is a function"),
    ("X[i, -1]", "does not count from the end"),
    ("X[i, 0:j]", "the only slice"),
    ("X[..., j]", "no subscripts"),
    ("a[i, :]", "takes no `:`"),
    ("X[cosmotron.Kernel('other', N=1).size('N'), j]", "`N` belongs to another kernel: other"),
    ("cosmotron.Kernel('example').exp(X[i, j])", "another kernel"),
    ("cosmotron.Kernel('other').mapping(space=[i])", "another kernel"),
    ("cosmotron.Kernel('my kernel')", "expected a name"),
    ("k.variables('a b')", "expected a name"),
    ("k.variables(['c', 'd'])", "expected a name"),
    ("k.input('if', 'N')", "a word of the language"),
    ("k.input('X', 'N')", "already declared, at mine.py:2:8"),
    ("k.variables('a')", "already declared"),
    ("k.size('n')", "unknown size 'n'"),
    ("k.mapping(space={i, j})", "the type set"),
    ("loop = []; loop.append(loop); k.mapping(space=loop)", "nested more than"),
    ("k.view('V', 'M', 'N', at=lambda m: X[m, 0])", "takes the view's 2 axes"),
    ("x = X[i, j]\nfor _ in range(60): x = x * x  #", "longer than 256 KiB"),
    ("sum(X[i, n] for n in range(10**9))", "more than 64 operators deep"),
    ("for n in range(10**9): a[i, n] = 0", "more than 256 equations"),
]

LATER = [
    ("Y[i, j] = X[i]", "rank 2"),
    ("X[i, j] = 0", "X is an input"),
    ("Y[i, j] += X[i, j]", "cannot be read"),
    ("product = i * j  #\nY[i, j] = X[product, j]", "not affine"),
    ("Y[i, j] = (\n X[i, j]\n + k.exp(1, 2)  #\n)", "exp takes 1 argument"),
    ("def square(x):\n return x @ x  #\nY[i, j] = square(X[i, j])", "@"),
    ("Y[i, j] = X[i, j] * k.last", "`last` needs an index"),
    ("Y[i, j] = X[i, j] * k.tile('Q')", "unknown index or size 'Q'"),
    ("a[i, j] = 0\nY[i, j] = b[i, j]  #", "no equation defines the variable b"),
    ("k.when(i == 0)\nY[i, j] = 0", "governs no equation"),
    ("(m,) = k.variables('min')\nm[i, j] = 0\nY[i, j] = k.min(j, 2)  #", "would read the variable"),
    ("Y[i, j] = 0\nk.input('Z', 'Q')  #", "unknown size 'Q'"),
    ("Y[i, j] = 0\nk.output('Z', 'N')  #", "no equation writes the output Z"),
    ("Y[i, j] = 0\nk.size('L', k.size('M') - 9)  #", "size L comes to -5"),
    ("Y[i, j] = 0\nk.mapping(fromat='bf16')  #", "unknown key 'fromat'"),
    ("Y[i, j] = 0\nk.mapping(order=[j, 'r'])  #", "unknown index 'r'"),
    ("Y[i, j] = 0\nk.domain(i * j < 3)  #\nk.domain(i > 0)", "not affine"),
    ("V = k.view('V', 'M', 'N', at=lambda m, n: X[m, 2 * n])\nY[i, j] = V[i, j]", "steps of 1"),
    ("a[0, j] = 0\na[i, j] = a[i, j - 1] + X[i, j]  #\nY[i, j] = a[i, j]", "outside"),
    (
        "a[i, 0] = X[i, 0]\na[i, j] = a[i, j - 1] + a[i, j]  #\nY[i, j] = a[i, j]",
        "itself",
    ),
    (
        "with k.when((i == 0) | k.last(j) | (j == 0)):\n a[i, j] = X[i, j]\n"
        "a[i, j] = a[i - 1, j + 1] + a[i - 1, j - 1]  #\nY[i, j] = a[i, j]\n"
        "k.mapping(order=[j, i])",
        "neither up nor down",
    ),
]


@pytest.mark.parametrize(("code", "cause"), AT_ONCE)
def test_refused_at_once(code, cause):
    error = refusal(written, code)
    assert cause in error.cause
    assert (error.position.file, error.position.line) == ("mine.py", marked_line(code))


@pytest.mark.parametrize(("code", "cause"), LATER)
def test_refused_by_the_compiler(code, cause):
    error = refusal(cosmotron.check, written(code))
    assert cause in error.cause
    assert (error.position.file, error.position.line) == ("mine.py", marked_line(code))


def test_the_column_is_that_of_the_part_at_fault():
    error = refusal(cosmotron.load, written("Y[i, j] = X[i, j] + X[i]"))
    assert str(error.position) == "mine.py:6:21"


def test_a_run_at_other_sizes_keeps_the_lines():
    kernel = written("Y[i, j] = X[i, 5]")
    assert refusal(cosmotron.run, kernel, {"X": np.ones((2, 3))}).position.line == 6


def test_a_warning_has_its_line():
    warnings = cosmotron.check(written("Y[i, j] = X[i, j]\nb[i, j] = 0")).warnings
    assert warnings == ("mine.py:7:1: no equation reads the variable b",)


def test_a_misspelt_or_assigned_attribute():
    with pytest.raises(AttributeError, match="Did you mean 'rowsum'"):
        written("k.row_sum(X[i, j])")
    with pytest.raises(AttributeError, match="read-only"):
        written("k.domain = j <= i")

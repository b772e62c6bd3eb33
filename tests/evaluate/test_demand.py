import pytest

from cosmotron.errors import CosmotronError
from cosmotron.evaluate.demand import check_demand, useful_macs, useful_macs_if_quick

OUTPUT = "Y[i,j] = s(i,j)"
LATE_START = ["s(i,j) = s(i,j-1) + A[i,j]  if j != 2", "s(i,j) = A[i,j]", OUTPUT]
FAULTS = {
    "no base case": (
        LATE_START,
        {},
        "at i=0, j=0 needs s(0,-1), which is outside the domain: j runs from 0 to 4",
    ),
    "outside the condition": (
        ["Y[i,j] = s(i,j+1)  if j < 3", "s(i,j) = A[i,j] + 1"],
        {"domain": "j <= i"},
        "at i=0, j=0 needs s(0,1), which is outside the domain (j <= i)",
    ),
    "undefined": (
        [OUTPUT, "s(i,j) = A[i,j] + 1  if j != 3"],
        {},
        "at i=0, j=3 needs s(0,3), which no equation defines",
    ),
    "undefined copy": (
        ["s(i,j) = s(i,j-2)", "s(i,0) = A[i,0]", OUTPUT],
        {},
        "needs s(0,-2), which is outside the domain",
    ),
    "itself": (
        ["s(i,j) = s(i,j) + A[i,j]  if j < 2", "s(i,j) = A[i,j]", OUTPUT],
        {},
        "makes s(0,0) depend on itself: s(0,0) needs s(0,0)",
    ),
    "cycle": (
        [
            "s(i,j) = t(i,j)  if j < 2",
            "s(i,j) = A[i,j]",
            "t(i,j) = u(i,j) * 2",
            "u(i,j) = s(i,j) * 2",
            OUTPUT,
        ],
        {},
        "s(0,0) needs t(0,0) needs u(0,0) needs s(0,0)",
    ),
    "read past the end": (
        ["Y[i,j] = A[i+1,j]"],
        {},
        "at i=4, j=0 reads outside A: the tile starts at element [5, 0], and the shape is [5, 5]",
    ),
    "read before the start": (["Y[i,j] = A[i,j-i]"], {}, "at i=4, j=0 reads outside A"),
    "written twice": (
        ["Y[i,0] = A[i,j]"],
        {},
        "writes one tile of Y twice: at i=0, j=0 and at i=0, j=1",
    ),
    "written outside": (["Y[i,j+1] = A[i,j]"], {}, "writes outside Y at i=0, j=4"),
}


@pytest.mark.parametrize(("equations", "keys", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_names_its_equation_and_a_point(spec, equations, keys, cause):
    with pytest.raises(CosmotronError) as raised:
        check_demand(spec(*equations, **keys))
    assert cause in raised.value.cause
    assert raised.value.cause.startswith(f"'{equations[0].split('  if')[0]}")
    assert raised.value.position.line == 2
    assert raised.value.remedy


def test_only_needed_values_must_make_sense(spec):
    equations = ["s(i,j) = A[i,j+1] + t(i,j-1)", "t(i,j) = t(i,j) + 1  if j > 2", "t(i,j) = A[i,j]"]
    check_demand(spec(*equations, "Y[i,j] = s(i,j)  if 1 <= j <= 3"))
    with pytest.raises(CosmotronError):
        check_demand(spec(*equations, "Y[i,j] = s(i,j)  if 1 <= j"))


def test_huge_sizes_are_checked_on_a_smaller_copy(design, spec):
    check_demand(design("cholesky", N=1 << 24))
    with pytest.raises(CosmotronError, match=r"needs s\(0,-1\).*checked with N=1024"):
        check_demand(spec(*LATE_START, sizes={"N": 1 << 24}))


@pytest.mark.parametrize(
    ("name", "sizes", "macs"),
    [
        ("gemm", {"M": 21, "N": 9, "K": 70}, 21 * 9 * 70),
        ("gemm", {"M": 4097, "N": 4099, "K": 4101}, 4097 * 4099 * 4101),
        ("summa", {"M": 256, "N": 256, "K": 256}, 256**3),
        ("flashattn", {"H": 3, "Sq": 19, "Skv": 70, "D": 64}, 2 * 3 * 19 * 70 * 64),
        ("trsm", {"N": 22, "R": 7}, 22 * 22 * 7 // 2),
    ],
)
def test_useful_macs(design, name, sizes, macs):
    assert useful_macs(design(name, **sizes)) == macs


def test_useful_macs_leave_out_tiles_outside_the_domain(design):
    system = design("flashattn_causal", tile={"S": 8}, H=1, S=20, D=64)
    assert useful_macs(system) == 2 * 64 * (8 * 8 + 8 * 16 + 4 * 20)


def test_a_quick_count_gives_up_on_a_huge_problem(design):
    assert useful_macs_if_quick(design("gemm", M=3, N=5, K=7)) == 105
    assert useful_macs_if_quick(design("gemm", K=1 << 24)) is None

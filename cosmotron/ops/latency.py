"""Cycles from operands to result for each pipeline of `rtl.arith`."""

from cosmotron.formats.format import FP32, Format

FROM_INTEGER_LATENCY = 4

_ELEMENTWISE = {
    "add": 6,
    "sub": 6,
    "mul": 6,
    "div": 18,
    "sqrt": 16,
    "exp2": 7,
    "ldexp": 5,
    "ceil": 2,
    "convert": 3,
} | dict.fromkeys(("neg", "abs", "max", "min", "lt", "le", "eq", "ne", "where"), 1)


def elementwise_latency(name: str) -> int:
    return _ELEMENTWISE[name]


def dot_latency(format: Format, terms: int) -> int:
    # Only products of operands with FP32's range can be subnormal in FP32.
    rounding = 4 if format.exponent_bits == FP32.exponent_bits else 3
    if terms == 1:
        return 2 + rounding
    return 1 + _fused_sum_stages(terms) + rounding


def reduce_latency(name: str, lanes: int, row_beats: int) -> int:
    """From a row's last beat to its result, at most. `name` is max or sum."""
    if name == "max":
        return _tree_levels(lanes) + 3
    second_pass = row_beats + 3 if row_beats > 1 else 0
    return 1 + _fused_sum_stages(lanes) + second_pass + 4


def _tree_levels(leaves: int) -> int:
    return (leaves - 1).bit_length()


def _fused_sum_stages(terms: int) -> int:
    """The largest exponent (two levels a stage), alignment, the adder tree, the magnitude."""
    levels = _tree_levels(terms)
    return (levels + 1) // 2 + 2 + levels + 1

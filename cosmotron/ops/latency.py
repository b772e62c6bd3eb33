"""Cycles from operands to result for each pipeline of `rtl.arith`."""

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import FP32, MX_BLOCK, Format
from cosmotron.ops.elementwise import ELEMENTWISE

MX_ENCODE_LATENCY = 5
PAIR_CORRECTION_LATENCY = 1

CHAIN_TERMS = 8
"""The terms of an exact sum that are added one after another, before a tree takes over."""


def elementwise_latency(name: str, format: Format = FP32) -> int:
    """`format` is the result's."""
    return ELEMENTWISE[name].cost(format).latency


def convert_latency(source: Format, target: Format) -> int:
    if source.is_integer:
        return 1 if target.is_integer else 4
    return 3


def dot_latency(factors: Factors, terms: int) -> int:
    if factors.is_integer:
        return 1 + _tree_levels(terms)
    ends = factors.widens + (4 if has_tiny_products(factors) else 3)
    if terms == 1:
        return 2 + ends
    if sums_exactly(factors.common):
        chains = -(-terms // CHAIN_TERMS)
        return 3 + min(terms, CHAIN_TERMS) + _tree_levels(chains) + ends
    return 1 + _fused_sum_stages(terms) + ends


def has_tiny_products(factors: Factors) -> bool:
    """Only products of operands with FP32's range can be subnormal in FP32."""
    return factors.common.exponent_bits == FP32.exponent_bits or factors.is_scaled


def sums_exactly(format: Format) -> bool:
    """Whether all products fit one fixed point, so that none is aligned to the largest."""
    exponents = format.top_exponent - (1 - format.bias)
    return 2 * (exponents + format.fraction_bits) <= format.dot_fraction_bits


def mx_scale_latency(lanes: int) -> int:
    """Cycles from an MX block's last beat to its scale, the largest of its elements' scales."""
    return 2 + (_tree_levels(min(lanes, MX_BLOCK)) + 1) // 2


def reduce_latency(name: str, lanes: int, row_beats: int) -> int:
    """From a row's last beat to its result, at most. `name` is max or sum."""
    if name == "max":
        return _tree_levels(lanes) + 3
    second_pass = row_beats + 4 if row_beats > 1 else 0
    return 1 + _fused_sum_stages(lanes) + second_pass + 4


def _tree_levels(leaves: int) -> int:
    return (leaves - 1).bit_length()


def _fused_sum_stages(terms: int) -> int:
    """The largest exponent (two levels a stage), alignment, the adder tree, the magnitude."""
    levels = _tree_levels(terms)
    return (levels + 1) // 2 + 2 + levels + 1

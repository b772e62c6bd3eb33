"""The C++ arithmetic against the numpy model."""

import itertools
import os
import shutil
import subprocess

import numpy as np
import pytest

from cosmotron.formats import arithmetic
from cosmotron.formats.format import FP32
from cosmotron.formats.packing import from_bits
from cosmotron.hls.headers import library_headers
from cosmotron.hls.operators import converted, products_class
from cosmotron.ops.elementwise import ELEMENTWISE
from tests import number_samples as samples

COUNT = 60_000
DOTS = list(itertools.product(samples.HARDWARE_FORMATS, (1, 2, 32)))
ROW_LENGTHS = (1, 5, 64)

PROGRAM = """
#include <cstdio>
#include <string>
#include "cosmotron_arith.h"
#include "cosmotron_functions.h"
#include "cosmotron_integer.h"
#include "cosmotron_mx.h"
using namespace cosmotron;

#define CALL(OPERANDS, ...) \\
  if (call == #__VA_ARGS__) { \\
    for (uint32_t x[OPERANDS]; std::fread(x, sizeof x, 1, stdin);) { \\
      const uint32_t result = __VA_ARGS__; \\
      std::fwrite(&result, sizeof result, 1, stdout); \\
    } \\
  }

int main(int, char** arguments) {
  const std::string call = arguments[1];
  CALLS
}
"""


def elementwise_call(name, prefix="f"):
    arity = len(ELEMENTWISE[name].arguments)
    return arity, f"{prefix}_{name}({', '.join(f'x[{i}]' for i in range(arity))})"


def widths(format):
    return f"{format.exponent_bits}, {format.fraction_bits}"


def convert_call(source, target):
    return 1, converted("x[0]", source, target)


def mixed_dot_call(factors):
    return 6, f"{products_class(factors)}::sum<3>({{x[0], x[1], x[2]}}, {{x[3], x[4], x[5]}})"


def dot_call(format, terms):
    return 2 * terms, f"dot<{widths(format)}, {terms}>(x, x + {terms})"


def sum_call(length):
    return length, f"fused_sum<{length}>(x)"


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    compiler = shutil.which(os.environ.get("CXX", "g++"))
    if compiler is None:
        pytest.skip("needs a C++ compiler")
    calls = [
        *map(elementwise_call, samples.FLOAT_OPERATORS),
        *(elementwise_call(name, "i") for name in samples.INTEGER_OPERATORS),
        *itertools.starmap(convert_call, samples.CONVERSIONS),
        *itertools.starmap(dot_call, DOTS),
        *map(sum_call, ROW_LENGTHS),
        *map(mixed_dot_call, samples.MIXED_FACTORS),
    ]
    source = PROGRAM.replace("CALLS", "\n".join(f"CALL({n}, {text})" for n, text in calls))
    include = tmp_path_factory.mktemp("arith")
    for path, text in library_headers().items():
        (include / path.split("/")[-1]).write_text(text)
    program = include / "arith"
    flags = ["-std=c++14", "-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas", f"-I{include}"]
    trap = ["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]
    command = [compiler, *flags, *trap, "-xc++", "-", "-o", program]
    subprocess.run(command, input=source.encode(), check=True)

    def check(call, rows, expected):
        words = rows.astype(np.uint32).tobytes()
        run = subprocess.run([program, call[1]], input=words, capture_output=True, check=True)
        samples.assert_same_bits(np.frombuffer(run.stdout, np.uint32), expected, rows)

    return check


@pytest.mark.parametrize("name", samples.FLOAT_OPERATORS)
def test_elementwise(check, name):
    rows = samples.operands(name, COUNT)
    check(elementwise_call(name), rows, samples.elementwise_bits(name, rows))


@pytest.mark.parametrize("name", samples.INTEGER_OPERATORS)
def test_integer_elementwise(check, name):
    check(elementwise_call(name, "i"), *samples.integer_case(name, 2000))


@pytest.mark.parametrize(("source", "target"), samples.CONVERSIONS, ids=str)
def test_convert(check, source, target):
    bits = samples.conversion_operands(COUNT, source, target)
    check(convert_call(source, target), bits, samples.converted_bits(bits, source, target))


@pytest.mark.parametrize("factors", samples.MIXED_FACTORS, ids=str)
def test_dot_of_two_formats(check, factors):
    a, b, expected = samples.mixed_dot_case(COUNT // 10, 3, factors)
    check(mixed_dot_call(factors), np.c_[a, b], expected)


@pytest.mark.parametrize(("format", "terms"), DOTS, ids=str)
def test_dot(check, format, terms):
    a, b = samples.dot_operands(2 * COUNT // terms, terms, format)
    expected = arithmetic.dot(from_bits(a, format), from_bits(b, format), format)
    check(dot_call(format, terms), np.c_[a, b], expected.view(np.uint32))


@pytest.mark.parametrize("length", ROW_LENGTHS)
def test_fused_sum(check, length):
    bits = samples.cancelling_rows(2 * COUNT // length, length, FP32, 1)
    check(sum_call(length), bits, arithmetic.fused_sum(from_bits(bits, FP32)).view(np.uint32))

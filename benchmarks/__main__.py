"""Measures every figure, or those of the named topics. Exits with 1 if one is missed."""

import argparse
import importlib
import sys

from benchmarks import common

TOPICS = (
    *("accelerator", "any_kernel", "attention", "board", "clock", "cluster", "explore"),
    *("footprint", "fpga", "functions", "gemm", "hls", "int8", "memory", "models", "mxfp8"),
    *("onnx_cases", "operators", "polybench", "quantized", "ragged", "readability", "rounds"),
    *("scale", "silicon", "solvers", "speed", "units", "windows"),
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("topics", nargs="*", help=", ".join(TOPICS))
topics = parser.parse_args().topics or TOPICS
if unknown := set(topics) - set(TOPICS):
    parser.error(f"unknown topic '{min(unknown)}': choose from {', '.join(TOPICS)}")
modules = (importlib.import_module(f"benchmarks.{topic}") for topic in topics)
sys.exit(0 if common.report(figure for module in modules for figure in module.figures()) else 1)

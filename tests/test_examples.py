"""The programs in examples/ run as their docstrings say."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize("target", ["model", pytest.param("rtl", marks=pytest.mark.long)])
def test_the_transformer_block_matches_numpy(target):
    command = [sys.executable, EXAMPLES / "transformer_block.py", "--on", target]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert ran.stdout.count("cycles") == (7 if target == "rtl" else 0)

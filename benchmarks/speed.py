"""How long a user waits: for `gen`, and for the README's first command."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from benchmarks import common
from benchmarks.common import Figure
from cosmotron.lang.load import bundled_designs


def figures() -> Iterator[Figure]:
    yield _generation()
    yield _first_command()


def _seconds(command: Sequence[str], folder: str | Path, settings: Mapping[str, str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=settings, check=True, capture_output=True)
    return time.perf_counter() - start


def _generation() -> Figure:
    """Every bundled design in its default style, and the main job, each with an empty cache."""
    jobs = [[name] for name in bundled_designs()] + [["flashattn", "--style", "weight-stationary"]]
    times = {}
    for job in jobs:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "cosmotron", "gen", *job]
            settings = {**os.environ, "COSMOTRON_CACHE": f"{folder}/cache"}
            times[" ".join(job)] = _seconds(command, folder, settings)
    slowest = max(times, key=times.__getitem__)
    work = f"`gen` of the slowest bundled design (`{slowest}`)"
    return common.at_most(work, times[slowest], 15, ".1f", " s")


def _first_command() -> Figure:
    """In a fresh clone, with an empty home folder: no packages, tools or builds are cached."""
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder) / "clone"
        subprocess.run(["git", "clone", "-q", str(common.CHECKOUT), str(clone)], check=True)
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "COSMOTRON_"))}
        python = str(Path(sys.base_prefix) / "bin" / "python3")
        seconds = _seconds(
            [python, "bootstrap.py"], clone, kept | {"HOME": folder, "PATH": os.defpath}
        )
    return common.at_most("The README's first command", seconds, 300, ".0f", " s")


if __name__ == "__main__":
    common.report(figures())

"""How long a user waits: for `check` and `gen`, and for the README's first command."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import cosmotron
from benchmarks import common
from benchmarks.common import Figure
from cosmotron.lang.load import bundled_designs
from tests.scaling_specs import between, chain, intervals, saved, spec


def figures() -> Iterator[Figure]:
    yield from _checks()
    yield _generation()
    yield _first_command()


def _seconds(command: Sequence[str], folder: str | Path, settings: Mapping[str, str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=settings, check=True, capture_output=True)
    return time.perf_counter() - start


def _checks() -> Iterator[Figure]:
    """Specs near the limits of the language, in processor time, without Python's start."""

    def cases(conditions: Iterable[str]) -> list[str]:
        guarded = (f"v(i) = X[i] + {n} if {holds}" for n, holds in enumerate(conditions))
        return [*guarded, "v(i) = X[i]", "Y[i] = v(i)"]

    formulas = {f"S{n + 1}": f"S{n} + 1" for n in range(2000)}
    specs = {
        "a chain of 250 variables, last first": spec(chain(250)[::-1]),
        "100 stages that each read the one before three times": spec(
            chain(100, "where(# >= X[i], # - X[i], #)")
        ),
        "250 cases `if i == c`": spec(cases(f"i == {n}" for n in range(250))),
        "250 cases `if a <= i <= b`, with 500 parameters": spec(
            cases(map(between, range(250))), params=intervals(250)
        ),
        "a chain of 2,000 size formulas": spec(
            ["Y[i] = X[i]"], sizes={"S0": 1, **formulas, "N": "S2000"}
        ),
    }
    cosmotron.check("gemm")
    with tempfile.TemporaryDirectory() as folder:
        for work, document in specs.items():
            path, start = saved(document, Path(folder)), time.process_time()
            cosmotron.check(path)
            yield common.at_most(f"`check` of {work}", time.process_time() - start, 10, ".1f", " s")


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

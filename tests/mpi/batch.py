"""Runs many programs in one MPI job, since starting the ranks costs more than a small case."""

import json
import math
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cosmotron.evaluate import reference
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.mpi.emit import emit_mpi, program_file
from cosmotron.project.design import write_files
from cosmotron.running.mpi import find_mpiexec, rank_environment


def mpiexec(ranks, *arguments, cwd=None, timeout=120):
    command = [find_mpiexec(), "-n", str(ranks), sys.executable, *map(str, arguments)]
    environment = rank_environment(max(ranks, 3)) | {"MPIEXEC_TIMEOUT": str(timeout)}
    options = {"capture_output": True, "text": True, "timeout": timeout + 10}
    return subprocess.run(command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, **options)


@dataclass
class Outcome:
    system: object
    inputs: dict
    outputs: dict
    bytes_sent: int
    transfers: list
    """For each rank, what it started: the MPI function, the peer or root, and the bytes."""

    def assert_right(self):
        tolerance = 1e-9 if self.system.mapping.format.name == "fp64" else 1e-4
        for name, expected in reference(self.system, self.inputs).items():
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            np.testing.assert_allclose(self.outputs[name], expected, 0, tolerance * scale)


def run_all(folder, systems, inputs=None, timeout=120):
    """Gives a function from a case's name to its outcome."""
    given = {}
    for name, system in systems.items():
        files = {path: text.encode() for path, text in emit_mpi(system).items()}
        files[f"{name}/program.py"] = files.pop(program_file(system))
        sizes = {size.name: size.value for size in system.sizes.values()}
        write_files(files | {f"{name}/sizes.json": json.dumps(sizes).encode()}, folder)
        given[name] = (inputs or {}).get(name) or random_inputs(system, np.random.default_rng(0))
        np.savez(folder / name / "inputs.npz", **given[name])
    cases = [(name, system.mapping.array) for name, system in systems.items()]
    (folder / "cases.json").write_text(json.dumps(cases))
    most = max(math.prod(array) for _, array in cases)
    job = mpiexec(most, Path(__file__).with_name("ranks.py"), folder, timeout=timeout)
    assert job.returncode == 0, f"{job.stdout[-300:]}\n{job.stderr}"

    def outcome(name):
        ranks = range(math.prod(systems[name].mapping.array))
        parts = [dict(np.load(folder / name / f"outputs{rank}.npz")) for rank in ranks]
        logs = [json.loads((folder / name / f"log{rank}.json").read_text()) for rank in ranks]
        outputs = {tensor: sum(part[tensor] for part in parts) for tensor in parts[0]}
        sent, transfers = zip(*logs, strict=True)
        return Outcome(systems[name], given[name], outputs, sum(sent), list(transfers))

    return outcome

"""Runs on every rank: the cases that a test left in a folder, each on as many ranks as it has."""

import json
import math
import runpy
import sys
from pathlib import Path

import numpy as np
from mpi4py import MPI


class Recording:
    """Stands for a communicator, and notes the transfers that are started on it."""

    def __init__(self, comm, log):
        self._comm, self._log = comm, log

    def __getattr__(self, name):
        def recorded(buffer, peer, *tag):
            self._log.append([name, peer, buffer.nbytes])
            return getattr(self._comm, name)(buffer, peer, *tag)

        return recorded if name in ("Isend", "Irecv", "Ibcast") else getattr(self._comm, name)


def run_case(case, comm):
    from tile_runtime.job import Job

    program = runpy.run_path(str(case / "program.py"))["PROGRAM"]
    tensors = dict(np.load(case / "inputs.npz"))
    with Job(program, json.loads((case / "sizes.json").read_text()), comm=comm) as job:
        inputs = {
            name: {
                index: np.array(whole[place].reshape((1, *whole[place].shape)[-2:]), program.dtype)
                for index, place in job.tiles(name).items()
            }
            for name, whole in tensors.items()
        }
        for tiles in inputs.values():
            for tile in tiles.values():
                tile.flags.writeable = False
        log = []
        job.comm = Recording(job.comm, log)
        job._lines = [Recording(line, log) for line in job._lines]
        outputs = job.run(inputs)
        own = {name: np.zeros(job.shape(name), program.dtype) for name in outputs}
        for name, tiles in outputs.items():
            for index, place in job.tiles(name).items():
                own[name][place] = tiles[index].reshape(own[name][place].shape)
        for name, tiles in inputs.items():
            for index, place in job.tiles(name).items():
                given = tensors[name][place].astype(program.dtype)
                np.testing.assert_array_equal(tiles[index].ravel(), given.ravel())
    np.savez(case / f"outputs{comm.rank}.npz", **own)
    (case / f"log{comm.rank}.json").write_text(json.dumps([job.bytes_sent, log]))


def main(folder):
    sys.path.insert(0, str(folder))
    world = MPI.COMM_WORLD
    comms = {n: world.Split(int(world.rank < n)) for n in range(1, world.size + 1)}
    for name, array in json.loads((folder / "cases.json").read_text()):
        if world.rank == 0:
            print(name, flush=True)
        if world.rank < math.prod(array):
            run_case(folder / name, comms[math.prod(array)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Compiles emitted HLS code and runs it on a memory image with guard bytes."""

import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import yaml

from cosmotron import evaluate
from cosmotron.evaluate.random_tables import random_problem
from cosmotron.evaluate.rounds import rounds_of, run_rounds
from cosmotron.hls.emit import emit_hls
from cosmotron.lang.load import resized, system_from_document
from cosmotron.plan.registers import arrays_of, register_map
from cosmotron.running.hardware import compiled_bench
from cosmotron.running.image import guarded_image

COMPILER = shutil.which(os.environ.get("CXX", "g++"))
needs_compiler = pytest.mark.skipif(COMPILER is None, reason="needs g++, or CXX")

# Vitis compiles C++14. A process need not use every coordinate, size or beat number.
STRICT = ("-std=c++14", "-Wall", "-Werror", "-Wno-unknown-pragmas", "-Wno-unused")


def system_of(text):
    return system_from_document(yaml.safe_load(text), "spec.yaml")


class Bench:
    def __init__(self, network, folder, options=(*STRICT, "-Icsim"), edit=lambda files: None):
        self.network, self.folder = network, folder
        files = emit_hls(network)
        sources = {f"hls/{name}": text.encode() for name, text in files.items()}
        shared = compiled_bench(sources) if "-Icsim" in options else None
        edit(files)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        units = [name for name in files if name.endswith(".cpp") and "/" not in name]
        if shared and "bench.cpp" in units:
            units[units.index("bench.cpp")] = shared
        command = [COMPILER, *options, "-Iinclude", *units, "-o", "bench"]
        built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert built.returncode == 0, built.stderr[:4000]

    def run(self, image, sizes=None, memory=None):
        writes = image.register_writes(register_map(self.network), sizes)
        lines = [f"register {offset} {word}\n" for offset, word in writes]
        lines += [f"memory {key} {value}\n" for key, value in (memory or {}).items()]
        (self.folder / "job.txt").write_text("".join(lines))
        image.memory.tofile(self.folder / "memory.bin")
        command = ["./bench", "job.txt", "memory.bin"]
        ran = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=300)
        return ran, np.fromfile(self.folder / "memory.bin", np.uint8)

    def job(self, sizes=None, params=None, layout="scattered"):
        """Random inputs amid random bytes, with the outputs zeroed as the model has them."""
        rng = np.random.default_rng(0)
        system = resized(self.network.system, sizes or {}, params=params or {})
        inputs = random_problem(system, rng)
        image = guarded_image(system, inputs, rng, layout)
        for array in (array for tensor in system.memory_outputs for array in arrays_of(tensor)):
            image.placements[array].view(image.memory)[...] = 0
        return inputs, image

    def assert_equals_model(self, sizes=None, params=None):
        inputs, image = self.job(sizes, params)
        ran, memory = self.run(image)
        assert ran.returncode == 0, ran.stderr
        assert "status 0" in ran.stdout.splitlines()
        expected = image.memory.copy()
        rounds = rounds_of(image.system, inputs)
        for name, values in run_rounds(image.system, rounds, inputs, evaluate.model).items():
            place = image.placements[name]
            replace(image, memory=expected).store(image.system.memory[name], values)
            np.testing.assert_array_equal(place.view(memory), place.view(expected), name)
        np.testing.assert_array_equal(memory, expected, "bytes outside the outputs changed")

"""The emitted Python and C leave in memory what the accelerator needs, wherever that memory is."""

import runpy
import subprocess

import numpy as np
import pytest

import cosmotron
from cosmotron.cli import main
from cosmotron.models.folder import commands_in
from cosmotron.plan.command_list import LIST_REGISTERS
from cosmotron.project.directory import read_design
from cosmotron.running.lists import run_commands
from cosmotron.tools.programs import find_compiler
from tests.models import networks
from tests.models.importer.graphs import normal

ORIGIN = 3 << 12

PROGRAM = """
#include <stdio.h>
#include "net_driver.c"
#include "net_model.c"
#include "list.h"
#define net_LIST other
#include "job/list.h"
static uint8_t bytes[1 << 16], files[3][1 << 12];
static uint8_t *content(int slot, const char *path) {
  FILE *file = fopen(path, "rb");
  return fread(files[slot], 1, sizeof files[slot], file) + !fclose(file) ? files[slot] : NULL;
}
static uint32_t words[64] = {net_ap_idle};
static int accelerate(void *context) {
  fwrite(words, 1, sizeof words, stdout), fwrite(bytes, 1, sizeof bytes, stdout), fflush(stdout);
  words[0] = net_ap_idle;
  return !context || fread(bytes, 1, sizeof bytes, stdin) != sizeof bytes;
}
int main(int count, char **paths) {
  const net_memory memory = {bytes + ORIGIN, ORIGIN};
  net_bus bus = net_mapped_bus(words);
  bus.wait = accelerate;
  net_load_weights(memory, &net_model, content(0, paths[count - 1]));
  const uint8_t *commands = content(1, "job/commands.bin");
  net_load_commands(memory, &other, commands, content(2, "job/constants.bin"));
  net_write_tensor(memory, &other.inputs[0], content(0, "job/input0.bin"));
  if (net_model_run(&bus, memory, &other) != net_ok || other.outputs[1].name) return 1;
  net_read_tensor(memory, &other.outputs[0], files[0]);
  return !fwrite(files[0], other.outputs[0].bytes, 1, stdout);
}
"""


def accelerate(folder, words, memory):
    """Does what the hardware would, given its registers."""
    design = read_design(folder)
    address, count = (words[register.offset // 4] for register in LIST_REGISTERS.registers[:2])
    records = memory[address:][: count * design.list_format.record_bytes].tobytes()
    commands = list(commands_in(records, design.list_format))
    run_commands(design.kernel_set, design, memory, commands, "model")


class Board:
    """Registers and memory, as PYNQ gives them."""

    def __init__(self, folder):
        self.folder, self.words = folder, [4] + [0] * 63
        self.memory, self.end = np.full(1 << 18, 0xFF, np.uint8), ORIGIN

    def allocate(self, shape, dtype):
        class Buffer(np.ndarray):
            flush = invalidate = lambda self: None

        buffer = Buffer(shape, dtype, self.memory.data, self.end)
        buffer.device_address, self.end = self.end, self.end + -(-buffer.nbytes // 4096) * 4096
        return buffer

    def read(self, offset):
        return self.words[offset // 4]

    def write(self, offset, word):
        if offset:
            self.words[offset // 4] = word
        else:
            accelerate(self.folder, self.words, self.memory)


def test_the_python_code_decodes_with_a_new_list_and_the_cache_in_place(decoder, tmp_path):
    shapes = ["--shape", "x=1x1x4", "--shape", "mask=1x1x4", "--shape", "pa*=1x3x4"]
    assert not main(["pack", str(decoder), *shapes, "-o", str(tmp_path)])
    assert not (tmp_path / "weights.bin").exists()
    board, session = Board(decoder), cosmotron.Session(decoder)
    model = runpy.run_path(str(decoder / "host" / "run_model.py"))["Model"](board, board.allocate)
    for inputs in (networks.prompt(), networks.step(1, 3)):
        np.testing.assert_equal(model.run(inputs), session.run(inputs).outputs)
        model.load(tmp_path)
    with pytest.raises(ValueError, match=r"needs 'past' with the shape \[1, 3, 4\]"):
        model.run(inputs)


def test_the_c_code_runs_a_packed_list(encoder, tmp_path):
    assert_c_equals_model(encoder, networks.tokens(3), tmp_path)


def test_both_codes_write_an_image_as_the_first_layer_reads_it(tmp_path):
    path, inputs = networks.convolution(tmp_path), {"x": normal(1, 2, 3, 4)}
    folder = cosmotron.generate(path, tmp_path / "design", overrides=networks.MAPPING).directory
    assert_c_equals_model(folder, inputs, tmp_path)
    board = Board(folder)
    model = runpy.run_path(str(folder / "host" / "run_model.py"))["Model"](board, board.allocate)
    np.testing.assert_equal(model.run(inputs), cosmotron.run(folder, inputs).outputs)


def assert_c_equals_model(folder, inputs, tmp_path):
    np.savez(tmp_path / "in.npz", **inputs)
    job = ["--inputs", str(tmp_path / "in.npz"), "-o", str(tmp_path / "job")]
    assert not main(["pack", str(folder), *job])
    (tmp_path / "main.c").write_text(PROGRAM)
    compiler, host = find_compiler(), folder / "host"
    strict = ["-x", "c", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    paths = ["-I", host, "-I", folder / "model", "main.c", "-omain"]
    command = [compiler.path, *strict, f"-DORIGIN={ORIGIN}", *paths]
    subprocess.run(command, cwd=tmp_path, env=compiler.environment(), check=True)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path}
    with subprocess.Popen(["./main", folder / "model" / "weights.bin"], **pipes) as program:
        words = np.frombuffer(program.stdout.read(256), "<u4").tolist()
        memory = np.frombuffer(program.stdout.read(1 << 16), np.uint8).copy()
        accelerate(folder, words, memory)
        found = np.frombuffer(program.communicate(memory.tobytes())[0], np.float16)
    np.testing.assert_array_equal(found, cosmotron.run(folder, inputs).outputs["y"].ravel())

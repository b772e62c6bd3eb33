"""Checks that emitted HLS code could reach II = 1, by running it under watch.h.

The code takes no part in this: its arrays, pragmas and operators are found in its text. In every
iteration of a pipelined loop,

- a bank of an array has at most two accesses, or one each way if it is bound to such a RAM;
- no operator waits for a result of an earlier iteration, at the RTL's latencies. Through an array,
  the distance is the one in its dependence pragma, and 1 without a pragma;
- the dependence pragmas are true, and results are ready within the depth that the clock is told.
"""

import re
from collections import Counter
from pathlib import Path

from cosmotron.formats.format import FP32, INT32
from cosmotron.ops.elementwise import ELEMENTWISE
from tests.hls.bench import STRICT, Bench

WITHOUT_STATE = re.compile(r"cosmotron_(arith|functions|tables|bus)\.h")
"""Pure functions, whose arrays are wires or constant tables."""
FIELDS = {"data", "enabled", "place", "left", "right"}
"""Of what travels on streams."""

ARRAY = re.compile(
    r"(?m)^( +)((?:typename )?[\w:]+(?:<[^;=\n]*>)?) (\w+)((?:\[[^\]]+\]){1,2})(?: = \{\})?;"
)
PIPELINE = re.compile(r"#pragma HLS pipeline.*\n(?: *COSMOTRON_CYCLE\((\d+)\);\n)?")
PRAGMAS = {
    r"array_partition variable=(\w+) cyclic factor=(\w+) dim=(\d)": r"\1.partition(\2, \3);",
    r"array_partition variable=(\w+) cyclic factor=(\w+)": r"\1.partition(\2, 1);",
    r"bind_storage variable=(\w+) type=ram_s2p": r"\1.one_port_each_way();",
    r"dependence variable=(\w+) type=inter direction=RAW distance=(\w+) dependent=true": (
        r"\1.promise_distance(\2);"
    ),
    r"dependence variable=(\w+) type=intra dependent=false": r"\1.promise_apart();",
}
ANY_DEPTH = 1 << 20


def watched_bench(network, folder, edit=lambda files: None):
    def watch(files):
        edit(files)
        for name in [n for n in files if n == "processes.h" or n.startswith("include/")]:
            files[name] = _with_tokens(files[name])
            if not WITHOUT_STATE.search(name):
                files[name] = _with_watched_loops(name, files[name])
        files["csim/hls_stream.h"] = files["csim/hls_stream.h"].replace(
            "void write(const T& value) {",
            "void write(const T& given) { const T value = watch::sent(given);",
        )
        files["csim/hls_stream.h"] = files["csim/hls_stream.h"].replace(
            "(name, DEPTH) {}",
            "(name, DEPTH) { if (DEPTH > 2) watch::holds<T>(this, name, DEPTH); }",
        )
        current = "running_process()" if "bench.cpp" in files else "Scheduler::get().current"
        running = f"const void* watch::running_process() {{ return cosmotron::csim::{current}; }}\n"
        files["kernel.cpp"] = f'#include "{header}"\n{files["kernel.cpp"]}{running}'
        files["kernel.cpp"] += files.pop("testbench.cpp")

    header = Path(__file__).with_name("watch.h")
    return Bench(network, folder, (*STRICT, "-std=c++17", "-Icsim"), watch)


def watched_run(bench, sizes=None):
    ran, _ = bench.run(bench.job(sizes)[1])
    assert ran.returncode == 0 and "status 0" in ran.stdout, ran.stdout + ran.stderr
    return ran.stdout


def faults(printed):
    """Each as `subject: what is wrong`."""
    return sorted(set(re.findall(r"(?m)^fault (.*)", printed)))


def memory_bytes(bench, printed):
    """What each array, each stream of more than two registers and each pointer's adapter holds."""
    held = Counter()
    for bits, name in re.findall(r"(?m)^holds (\d+) (.*)", printed):
        held[name] += int(bits) / 8
    adapters = r"port=(\w+) .*_outstanding=(\d+) .*_burst_length=(\d+)"
    for name, bursts, words in re.findall(adapters, (bench.folder / "kernel.cpp").read_text()):
        held[name] = int(bursts) * int(words) * bench.network.system.mapping.bus / 8
    return held


def _with_tokens(text):
    def replace(match):
        latency = ELEMENTWISE[match[2]].cost(FP32 if match[1] == "f" else INT32).latency
        operands = match[3].replace("uint32_t ", "")
        return f'{match[0]} return watch::operate("{match[2]}", {latency}, {{{operands}}});'

    names = "|".join(ELEMENTWISE)
    return re.sub(rf"inline uint32_t ([fi])_({names})\(([^)]*)\) \{{", replace, text)


def _with_watched_loops(file, text):
    registers = FIELDS | set(re.findall(r"array_partition variable=(\w+) complete", text))

    def array(match):
        margin, element, name, axes = match.groups()
        if name in registers or element == "return":
            return match[0]
        lengths = ", ".join(f"({length})" for length in re.findall(r"\[([^\]]+)\]", axes))
        return f'{margin}watch::Array<{element}, {lengths}> {name} = "{name}";'

    def loop(match):
        site = f"{file}:{match.string.count(chr(10), 0, match.start()) + 1}"
        return f'{match[0]}const watch::Iteration watched("{site}", {match[1] or ANY_DEPTH});\n'

    text = ARRAY.sub(array, PIPELINE.sub(loop, text))
    for pragma, call in PRAGMAS.items():
        text = re.sub(f"#pragma HLS {pragma}", call, text)
    assert "HLS dependence" not in text, "a pragma that the check does not know"
    return text

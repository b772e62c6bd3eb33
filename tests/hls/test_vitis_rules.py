"""The rules of Vitis HLS that g++ does not enforce, checked on the emitted text."""

import re
from collections import Counter

import pytest

from cosmotron.hls.emit import emit_hls
from cosmotron.lang.load import bundled_designs, load_system
from cosmotron.schedule import build_network

CALL = re.compile(r"(COSMOTRON_PROCESS|hls_thread_local hls::task \w+)\((.*)\)")
STREAM = re.compile(r"hls_thread_local hls::stream<[\w:<>]+, (\d+)> (\w+)(?:\(.*\)|\[\d+\])")
UNITS = ("beats", "buffers", "loads", "matrix", "memory", "mx", "solves", "stores", "vector")


def code(text):
    return re.sub(r"//.*", "", text)


def _case(design):
    is_variant = design.startswith(("flashattn_", "gemm_", "batched_", "gqa", "summa", "pumma"))
    return pytest.param(design, marks=[pytest.mark.long] * is_variant)


@pytest.fixture(scope="module", params=[*map(_case, bundled_designs()), "flashattn mxfp8 true"])
def network(request):
    design, *values = request.param.split()
    overrides = [f"mapping.{key}={x}" for key, x in zip(("format", "share"), values, strict=False)]
    return build_network(load_system(design, overrides=overrides))


@pytest.fixture(scope="module")
def files(network):
    return emit_hls(network)


@pytest.fixture(scope="module")
def region(files):
    """The statements of the dataflow region."""
    body = files["kernel.cpp"].split("#pragma HLS dataflow")[1].split("\n}\n")[0]
    statements = re.sub(r"#pragma.*", "", code(body)).split(";")
    return [" ".join(statement.split()) for statement in statements if statement.strip()]


@pytest.fixture(scope="module")
def calls(region, files):
    """For each process: whether it is a task, and its parameters paired with its arguments."""
    signatures = dict(re.findall(r"static void (\w+)\(([^)]*)\)", files["processes.h"]))
    found = []
    for kind, text in (match.groups() for match in map(CALL.fullmatch, region) if match):
        function, *arguments = (word.strip() for word in text.split(","))
        if function != "launch":
            parameters = [word.strip() for word in signatures[function].split(",")]
            found.append(("task" in kind, list(zip(parameters, arguments, strict=True))))
    return found


def test_the_region_holds_only_streams_and_calls(region):
    assert region[-1].startswith("COSMOTRON_SIMULATE")
    assert [s for s in region[:-1] if not STREAM.fullmatch(s) and not CALL.fullmatch(s)] == []


def test_processes_share_nothing_but_streams(calls, files):
    """An array as a dataflow channel passes C simulation, and gives zero tiles on a board."""
    for _, pairs in calls:
        for parameter, _ in pairs:
            is_scalar = re.fullmatch(r"uint(32|64)_t \w+", parameter)
            is_memory = parameter == "BusPort port"
            assert is_scalar or is_memory or re.fullmatch(r"hls::stream<.*>& \w+", parameter)
    assert not re.findall(r"(?m)^static (?!void)|^ +static ", code(files["processes.h"]))


def test_tasks_take_only_streams(calls):
    for is_task, pairs in calls:
        assert is_task == all(parameter.startswith("hls::stream<") for parameter, _ in pairs)


def test_each_stream_has_one_writer_one_reader_and_its_depth(region, calls, files):
    depths = {match[2]: match[1] for match in map(STREAM.fullmatch, region) if match}
    del depths["starts"]
    for role in ("_in", "_out"):
        ends = Counter(arg for _, pairs in calls for name, arg in pairs if name.endswith(role))
        assert ends == dict.fromkeys(depths, 1)
    for _, pairs in calls:
        assert len({argument for _, argument in pairs}) == len(pairs)
    assert dict(re.findall(r"stream variable=(\w+) depth=(\d+)", files["kernel.cpp"])) == depths


def test_all_that_a_function_waits_for_comes_before_it(calls):
    """Vitis simulates the functions that are not tasks one after another."""

    def ends(pairs, role):
        return {argument for name, argument in pairs if name.endswith(role)}

    written, read = set(), set()
    for is_task, pairs in calls:
        written |= ends(pairs, "_out")
        read |= ends(pairs, "_in")
        assert is_task or read <= written


def test_each_pointer_has_its_own_bundle_and_one_user(calls, files):
    ports = re.findall(r"m_axi port=(\w+_tensor) bundle=(\w+) offset=slave", files["kernel.cpp"])
    users = Counter(arg for _, pairs in calls for name, arg in pairs if "BusPort" in name)
    assert set(users.values()) == {1}
    assert [port for port, _ in ports] == re.findall(r"BusPort (\w+),", code(files["kernel.h"]))
    if "every_round" in files["kernel.cpp"]:
        given = files["kernel.cpp"].split("  one_round(")[1].split(";")[0]
        pointers = re.findall(r"(?m)^ +(\w+_tensor)\b", given)
        assert len(set(pointers)) == len(pointers) == len(users)
    else:
        assert users.keys() == {port for port, _ in ports}
    assert len({bundle.lower() for _, bundle in ports}) == len(ports)


def test_every_argument_is_a_control_register(files):
    arguments = re.findall(r"(\w+)[,)]", code(files["kernel.h"]).split("#if !")[0])
    assert re.findall(r"s_axilite port=(\w+)", files["kernel.cpp"]) == [*arguments, "return"]


def test_synthesized_code_keeps_to_the_subset(files):
    names = ["kernel.cpp", "processes.h", *(name for name in files if name.startswith("include/"))]
    names.remove("include/cosmotron_threads.h")  # only for Vitis's simulation
    text = code("".join(files[name] for name in names))
    assert not re.findall(r"\b(?:new|delete|malloc|virtual|throw|half|float|double)\b", text)
    allowed = {
        "cstdint",
        "type_traits",
        "hls_stream.h",
        "hls_task.h",
        "hls_burst_maxi.h",
        "ap_int.h",
    }
    assert set(re.findall(r"#include <(.*)>", text)) <= allowed
    assert set(re.findall(r"(?i)#pragma HLS pipeline(.*)", text)) == {" II=1 style=flp"}
    assert "csim/" not in files["run_hls.tcl"] + files["hls_config.cfg"]
    assert "-Icsim" not in files["run_hls.tcl"] + files["hls_config.cfg"]


def test_the_clock_counts_the_iterations_of_each_pipelined_loop(files):
    text = "".join(text for name, text in files.items() if name.startswith(("include/", "proc")))
    after_pragmas = re.findall(r"#pragma HLS pipeline.*\n *(\w+)", text)
    assert after_pragmas == re.findall(r"(COSMOTRON_CYCLE)\(\d+\)", text)


def test_no_other_loop_takes_a_cycle(files):
    """Each loop of a process is pipelined or unrolled, so none hides from the clock."""
    units = (f"include/cosmotron_{name}.h" for name in UNITS)
    text = code("".join(files[name] for name in ("processes.h", *units)))
    openings = re.findall(r"\b(?:for|while) \(.*\n *(#pragma HLS \w+|\w+)", text)
    assert set(openings) == {"#pragma HLS pipeline", "#pragma HLS unroll", "COSMOTRON_EXPECT"}


def test_there_are_no_identity_adapters_or_constant_guards(files):
    assert not re.findall(r"(?:Pack|Unpack|Broadcast)<(\w+), \1>", files["processes.h"])
    assert not re.findall(r"if \((?:true|false)\)", files["processes.h"])


def test_every_function_opens_with_its_equation(network, files):
    assert not re.findall(r"\n\nstatic void", files["processes.h"])
    for process in network.processes:
        equation = re.escape(" ".join(process.comment.splitlines()[0].split()))
        assert re.search(rf"// `{equation}`\n(//.*\n)*static void ", files["processes.h"])

"""The rules of Vitis HLS that g++ does not enforce, checked on the emitted text."""

import re
from collections import Counter

import pytest

from cosmotron.hls.emit import emit_hls
from cosmotron.lang.load import bundled_designs, load_system
from cosmotron.schedule import build_network

CALL = re.compile(r"(COSMOTRON_PROCESS|hls_thread_local hls::task \w+)\((.*)\)")
STREAM = re.compile(r"hls_thread_local hls::stream<[\w:]+, (\d+)> (\w+)(?:\(.*\)|\[\d+\])")


def code(text):
    return re.sub(r"//.*", "", text)


@pytest.fixture(scope="module", params=[*bundled_designs(), "flashattn mxfp8"])
def network(request):
    design, _, format = request.param.partition(" ")
    return build_network(load_system(design, format=format or None))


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
            is_scalar = re.fullmatch(r"uint32_t \w+", parameter)
            is_memory = re.fullmatch(r"(const )?uint\d+_t\* (tensor|scales|pages)", parameter)
            assert is_scalar or is_memory or re.fullmatch(r"hls::stream<.*>& \w+", parameter)
    assert not re.findall(r"(?m)^static (?!void)|^ +static ", code(files["processes.h"]))


def test_every_process_is_called_and_tasks_take_only_streams(network, calls):
    assert len(calls) == sum(len(network.places(process)) for process in network.processes)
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


def test_loads_come_first_and_stores_last(calls):
    def stage(is_task, pairs):
        return 1 if is_task else 0 if pairs[1][0].startswith("const") else 2

    stages = [stage(*call) for call in calls]
    assert stages == sorted(stages)
    assert set(stages) == {0, 1, 2}


def test_each_pointer_has_its_own_bundle_and_one_user(calls, files):
    ports = re.findall(r"m_axi port=(\w+) bundle=(\w+) offset=slave depth=\d+", files["kernel.cpp"])
    users = Counter(arg for _, pairs in calls for name, arg in pairs if "*" in name)
    assert set(users.values()) == {1}
    assert [port for port, _ in ports] == re.findall(r"\* (\w+),", code(files["kernel.h"]))
    if "every_round" in files["kernel.cpp"]:
        given = files["kernel.cpp"].split("  one_round(")[1].split(";")[0]
        pointers = re.findall(r"(?m)^ +(\w+_tensor)\b", given)
        assert len(set(pointers)) == len(pointers) == len(users)
    else:
        assert users.keys() == {port for port, _ in ports}
    assert len({bundle.lower() for _, bundle in ports}) == len(ports)


def test_every_argument_is_a_control_register(files):
    arguments = re.findall(r"(\w+)[,)]", code(files["kernel.h"]))
    assert re.findall(r"s_axilite port=(\w+)", files["kernel.cpp"]) == [*arguments, "return"]


def test_synthesized_code_keeps_to_the_subset(files):
    names = ["kernel.cpp", "processes.h", *(name for name in files if name.startswith("include/"))]
    text = code("".join(files[name] for name in names))
    assert not re.findall(r"\b(?:new|delete|malloc|virtual|throw|half|float|double)\b", text)
    allowed = {"cstdint", "type_traits", "hls_stream.h", "hls_task.h"}
    assert set(re.findall(r"#include <(.*)>", text)) <= allowed
    assert set(re.findall(r"(?i)#pragma HLS pipeline(.*)", text)) == {" II=1 style=flp"}
    assert "csim/" not in files["run_hls.tcl"] + files["hls_config.cfg"]
    assert "-Icsim" not in files["run_hls.tcl"] + files["hls_config.cfg"]


def test_every_function_opens_with_its_equation(network, files):
    for process in network.processes:
        equation = re.escape(" ".join(process.comment.splitlines()[0].split()))
        assert re.search(rf"// `{equation}`\n(//.*\n)*static void ", files["processes.h"])

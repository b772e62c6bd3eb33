"""The scripts for Vivado and Vitis, run to their ends under stand-ins."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cosmotron.errors import CosmotronError
from cosmotron.plan.devices import read_device
from cosmotron.project.boards import memory_banks, zynq_ports
from tests.project.amd_tools import link, vivado


def listed(core):
    return [(int(r["address_offset"], 16), int(r["size"])) for r in core["register"].values()]


def test_vitis_gets_every_argument_and_pynq_every_word(awkward_design, tmp_path):
    vivado(awkward_design / "vivado" / "package.tcl", tmp_path)
    kernel, ip = (json.loads((tmp_path / n).read_text()) for n in ("va.xo", "va_ip/component.xml"))
    registers = json.loads((awkward_design / "report.json").read_text())["registers"]
    assert listed(kernel) == [(0, 32), (4, 32), (8, 32), (12, 32)] + [
        (r["offset"], r["bits"]) for r in registers if r["kind"] not in ("status", "cycles")
    ]
    pointers = [name for name in kernel["register"] if "address" in name]
    assert list(kernel["master"]) == pointers and len(pointers) == 6
    assert sorted(listed(ip)) == [(at, 32) for at in range(0, registers[-1]["offset"] + 8, 4)]
    assert ip["register"]["status"]["access"] == "read-only"
    assert ip["field"]["CTRL/AP_IDLE"]["bit_offset"] == "2"


def test_a_master_says_what_it_keeps_in_flight_and_the_clock_is_free(tiny_design, tmp_path):
    vivado(tiny_design / "vivado" / "package.tcl", tmp_path)
    parameters = json.loads((tmp_path / "gemm.xo").read_text())["parameter"]
    values = {name.removeprefix("m_axi_gmem/"): int(p["value"]) for name, p in parameters.items()}
    assert min(values.pop("NUM_READ_OUTSTANDING"), values.pop("NUM_WRITE_OUTSTANDING")) >= 32
    assert values == {"MAX_BURST_LENGTH": 256, "SUPPORTS_NARROW_BURST": 0}


def test_the_overlay_joins_the_kernel_to_the_processor_and_its_memory(generate, tmp_path):
    design = generate("kria", "mapping.device=kv260", "mapping.clock=150")
    assert not (design / "vivado" / "link.cfg").exists()
    assert "WARNING" not in vivado(design / "vivado" / "overlay.tcl", tmp_path)
    built = json.loads((tmp_path / "a.bit").read_text())
    assert built["pins"]["a_0/m_axi_gmem"]["peer"] == "memory0/S00_AXI"
    assert built["pins"]["memory0/M00_AXI"]["peer"] == "ps/S_AXI_HP0_FPD"
    assert built["spaces"]["ps/Data"] == {"a_0/s_axi_control/reg0": str(0xA0000000)}
    reached = [segment.rpartition("/")[2] for segment in built["spaces"]["a_0/m_axi_gmem"]]
    assert reached == ["hp0_ddr_low", "hp0_ddr_high"]
    assert "VALUE='150'" in (tmp_path / "a.hwh").read_text()


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"MOCK_SLACK": "-0.2"}, "misses its clock"),
        ({"MOCK_PROGRESS": "40%"}, "The build failed"),
        ({"MOCK_BOARDS": "other"}, "no board xilinx.com:kv260_som"),
    ],
)
def test_a_failed_build_leaves_no_overlay(generate, tmp_path, variables, message):
    design = generate("kria", "mapping.device=kv260")
    with pytest.raises(RuntimeError, match=message):
        vivado(design / "vivado" / "overlay.tcl", tmp_path, **variables)
    assert not (tmp_path / "a.bit").exists()


def test_a_bus_wider_than_the_boards_ports_is_narrowed_with_a_warning(generate, tmp_path):
    design = generate("wide", "mapping.device=kv260", "mapping.bus=256")
    assert "ports have 128" in vivado(design / "vivado" / "overlay.tcl", tmp_path)


def test_the_link_configuration_has_platform_bank_slr_and_clock(generate, tmp_path):
    design = generate("alveo", "mapping.clock=250")
    assert link(design, tmp_path)[1] == {"m_axi_gmem": "2"}
    lines = (design / "vivado" / "link.cfg").read_text().splitlines()
    platform = "platform=xilinx_u250_gen3x16_xdma_4_1_202210_1"
    assert {platform, "slr=a_1:SLR2", "freqHz=250000000:a_1.ap_clk"} <= set(lines)
    assert not (design / "vivado" / "overlay.tcl").exists()


def test_masters_spread_over_ports_and_banks_unless_they_share_a_tensor():
    held = ["A", "B", "C", "AD", "E", "F"]
    ports = [{"name": f"m{n}", "tensors": list(tensors)} for n, tensors in enumerate(held)]
    assert zynq_ports(ports) == {0: ["m0", "m4"], 1: ["m1", "m5"], 3: ["m2"], 2: ["m3"]}
    banks = memory_banks(ports[:5], read_device("u250"))
    assert banks["m0"] == banks["m3"] and len(set(banks.values())) == 4


def test_a_platform_cannot_add_lines_to_the_link_configuration(tmp_path):
    device = {"part": "p", "luts": 1, "dsps": 1, "ram_bytes": 1, "platform": "a\nb=c"}
    (tmp_path / "card.yaml").write_text(json.dumps(device))
    with pytest.raises(CosmotronError, match="platform"):
        read_device(tmp_path / "card.yaml")


def test_fusesoc_goes_on_to_start_vivados_synthesis(tiny_design, tmp_path):
    mock = tmp_path / "vivado"
    mock.write_text('#!/bin/sh\necho "$@" >> "$CALLS"\n')
    mock.chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CALLS": str(tmp_path / "calls")}
    fusesoc = [Path(sys.executable).with_name("fusesoc"), "--cores-root", tiny_design]
    command = [*fusesoc, "run", "--target", "vivado", "cosmotron:designs:gemm"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | variables, check=True)
    calls = (tmp_path / "calls").read_text()
    assert "_synth.tcl" in calls and "_run.tcl" not in calls


def test_several_masters_each_get_an_argument_a_bank_and_a_port(generate, tmp_path):
    apart = generate("apart", "mapping.ports={X: 0, Y: 1}")
    assert link(apart, tmp_path)[1] == {"m_axi_gmem": "2", "m_axi_gmem1": "1"}
    spread = generate("spread", "mapping.ports=3", "mapping.device=kv260")
    vivado(spread / "vivado" / "overlay.tcl", tmp_path)
    kernel, built = (json.loads((tmp_path / name).read_text()) for name in ("a.xo", "a.bit"))
    assert sum(name.startswith("unused_") for name in kernel["master"]) == 1
    assert [built["pins"][f"memory{hp}/S00_AXI"]["peer"] for hp in (0, 1, 3)] == [
        f"a_0/m_axi_gmem{number}" for number in ("", 1, 2)
    ]

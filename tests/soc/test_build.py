"""Boards' descriptions, and all that `build` refuses before its long steps."""

import json
import re
import shlex

import pytest

import cosmotron
from cosmotron.cli import main
from cosmotron.project.directory import read_design
from cosmotron.resources import CONSTRAINTS
from cosmotron.soc.boards import device_on, read_board
from cosmotron.soc.description import PINS_FILE
from cosmotron.soc.gateware import generate_gateware
from cosmotron.synthesis.fitting import check_room
from cosmotron.synthesis.nextpnr import part_options

pytestmark = pytest.mark.usefixtures("soc_tools")

ULX3S = (CONSTRAINTS / "boards" / "ulx3s-85f.yaml").read_text()
TINY = ["array=[1,1]", "tile={M: 1, N: 1, K: 1}", "bus=32", "format=int8"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ulx3s-85f", "--85k --speed 6 --package CABGA381"),
        ("icesugar-pro", "--25k --speed 6 --package CABGA256"),
    ],
)
def test_the_part_comes_from_litex(name, options):
    assert part_options(device_on(read_board(name))) == options.split()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("radiona_ulx3s", "radiona_ulx3", "Did you mean 'radiona_ulx3s'"),
        ("radiona_ulx3s", "digilent_arty", "no ECP5 board"),
        ("LFE5U-85F", "LFE5U-99F", "does not take these options"),
        ("MT48LC16M16", "MT41K128M16", "no SDR SDRAM"),
        ("bits: 16", "bits: 32", "has 16 data pins"),
        ("clock_phase", "clockphase", "Did you mean 'dram.clock_phase'"),
        ("reset: rst", "reset: button", "no pin called 'button'"),
        ("wifi_gpio0", "wifi_gpio", "Did you mean 'wifi_gpio0'"),
        ("baud: 1000000", "baud: 3000000", "cannot keep up"),
        ("clock: 50", "clock: 500", "133"),
    ],
)
def test_a_wrong_description_is_refused_at_its_line(old, new, message, tmp_path):
    (tmp_path / "board.yaml").write_text(ULX3S.replace(old, new))
    with pytest.raises(cosmotron.CosmotronError, match=message) as caught:
        cosmotron.build("gemm", tmp_path / "board.yaml", tmp_path / "out")
    assert old in ULX3S.splitlines()[caught.value.position.line - 1]


def test_a_board_with_a_slow_oscillator_needs_only_a_description(tiny_design, tmp_path):
    text = "platform: hackaday_hadbadge\ndram: {module: AS4C32M8, bits: 8}\nclock: 33"
    (tmp_path / "badge.yaml").write_text(text)
    described = read_board(tmp_path / "badge.yaml")
    assert device_on(described).luts == 43848
    gateware = generate_gateware(read_design(tiny_design), described.board, "ecp5")
    assert gateware.layout.clock_hz == pytest.approx(33e6, rel=0.01)
    assert len(re.findall(rb'LOCATE COMP "sdram_dq', gateware.verilog[PINS_FILE])) == 8


def test_a_kernel_that_cannot_fit_is_refused_with_options_that_fit(tmp_path):
    with pytest.raises(cosmotron.CosmotronError, match="DSPs of 156") as caught:
        cosmotron.build("gemm", "ulx3s-85f", tmp_path / "out")
    overrides = shlex.split(caught.value.remedy.partition("fit:")[2])[1::2]
    smaller = cosmotron.load("gemm", overrides=overrides)
    assert check_room(smaller, device_on(read_board("ulx3s-85f"))) == ()
    assert cosmotron.check(smaller).multipliers >= 32 and not (tmp_path / "out").exists()


def test_the_bitstream_does_not_replace_the_description(tmp_path):
    (tmp_path / "gemm.bit").write_text(ULX3S)
    with pytest.raises(cosmotron.CosmotronError, match="destroy an input"):
        cosmotron.build("gemm", tmp_path / "gemm.bit", tmp_path)


@pytest.mark.long
@pytest.mark.parametrize(("clock", "code"), [(25, 0), (133, 1)])
def test_a_bitstream_is_written_only_if_it_meets_its_clock(clock, code, tmp_path, capsys):
    command = ["build", "gemm", *(f"--set=mapping.{key}" for key in TINY), "--json"]
    command += ["--board", "icesugar-pro", "--clock", str(clock), "-o", str(tmp_path / "out")]
    assert main(command) == code
    printed = capsys.readouterr()
    figures = json.loads(printed.out)
    assert figures["clock_mhz"] == pytest.approx(clock, rel=0.01)
    assert (figures["fmax_mhz"] < figures["clock_mhz"]) == code
    assert (tmp_path / "out").exists() != code
    if not code:
        assert re.match(rb"\xff\x00Part: LFE5U-25F", (tmp_path / "out" / "gemm.bit").read_bytes())
        assert (tmp_path / "out" / "gemm.design" / "report.json").is_file()

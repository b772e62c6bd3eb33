"""The generated Verilog can be read: its modules and signals have names, its headers numbers."""

import re

import pytest

import cosmotron
from benchmarks.readability import MOST_NAMELESS, count_nameless, nameless
from cosmotron.rtl.verilog.datasheet import Datasheet, distinct_names, module_kinds

BUILDS = {
    "gemm": ["mapping.array=[3,2]", "mapping.format=int8", "mapping.tile={M: 2, N: 2, K: 4}"],
    "cholesky": ["sizes.N=8"],
}


@pytest.fixture(scope="module", params=BUILDS)
def design(request, tmp_path_factory):
    overrides = [*BUILDS[request.param], "mapping.bus=64"]
    return cosmotron.generate(request.param, tmp_path_factory.mktemp("rtl"), overrides=overrides)


def texts(design):
    return {path.stem: path.read_text() for path in (design.directory / "rtl").glob("*.v")}


def test_the_counter_tells_a_running_number_from_an_index():
    poor = ["t", "t_2", "sum10", "constraint3", "arg3_n", "rx6_a_to_b_valid", "o_ready_76"]
    poor += ["queue_a_to_b_2_empty"]
    good = ["o_ready", "operands_0", "operands_1", "sum3_s5", "queue_a_to_b_empty", "i_is_15"]
    assert nameless(poor + good, {*poor, *good}) == poor


def test_few_signals_are_nameless(design):
    some, every = count_nameless(design.directory / "rtl")
    assert every > 1000
    assert some <= MOST_NAMELESS * every


def test_no_module_is_told_apart_by_a_running_number(design):
    assert not [name for name in texts(design) if re.search(r"_\d+$", name)]


def test_no_constant_term_is_left(design):
    constant = r"\d+'[dh][0-9a-f]+"
    patterns = [rf"[~!]{constant}", rf"[(=] ?{constant} \?", rf"if \({constant}\)"]
    patterns += [r"[-+|&^] \d+'d0\b", r"[&|] 1'd1\b", rf"\({constant} [=!<>]=? {constant}\)"]
    for name, text in texts(design).items():
        assert not re.findall("|".join(patterns), re.sub("//.*", "", text)), name


def test_a_header_gives_the_numbers_of_its_module(design):
    for name, text in texts(design).items():
        assert "\n`timescale 1ns / 1ns\n" in text.partition("\nmodule ")[0]
        assert [module for module, _ in module_kinds(text.encode())] == [name]
        if shape := re.search(r"[0-9a-f]{6}_fifo_([1-9]\d+)x(\d+)", name):
            width, depth = map(int, shape.groups())
            assert re.search(f"A FIFO for {depth} items? of {width} bits", text)
            assert f"input wire [{width - 1}:0] i_payload" in text


def test_the_readme_and_the_pes_show_the_equations(design):
    equations = [e.text for e in cosmotron.load(design.report["top"]).equations]
    readme = (design.directory / "README.md").read_text()
    pes = "".join(text for name, text in texts(design).items() if "_pe" in name)
    assert all(f"    {' '.join(equation.split())}\n" in readme for equation in equations)
    assert any(equation in pes for equation in equations)


def test_a_name_has_only_the_traits_that_tell_it_apart():
    def fifo(shape, *traits):
        return Datasheet("fifo", shape, [], traits)

    sheets = [fifo("8x2", "a", "x"), fifo("8x4", "a", "x"), fifo("8x4", "a", "y")]
    sheets += [Datasheet("A_load", "", []), Datasheet("a_load", "", [])]
    names = distinct_names(dict(zip("abcde", sheets, strict=True)))
    assert list(names.values()) == ["fifo_8x2", "fifo_8x4_x", "fifo_8x4_y", "A_load", "a_load_2"]

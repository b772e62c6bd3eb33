"""No combinational loop reaches the Verilog, and no width within the limits stops it."""

import gc

import pytest
from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import Library, shared
from cosmotron.rtl.verilog.words import CombinationalCycle


class Block(wiring.Component):
    def __init__(self, body, width=4):
        self.body = body
        self.datasheet = Datasheet("block", "", [])
        super().__init__({"i": In(width), "o": Out(width)})

    def elaborate(self, platform):
        m = Module()
        self.body(m, self.i, self.o)
        return m


def verilog(body, width=4):
    library = Library("test")
    with library.collecting():
        shared(Block, body, width)
    return "".join(library.files(library.names()).values())


def adder_ring(m, i, o):
    m.d.comb += o.eq(o + i)


def wire_ring(m, i, o):
    other = Signal(4)
    m.d.comb += o.eq(other), other.eq(o)


def condition_ring(m, i, o):
    with m.If(o[0]):
        m.d.comb += o.eq(i)


def inverter(m, i, o):
    m.d.comb += o.eq(~i)


def register(m, i, o):
    m.d.sync += o.eq(~i)


def around(body, width=4):
    def wrapper(m, i, o):
        m.submodules.inner = inner = shared(Block, body, width)
        m.d.comb += inner.i.eq(i), o.eq(inner.o)

    return wrapper


def fed_back(body):
    def outer(m, i, o):
        m.submodules.inner = inner = shared(Block, body)
        m.d.comb += inner.i.eq(inner.o ^ i), o.eq(inner.o)

    return outer


def ripple(m, i, o):
    m.d.comb += o.eq(Cat(1, o[:-1]) & i)


@pytest.mark.parametrize(
    "body", [adder_ring, wire_ring, condition_ring, fed_back(inverter), fed_back(around(inverter))]
)
@pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable")
def test_a_loop_is_refused(body):
    with pytest.raises(CombinationalCycle):
        verilog(body)
    gc.collect()  # what was half built warns when it is freed


@pytest.mark.parametrize("body", [ripple, fed_back(register), fed_back(around(register))])
def test_feedback_that_is_no_loop_is_printed(body):
    assert "assign o =" in verilog(body)


def test_a_port_may_be_wider_than_amaranth_numbers():
    assert "wire [69999:0] inner_o;" in verilog(around(inverter, 70_000), 70_000)

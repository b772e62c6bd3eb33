"""Which memories and products ask Vivado for UltraRAM and for DSPs."""

import re

import pytest
from amaranth import Module
from amaranth.hdl import ClockDomain
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

import cosmotron
from cosmotron.rtl.verilog.attributes import Available, choose_requests
from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import Library, netlist_of, shared

PORTS = {"address": In(13), "data": In(64), "enable": In(16), "o": Out(64)}


class Ram(wiring.Component):
    datasheet = Datasheet("ram", "", [])

    def __init__(self, depth=4096, init=(), domain="sync", granularity=None):
        self.ram = Memory(shape=64, depth=depth, init=init)
        self.write = self.ram.write_port(granularity=granularity)
        self.read = self.ram.read_port(domain=domain)
        super().__init__(PORTS)

    def elaborate(self, platform):
        m = Module()
        m.submodules.ram = self.ram
        m.d.comb += [self.write.addr.eq(self.address), self.read.addr.eq(~self.address)]
        m.d.comb += [self.write.data.eq(self.data), self.write.en.eq(self.enable)]
        m.d.comb += self.o.eq(self.read.data)
        return m


def asks_for_ultra_ram(ultra_rams, copies=1, **options):
    library, top, m = Library("t"), wiring.Component(PORTS), Module()
    with library.collecting():
        for _ in range(copies):
            m.submodules += (ram := shared(Ram, **options))
            m.d.comb += [ram.data.eq(top.data), top.o.eq(ram.o)]
        domain = ClockDomain("sync")
        netlist = netlist_of(top, m, domain, {"clk": domain.clk, "rst": domain.rst})
    names = library.names()
    modules = {"t": netlist} | library.modules(names)
    files = library.files(names, choose_requests("t", modules, names, Available(0, ultra_rams)))
    return '`ifndef YOSYS (* ram_style = "ultra" *) `endif reg [63:0]' in "".join(files.values())


@pytest.mark.parametrize(
    ("options", "asks"),
    [
        ({}, True),
        ({"granularity": 16}, True),
        ({"granularity": 4}, False),
        ({"depth": 512}, False),
        ({"init": (0, 1)}, False),
        ({"domain": "comb"}, False),
    ],
)
def test_only_a_large_memory_that_ultra_ram_can_hold_asks_for_it(options, asks):
    assert asks_for_ultra_ram(8, **options) == asks


def test_every_copy_counts_against_the_devices_ultra_rams():
    assert asks_for_ultra_ram(6, copies=3, depth=8192)
    assert not asks_for_ultra_ram(5, copies=3, depth=8192)


def test_the_device_changes_only_attributes_and_is_in_the_cache_key(tmp_path):
    (tmp_path / "small.yaml").write_text("{part: p, luts: 9, dsps: 1, ram_bytes: 9}")
    small = ["mapping.array=[1,2]", "mapping.tile={M: 1, N: 1, K: 1}", "mapping.bus=32"]

    def verilog(device):
        overrides = [*small, f"mapping.device={device}"]
        folder = cosmotron.generate("gemm", tmp_path / "d", format="int8", overrides=overrides)
        return "".join(path.read_text() for path in sorted((folder.directory / "rtl").iterdir()))

    marked, plain = verilog("kv260"), verilog(tmp_path / "small.yaml")
    request = r'`ifndef YOSYS \(\* use_dsp = "yes" \*\) `endif '
    holders = re.findall(rf"{request}(?:reg|wire) \S+ (\w+)", marked)
    assert holders and all(re.search(rf"\b{name} <?= [^;]* \* ", marked) for name in holders)
    assert re.sub(request, "", marked) == plain

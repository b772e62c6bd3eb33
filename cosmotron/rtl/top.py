"""The whole accelerator: control registers, the cells of the network, and the memory port."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from amaranth import (
    Cat,
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Module,
    ResetSignal,
    Shape,
    Signal,
    Value,
)
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from cosmotron.errors import CosmotronError
from cosmotron.formats.format import FP64
from cosmotron.ops.operation import Load, Store
from cosmotron.ops.scales import scales_name
from cosmotron.registers import register_map
from cosmotron.rtl.cell import Cell
from cosmotron.rtl.control import Control, axi_lite_slave
from cosmotron.rtl.dma.bus import axi_master
from cosmotron.rtl.dma.master import Master
from cosmotron.rtl.floorplan import Block, Copy, Floorplan
from cosmotron.rtl.library import shared
from cosmotron.rtl.netlist import PROBE
from cosmotron.rtl.switches import join
from cosmotron.schedule.network import Network


class Accelerator(wiring.Component):
    """A network as a Vitis-style kernel, in the `sync` domain.

    Inside, `blocked` and `starved` have a bit for each channel, set while a copy of it is full or
    empty, and `progress` is set while anything moves. Only simulations read them.
    """

    def __init__(self, network: Network) -> None:
        system = network.system
        if FP64 in (system.mapping.format, *(t.format for t in system.tensors.values())):
            raise CosmotronError(
                "fp64 has no hardware",
                system.mapping.origins.get("format", system.position),
                "Choose fp32, bf16 or fp16, or run on the reference.",
            )
        self.network = network
        self.registers = register_map(network)
        super().__init__(
            {
                "s_axi_control": Out(axi_lite_slave(self.registers.address_bits)),
                "m_axi_gmem": Out(axi_master(system.mapping.bus)),
                "interrupt": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, network = Module(), self.network
        m.submodules.control = control = Control(self.registers)
        wiring.connect(m, control.axi, wiring.flipped(self.s_axi_control))
        m.d.comb += self.interrupt.eq(control.interrupt)

        # The cells start every run from their reset state.
        m.domains.run = run = ClockDomain(local=True)
        m.d.comb += run.clk.eq(ClockSignal()), run.rst.eq(ResetSignal() | ~control.running)

        plan = Floorplan(network)
        cells = {copy: self._cell(m, control, copy, block) for copy, block in plan.blocks.items()}
        for sender, sending, receiver, receiving in plan.wires:
            out, into = (
                plan.blocks[sender].port_name(sending),
                plan.blocks[receiver].port_name(receiving),
            )
            join(m, getattr(cells[sender], out), getattr(cells[receiver], into))
            if network.channels[sending.channel].buffer:
                slot = getattr(cells[sender], f"slot_{out}")
                m.d.comb += getattr(cells[receiver], f"slot_{into}").eq(slot)
        self._memory(m, control, list(cells.values()))
        m.d.run += control.finished.eq(Cat(cell.idle for cell in cells.values()).all())
        self._watch(m, list(cells.values()))
        return m

    def _cell(self, m: Module, control: Control, copy: Copy, block: Block) -> Cell:
        name, place = copy
        values: dict[str, Any] = {**control.symbols}
        shapes = {symbol: signal.shape() for symbol, signal in control.symbols.items()}
        for axis, at in zip(block.nest.site, place, strict=True):
            coordinate = self.network.coordinates[axis]
            values[coordinate], shapes[coordinate] = at, Shape.cast(range(self.network.array[axis]))
        cell = shared(
            Cell, block, tuple(item for item in shapes.items() if item[0] in block.symbols)
        )
        m.submodules["_".join(["cell", name, *map(str, place)])] = DomainRenamer("run")(cell)
        m.d.comb += [getattr(cell, port).eq(values[s]) for s, port in cell.symbol_ports.items()]
        return cell

    def _memory(self, m: Module, control: Control, cells: Sequence[Cell]) -> None:
        system = self.network.system
        readers: list[Any] = []
        writers: list[Any] = []
        for cell in cells:
            for process in cell.block.transfers:
                assert isinstance(process.operation, Load | Store)
                tensor, dma = process.operation.tensor, getattr(cell, f"dma_{process.name}")
                extents = zip(system.tensors[tensor].shape, system.shape(tensor), strict=True)
                given = [*control.strides[tensor], *(control.symbols.get(s, n) for s, n in extents)]
                ports = [*dma.strides, *dma.extents]
                m.d.comb += [port.eq(value) for port, value in zip(ports, given, strict=True)]
                m.d.comb += dma.address.eq(control.addresses[tensor])
                users = readers if isinstance(process.operation, Load) else writers
                users.append(dma.port)
                if (scales := scales_name(tensor)) in control.addresses:
                    strides = zip(dma.scale_strides, control.strides[scales], strict=True)
                    m.d.comb += [port.eq(value) for port, value in strides]
                    m.d.comb += dma.scale_address.eq(control.addresses[scales])
                    users.append(dma.scale_port)

        m.submodules.master = master = shared(
            Master, system.mapping.bus, len(readers), len(writers)
        )
        for port, served in zip(readers + writers, [*master.readers, *master.writers], strict=True):
            wiring.connect(m, port, served)
        wiring.connect(m, master.axi, wiring.flipped(self.m_axi_gmem))
        m.d.comb += control.read_error.eq(master.read_error)
        m.d.comb += control.write_error.eq(master.write_error)

    def _watch(self, m: Module, cells: Sequence[Cell]) -> None:
        full: dict[int, list[Value]] = defaultdict(list)
        empty: dict[int, list[Value]] = defaultdict(list)
        for cell in cells:
            for bit, end in enumerate(cell.held):
                full[end.channel].append(cell.full[bit])
                empty[end.channel].append(cell.empty[bit])
        channels = range(len(self.network.channels))
        probes = {
            "blocked": Cat(Cat(full[number]).any() for number in channels),
            "starved": Cat(Cat(empty[number]).any() for number in channels),
            "progress": Cat(cell.moving for cell in cells).any(),
        }
        for name, value in probes.items():
            m.d.comb += Signal(len(value), name=name, attrs={PROBE: 1}).eq(value)

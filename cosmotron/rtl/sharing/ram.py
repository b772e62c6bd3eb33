"""A RAM that holds a FIFO or a buffer of whichever kernel runs."""

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from cosmotron.rtl.arith.shifts import one_of
from cosmotron.rtl.array.switches import number_of
from cosmotron.rtl.queues import ram, ram_signature
from cosmotron.rtl.verilog.datasheet import Datasheet, counted


class SharedRam(wiring.Component):
    """Serves the one of `users` whose bit of `running` was set a cycle ago.

    `shapes` are their widths and depths.
    """

    def __init__(self, shapes: tuple[tuple[int, int], ...]) -> None:
        self.shapes = shapes
        self.width, self.depth = map(max, zip(*shapes, strict=True))
        members = {f"user{n}": In(ram_signature(*shape)) for n, shape in enumerate(shapes)}
        super().__init__(members | {"running": In(len(shapes))})

    @property
    def users(self) -> list[wiring.PureInterface]:
        return [getattr(self, f"user{n}") for n in range(len(self.shapes))]

    @property
    def datasheet(self) -> Datasheet:
        shapes = [f"{depth}x{width}" for width, depth in self.shapes]
        lines = [
            f"A RAM of {self.depth} words of {self.width} bits, for "
            f"{counted(len(shapes), 'kernel')}: {', '.join(shapes)}.",
            "It serves the one whose bit of running is set.",
        ]
        return Datasheet("shared_ram", f"{self.depth}x{self.width}", lines, ["_".join(shapes)])

    def elaborate(self, platform: object) -> Module:
        m, users = Module(), self.users
        m.submodules.common = words = ram(self.width, self.depth)
        write, read = words.write_port(), words.read_port()
        owner = Signal(range(len(users)))
        m.d.sync += owner.eq(number_of(list(self.running)))
        m.d.comb += [
            write.en.eq(Cat(user.write.en for user in users).any()),
            write.addr.eq(one_of(owner, [user.write.addr for user in users])),
            write.data.eq(one_of(owner, [user.write.data for user in users])),
            read.en.eq(Cat(user.read.en for user in users).any()),
            read.addr.eq(one_of(owner, [user.read.addr for user in users])),
        ]
        m.d.comb += [user.read.data.eq(read.data) for user in users]
        return m

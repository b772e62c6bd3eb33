"""The functions that load or store a process's tiles, sized by the plan of its DMA engine."""

from dataclasses import replace

from cosmotron.formats.format import INT32
from cosmotron.hls.addresses import Addresses
from cosmotron.hls.functions import Function, Region, Wire, block
from cosmotron.hls.interface import Interface
from cosmotron.hls.links import ADVANCE, Links, Operand, Source, advance
from cosmotron.hls.operators import HANDING_ON, use_unit
from cosmotron.hls.sizing import PATIENCE, TABLE_SIZES, Adapter, loader_sizes, storer_sizes
from cosmotron.hls.wiring import FULL_RATE, POLLED_DEPTH, Copy
from cosmotron.ops.cost import FETCH_LATENCY
from cosmotron.ops.operation import Load, Store, TileType
from cosmotron.ops.scales import scales_name
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.plan.addressing import table_name
from cosmotron.plan.dma import plan_dma
from cosmotron.plan.geometry import REFERENCE_MEMORY, Geometry
from cosmotron.plan.merged import Merged
from cosmotron.plan.ports import TABLE_PORT, ports_of

_LOOKUP_CYCLES = 4
"""From a row's address to its request: the run of its slot, the comparison and the burst."""


def _merger(merged: Merged, pieces: str, tiles: str) -> str:
    """The class that makes tiles of these pieces."""
    if not (taps := merged.row_taps):
        return f"Stacker<{pieces}, {tiles}>"
    return (
        f"Unroller<{pieces}, {tiles}, /*TRIP_BEATS=*/{merged.trip_beats}, /*TAPS=*/{len(taps)}, "
        f"/*TAP_STEP=*/{taps.step}, /*ROW_STEP=*/{merged.row_step}>"
    )


class Transfer:
    """Like copies of a process that loads or stores."""

    def __init__(self, region: Region, interface: Interface, copies: list[Copy]) -> None:
        self._region, self._interface, self._copies = region, interface, copies
        self._process = process = copies[0].process
        assert isinstance(process.operation, Load | Store)
        self._tensor = process.operation.tensor
        self._dma = plan_dma(region.network, process)
        self._ports = ports_of(region.network, process)
        self._bus = region.network.system.mapping.bus
        self._spell = region.spelling.stream

    def add_loader(self) -> None:
        dma, spell = self._dma, self._spell
        tiles, codes, step = dma.stream, dma.elements.stream, 1
        if dma.kept:
            # A beat's elements must lie in two lines.
            step, tiles = dma.kept.col_step, dma.kept.stream
            fitting = power_of_two(dma.elements.line_elements // step + 1) // 2
            tiles = codes = replace(tiles, lanes=min(tiles.lanes, max(fitting, 1)))
        loaded = self._load("elements", self._tensor, dma.elements, codes, self._ports, step)
        if scales := dma.scales:
            array = scales_name(self._tensor)
            loaded_scales = self._load("scales", array, scales, scales.stream, self._ports[:1])

        function = self._function(role="Sends each tile where it is needed.")
        if dma.merged:
            tiles = (
                dma.merged.stream
                if dma.merged.row_taps
                else replace(dma.merged.stream, lanes=codes.lanes)
            )
        links, beats = Links(function, self._copies), function.reads(loaded)
        finish = [*links.send("y", tiles), ADVANCE]
        function.statements.append(f"Position<{spell(tiles)}> beat;")
        if scales:
            types = ", ".join(map(spell, (scales.stream, codes, tiles)))
            kind = f"ScaleJoiner<{types}, /*ALONG_ROWS=*/{str(dma.blocked_axis == -1).lower()}>"
            held = Operand(function, scales.stream, [Source(function.reads(loaded_scales))])
            joined = f"const {spell(tiles)}::Beat y = unit.work(beat, {beats}.read());"
            use_unit(function, kind, {"unit.a": held}, [joined, *finish])
        elif dma.merged:
            function.statements.append(f"{_merger(dma.merged, spell(codes), spell(tiles))} unit;")
            sent = [f"const {spell(tiles)}::Beat y = unit.take(beat);", *finish]
            shifted = f"if (!unit.can_give()) unit.put({beats}.read());"
            function.walk([shifted, *block("if (unit.can_give())", sent)])
        else:
            function.walk([f"const {spell(tiles)}::Beat y = {beats}.read();", *finish])
        function.loop(FETCH_LATENCY if scales else HANDING_ON)
        function.statements += links.endings

    def add_storer(self) -> None:
        dma, spell = self._dma, self._spell
        function = self._function(role="Gives each beat its place in memory.")
        (operand,) = Links(function, self._copies).operands()
        lines, beat = operand.read("x0"), "x0"
        if self._region.network.system.rounds:
            blank, beat = f"{operand.type}::blank(valid_part(x0))", "y"
            lines.append(f"const {operand.type}::Beat y = start.blank ? {blank} : x0;")
        if dma.scales:
            words = function.wire(f"{operand.type}::Beat", POLLED_DEPTH, "words")
            lines.append(f"{function.writes(words)}.write({beat});")
        place, pieces = self._placed(
            function, "elements", self._tensor, dma.elements, dma.stream, beat
        )
        function.walk(lines + place)
        self._end_pieces(function, pieces, dma.elements)
        engines = [("elements", self._tensor, dma.elements, pieces)]

        if scales := dma.scales:
            array = scales_name(self._tensor)
            function = self._function(
                "scales", role="Gives each tile's scales their place in memory."
            )
            taken = Operand(function, dma.stream, [Source(function.reads(words))])
            place, pieces = self._placed(function, "scales", array, scales, scales.stream, "y")
            work = [f"const {spell(scales.stream)}::Beat y = unit.work(beat);", *place]
            kind = f"ScalePicker<{operand.type}, {spell(scales.stream)}>"
            use_unit(function, kind, {"unit": taken}, work)
            self._end_pieces(function, pieces, scales)
            engines.append(("scales", array, scales, pieces))
        for engine in engines:
            self._store(*engine)

    def _function(self, *part: str, role: str) -> Function:
        places = [copy.place for copy in self._copies]
        return Function(self._region, self._process, places, *part, role=role)

    def _port(self, function: Function, array: str, port: int, adapter: Adapter) -> str:
        writes = not self._dma.loads
        pointers = [self._interface.point(array, port, writes, adapter).name for _ in self._copies]
        return function.takes("BusPort", "port", pointers)

    def _load(
        self,
        part: str,
        array: str,
        geometry: Geometry,
        tiles: Stream,
        ports: tuple[int, ...],
        step: int = 1,
    ) -> Wire:
        """Adds a loader for one array, and gives the stream of its beats."""
        is_table = array == table_name(self._tensor)
        pages = self._load_pages(part, tiles) if self._dma.pages and not is_table else None
        out, line_bytes = self._spell(tiles), geometry.bus // 8
        sizes = TABLE_SIZES if is_table else loader_sizes(geometry, self._bus, len(ports))
        adapter, cache, ring, rows_ahead = sizes
        subject = "page numbers" if is_table else part

        function = self._function(part, "request", role=f"Asks for the {subject}, row by row.")
        addresses = Addresses(function, array, self._dma.merged)
        if is_table:
            lines = addresses.of_page_number()
        else:
            lines = addresses.of_tile(f"{function.reads(pages)}.read().data[0]" if pages else "")
        rows = function.wire(f"Row<{out}>", rows_ahead, part, "rows")
        bursts = [function.wire("Burst", adapter.bursts, part, "bursts", port) for port in ports]
        streams = ", ".join(map(function.writes, [rows, *bursts]))
        function.statements += [
            f"Requests<{out}, /*LINE_BYTES=*/{line_bytes}, /*SLOTS=*/{geometry.slots}, "
            f"/*RUN_COLS=*/{geometry.run_cols},",
            f"         /*CACHE_LINES=*/{cache}, /*BURST_LINES=*/{geometry.burst_lines}, "
            f"/*PATIENCE=*/{PATIENCE}, /*PORTS=*/{len(ports)}> requests;",
            f"Counter<{tiles.tile.rows}> row;",
        ]
        lines.append(f"requests.add(cut, row, {addresses.slot(geometry.panel, 'row')}, {streams});")
        steps = ["row.step()"]
        for axis, offsets in reversed(self._dma.merged.loops if self._dma.merged else ()):
            function.statements.append(f"Counter<{len(offsets)}> along{axis};")
            steps.append(f"along{axis}.step()")
        function.walk([*lines, f"if ({' && '.join(steps)}) at.advance(start);"])
        function.loop(geometry.address_stages + _LOOKUP_CYCLES)
        function.statements.append(f"requests.finish({streams});")

        fetched = []
        depth = self._dma.spread.burst_lines if self._dma.spread else 0
        for port, asked in zip(ports, bursts, strict=True):
            function = self._function(
                part, "fetch", str(port), role=f"Reads the {subject} in bursts."
            )
            fetched.append(
                function.wire(f"Line<{line_bytes}>", depth + FULL_RATE, part, "lines", port)
            )
            pointer = self._port(function, array, port, adapter)
            settings = f"/*OUTSTANDING=*/{adapter.bursts}, /*LATENCY=*/{REFERENCE_MEMORY.latency}"
            function.calls(f"fetch<{settings}>", [asked], fetched[-1:], pointer)

        function = self._function(part, "cut", role=f"Cuts the {subject} out of their lines.")
        beats = function.wire(f"{out}::Beat", POLLED_DEPTH, part, "beats")
        ends = [function.reads(rows), function.writes(beats), *map(function.reads, fetched)]
        function.statements += [
            f"cut_beats<{out}, /*LINE_BYTES=*/{line_bytes}, /*RING_LINES=*/{ring}, "
            f"/*CACHE_LINES=*/{cache}, /*STEP=*/{step}>(",
            f"    /*pad=*/0x{geometry.pad_bits:x}, {', '.join(ends)});",
        ]
        function.stack_bytes = ring * line_bytes
        return beats

    def _load_pages(self, part: str, tiles: Stream) -> Wire:
        """Loads the number of the page of each row of these tiles."""
        numbers = Stream(TileType(tiles.tile.rows, 1, INT32), 1)
        geometry = Geometry(numbers, ((tiles.tile.rows, True), (1, False)), 0, self._bus)
        return self._load(
            f"{part} pages", table_name(self._tensor), geometry, numbers, (TABLE_PORT,)
        )

    def _placed(
        self,
        function: Function,
        part: str,
        array: str,
        geometry: Geometry,
        tiles: Stream,
        beat: str,
    ) -> tuple[list[str], Wire]:
        """The statements that send a beat of these tiles on as a piece of an array."""
        pieces = function.wire(f"Piece<{self._spell(geometry.stream)}>", FULL_RATE, part, "pieces")
        function.statements.append(f"Position<{self._spell(tiles)}> beat;")
        addresses = Addresses(function, array)
        cut, slot = addresses.of_tile(), addresses.slot(geometry.panel, "beat.row")
        write = f"write_piece(cut, {slot}, beat, {beat}, {function.writes(pieces)});"
        return [*cut, write, advance(beat)], pieces

    def _end_pieces(self, function: Function, pieces: Wire, geometry: Geometry) -> None:
        function.loop(geometry.address_stages)
        function.statements.append(f"{function.spelling.name('out', *pieces.stem)}.write({{}});")

    def _store(self, part: str, array: str, geometry: Geometry, pieces: Wire) -> None:
        bus, longest = self._bus // 8, geometry.burst_lines
        adapter, held = storer_sizes(geometry)
        function = self._function(part, "gather", role=f"Joins the {part} into lines.")
        placed = function.wire(f"PlacedLine<{bus}>", FULL_RATE, part, "placed")
        function.calls("gather_lines", [pieces], [placed])

        # Without a panel, a burst's lines wait here until the next one shows that it is whole.
        depth = FULL_RATE + longest * (not geometry.panel)
        lines = function.wire(f"MaskedLine<{bus}>", depth, part, "lines")
        bursts = function.wire("Burst", depth, part, "bursts")
        if geometry.panel:
            runs = f"/*RUNS=*/{held}, /*RUN_LINES=*/{longest}"
            function = self._function(part, "plan", role="Gives each line a place in a run.")
            steps = function.wire(f"RunStep<{bus}>", FULL_RATE, part, "steps")
            vacated = function.wire("uint16_t", held, part, "vacated")
            kind = f"plan_runs</*SLOTS=*/{geometry.slots}, {runs}>"
            function.calls(kind, [placed, vacated], [steps])
            function = self._function(part, "hold", role="Holds the runs until they are whole.")
            function.calls(f"hold_runs<{runs}>", [steps], [vacated, lines, bursts])
            function.stack_bytes = 2 * bus * longest * held
        else:
            function = self._function(part, "join", role="Joins the lines into bursts.")
            function.calls(f"join_lines</*BURST_LINES=*/{longest}>", [placed], [lines, bursts])

        function = self._function(part, "write", role=f"Writes the {part} in bursts.")
        pointer = self._port(function, array, self._ports[0], adapter)
        kind = f"write_bursts</*OUTSTANDING=*/{adapter.bursts}>"
        function.calls(kind, [lines, bursts], [], pointer)

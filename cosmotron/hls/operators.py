"""The loop that does a process's operation, from the templates in `templates/hls/include`."""

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import INT32, Format
from cosmotron.hls.functions import Function, Region, Wire, block
from cosmotron.hls.links import ADVANCE, Links, Operand, Source, advance
from cosmotron.hls.spelling import literal
from cosmotron.hls.wiring import FULL_RATE, Copy
from cosmotron.ir.network import Place, Process
from cosmotron.ops import cost, latency
from cosmotron.ops.operation import (
    Constant,
    Count,
    Elementwise,
    Forward,
    Matmul,
    Parameter,
    Potrf,
    Reduce,
    Transpose,
    Trsm,
)
from cosmotron.ops.stream import Stream, power_of_two

HANDING_ON = 1
"""The depth of a loop that computes nothing: it writes in the cycle after it reads."""


def add_operator(region: Region, copies: list[Copy]) -> None:
    """Adds the function for like copies of a process that neither loads nor stores."""
    process = copies[0].process
    assert process.output
    places, pooled = [copy.place for copy in copies], process.name in region.pooled
    role = "Sends the results of its pool where they are needed." * pooled
    function = Function(region, process, places, role=role)
    links = Links(function, copies)
    if pooled:
        results = Source(function.reads(results_wire(region, process, places)))
        operands = [Operand(function, process.output, [results])]
    else:
        operands = links.operands()
    sends = links.send("y", process.output)
    function.statements.append(f"Position<{region.spelling.stream(process.output)}> beat;")
    function.loop(_work(function, operands, process.output, sends))
    function.statements += links.endings


def results_wire(region: Region, product: Process, places: list[Place]) -> Wire:
    """The stream on which a pool gives a product's results."""
    plan, stem = product.matmul_plan, (product.name, "results")
    names = [region.spelling.name("link", *stem, *place) for place in places]
    # The pool leaves room for a whole pipeline of results.
    depth = max(plan.result_depth, region.pooled[product.name] + plan.output.beats + FULL_RATE)
    return Wire(stem, f"{region.spelling.stream(plan.output)}::Beat", depth, names)


def loop_settings(plan: cost.MatmulPlan) -> str:
    """The arguments of `MatmulLoops` after its tiles."""
    operation = plan.operation
    return (
        f"/*GROUP=*/{operation.group}, /*TRANSPOSE_A=*/{str(operation.transpose_a).lower()}, "
        f"/*TRANSPOSE_B=*/{str(operation.transpose_b).lower()}, /*ADDER_LOOP=*/{plan.adder_loop}"
    )


def use_unit(function: Function, kind: str, operands: dict[str, Operand], work: list[str]) -> None:
    """Lets the loop fill a unit's buffers, which name its operands, and meanwhile do its work."""
    function.statements.append(f"{kind} unit;")
    function.in_loop("const bool can_work = unit.can_work();")
    for port, (buffer, operand) in enumerate(operands.items()):
        operand.fill(buffer, f"x{port}")
    function.walk(work, "can_work")


def _work(function: Function, operands: list[Operand], tiles: Stream, sends: list[str]) -> int:
    """Adds the work to the loop, with `sends` for each beat `y`. Gives the pipeline's depth."""
    process, scope, format = function.process, function.scope(), tiles.tile.format
    operation, inputs, out = process.operation, process.inputs, function.spelling.stream(tiles)
    types = ", ".join([*(operand.type for operand in operands), out])
    buffers = dict(zip(("unit.a", "unit.b"), operands, strict=False))
    ends_early = process.name in function.region.network.ending_early
    finish = [*sends, advance("y") if ends_early else ADVANCE]
    every_cycle = [f"const {out}::Beat y = unit.work(beat);", *finish]

    def when(call: str) -> list[str]:
        return [f"{out}::Beat y;", *block(f"if ({call})", finish)]

    def by_lane(valid: str, value: str, then: list[str] = finish) -> list[str]:
        lines = [f"y.data[0] = {value.replace('@', '0')};"]
        if tiles.lanes > 1:
            each = ["#pragma HLS unroll", f"y.data[lane] = {value.replace('@', 'lane')};"]
            lines = block(f"for (int lane = 0; lane < {tiles.lanes}; ++lane)", each)
        return [f"{out}::Beat y = {out}::blank({valid});", *lines, *then]

    if process.name in function.region.pooled:
        operation = Forward()
    match operation:
        case Forward():
            function.walk([*operands[0].read("y"), *finish])
            return HANDING_ON
        case Elementwise() if cost.quantizes(inputs, tiles):
            kind = f"Quantizer<{_element(format)}, {types}>"
            use_unit(function, kind, {"unit": operands[0]}, every_cycle)
            return cost.elementwise_pipeline(operation, inputs, tiles) - cost.block_beats(tiles)
        case Elementwise():
            names = [f"x{port}" for port in range(len(operands))]
            value = _lane(operation, [f"{name}.data[@]" for name in names], inputs[0], format)
            valid = f"valid_part({', '.join(names)})"
            tall = [name for name, x in zip(names, inputs, strict=True) if x.tile.rows > 1]
            uneven = tall if ends_early and len(tall) > 1 else []
            lines = []
            for operand, name in zip(operands, names, strict=True):
                goes_on = f"ends.goes_on({uneven.index(name)})" if name in uneven else ""
                lines += _shaped(operand, name, tiles, goes_on)
            if uneven:
                function.statements.append(f"EarlyEnds<{len(uneven)}> ends;")
                lines += block("if (ends.all_go_on())", by_lane(valid, value, sends))
                lines.append(f"if (ends.step(beat, {', '.join(uneven)})) at.advance(start);")
            else:
                lines += by_lane(valid, value)
            function.walk(lines)
            return cost.elementwise_pipeline(operation, inputs, tiles)
        case Matmul():
            plan = process.matmul_plan
            kind = (
                f"Matmul<{types},\n         {products_class(plan.dots.factors)}, "
                f"/*PARTIALS=*/{plan.partials},\n         {loop_settings(plan)}>"
            )
            use_unit(function, kind, buffers, when("unit.work(y)"))
            return plan.pipeline
        case Reduce(name=name):
            kind = f"{'Integer' * format.is_integer}Row{name.title()}"
            function.statements.append(f"RowReduction<{kind}, {types}> unit;")
            function.walk([*operands[0].read("x0"), *when("unit.take(x0, y)")])
            whole_row = Stream(inputs[0].tile, power_of_two(inputs[0].tile.cols))
            return cost.reduce_pipeline(operation, whole_row)
        case Transpose():
            use_unit(function, f"Transpose<{types}>", buffers, every_cycle)
            return cost.FETCH_LATENCY
        case Trsm() | Potrf():
            phases = cost.EliminationPlan(operation, tiles)
            loops = {"ROOT": phases.root_loop} if isinstance(operation, Potrf) else {}
            loops |= {"DIVIDE": phases.divide_loop, "UPDATE": phases.update_loop}
            settings = ", ".join(f"/*{name}=*/{cycles}" for name, cycles in loops.items())
            kind = f"{type(operation).__name__}<{types}, {settings}>"
            use_unit(function, kind, buffers, when("unit.work(y)"))
            # A factor passes through one more RAM, which turns its columns into rows.
            return max(loops.values()) - 1 + cost.FETCH_LATENCY * isinstance(operation, Potrf)
        case Constant(value=number):
            function.walk(by_lane("", f"{literal(number, format)} /* {number} */"))
        case Parameter(name=name):
            function.walk(by_lane("", f"start.{function.spelling.symbol(name)}"))
        case Count(start=start, stop=stop):
            valid = "" if stop is None else f"first_elements<{out}>({scope.affine(stop - start)})"
            place = "beat.col(@)" if tiles.tile.rows == 1 else "beat.row"
            value = f"int32_t({place} + {scope.affine(start)})"
            function.walk(by_lane(valid, value if format.is_integer else f"from_integer({value})"))
            return HANDING_ON + (0 if format.is_integer else latency.convert_latency(INT32, format))
    return HANDING_ON


def _shaped(operand: Operand, name: str, result: Stream, goes_on: str) -> list[str]:
    """Reads an operand's beat in the shape of the result. If it may have ended, while `goes_on`."""
    tile = operand.tiles.tile
    if (tile.rows, tile.cols) == (result.tile.rows, result.tile.cols):
        if not goes_on:
            return operand.read(name)
        declared = f"{operand.type}::Beat {name} = {{}};"
        return [declared, *block(f"if ({goes_on})", operand.read_into(name))]
    function, repeater = operand.function, f"{name}_repeated"
    kind = f"Broadcast<{operand.type}, {function.spelling.stream(result)}>"
    function.statements.append(f"{kind} {repeater};")
    is_due = " && ".join(filter(None, [goes_on, f"{repeater}.is_due(beat)"]))
    due = block(f"if ({is_due})", operand.read_into(f"{repeater}.latest"))
    return [*due, f"const auto {name} = {repeater}.beat(beat);"]


def _fields(format: Format) -> str:
    return f"{format.exponent_bits}, {format.fraction_bits}"


def _element(format: Format) -> str:
    """The class that knows a format's bit patterns."""
    if format.is_scaled:
        return f"Mx<{_fields(format)}, {str(format.scale_rule == 'rceil').lower()}>"
    if format.is_integer:
        return f"{'Int' if format.signed else 'Uint'}<{format.bits}>"
    return f"Real<{_fields(format)}>"


def products_class(factors: Factors) -> str:
    """The class that multiplies and adds."""
    operands = f"{_element(factors.a)}, {_element(factors.b)}"
    if factors.is_integer:
        return f"IntegerProducts<{operands}>"
    own = f", {operands}" if factors.widens or factors.is_scaled else ""
    return f"FloatProducts<{_fields(factors.common)}{own}>"


def converted(bits: str, source: Format, target: Format) -> str:
    if source == target:
        return bits
    if source.is_integer and target.is_integer:
        return f"{_element(target)}::saturate({_element(source)}::value({bits}))"
    if source.is_scaled or source.is_integer:
        return f"{_element(source)}::decode({bits})"
    if target.is_integer:
        return f"{_element(target)}::encode({bits})"
    if target.largest_code:
        return f"to_fp8<{_fields(target)}>({bits})"
    return f"convert<{_fields(source)}, {_fields(target)}>({bits})"


def _lane(operation: Elementwise, elements: list[str], first: Stream, result: Format) -> str:
    if operation.name == "convert":
        return converted(elements[0], first.tile.format, result)
    tiles = iter(elements)
    arguments = [next(tiles) if x is None else literal(x, result) for x in operation.immediates]
    if result.is_integer and result != INT32:
        values = ", ".join(f"{_element(result)}::value({bits})" for bits in arguments)
        return f"i_{operation.name}({values}) & {_element(result)}::kMask"
    return f"{'i' if result.is_integer else 'f'}_{operation.name}({', '.join(arguments)})"

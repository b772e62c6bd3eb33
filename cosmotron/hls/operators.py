"""The C++ statement that does a process's work on one tile.

It calls the templates in `templates/hls/include`, and moves beats through the lambdas `read0`,
`read1`, ... and `write` that surround it.
"""

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import Format
from cosmotron.hls.interface import further_pointers
from cosmotron.hls.spelling import FunctionScope, literal
from cosmotron.hls.transfers import transfer
from cosmotron.ir.network import Network, Process
from cosmotron.ops.cost import factors_of, quantizes
from cosmotron.ops.operation import (
    Constant,
    Count,
    Elementwise,
    Forward,
    Load,
    Matmul,
    Parameter,
    Potrf,
    Reduce,
    Store,
    Transpose,
    Trsm,
)
from cosmotron.poly.affine import Affine


def statement(process: Process, network: Network, scope: FunctionScope) -> str:
    operation, system = process.operation, network.system
    inputs = [scope.spelling.stream(stream) for stream in process.inputs]
    if isinstance(operation, Store):
        return transfer(operation, inputs[0], system, scope, [])

    assert process.output is not None
    output, tile = scope.spelling.stream(process.output), process.output.tile
    types = ", ".join([*inputs, output])
    ports = ", ".join([*(f"read{port}" for port in range(len(inputs))), "write"])
    match operation:
        case Forward():
            return f"hand_on<{output}>({ports});"
        case Elementwise() if quantizes(process.inputs, process.output):
            return f"quantize<{_element(tile.format)}, {types}>({ports});"
        case Elementwise():
            formats = [stream.tile.format for stream in process.inputs]
            function = _lane_function(operation, formats, tile.format)
            operands = (f"broadcast<{name}, {output}>(read{n})" for n, name in enumerate(inputs))
            arguments = ",\n    ".join([function, "write", *operands])
            return f"elementwise<{output}>(\n    {arguments});"
        case Matmul():
            transposed = f"{operation.transpose_a}, {operation.transpose_b}".lower()
            format = products_class(factors_of(process.inputs))
            shape = f"{format}, {operation.group}, {operation.lanes}, {transposed}"
            return f"matmul<{types},\n       {shape}>({ports});"
        case Reduce(name=name):
            kind = "IntegerRow" if tile.format.is_integer else "Row"
            return f"reduce_rows<{kind}{name.title()}, {types}>({ports});"
        case Transpose():
            return f"transpose<{types}>({ports});"
        case Trsm():
            return f"trsm<{types}>({ports});"
        case Potrf():
            return f"potrf<{types}>({ports});"
        case Constant(value=value):
            return f"fill<{output}>({literal(value, tile.format)}, write);  // {value}"
        case Parameter(name=name):
            return f"fill<{output}>(start.{scope.spelling.symbol(name)}, write);"
        case Count(start=start, stop=stop):
            length = Affine.of(tile.rows * tile.cols) if stop is None else stop - start
            shape = f"{output}, {str(not tile.format.is_integer).lower()}"
            return f"count_from<{shape}>({scope.affine(start)}, {scope.affine(length)}, write);"
        case Load():
            return transfer(operation, output, system, scope, further_pointers(network, process))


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


def _lane_function(operation: Elementwise, formats: list[Format], result: Format) -> str:
    names = [f"x{port}" for port in range(len(formats))]
    if operation.name == "convert":
        value = converted(names[0], formats[0], result)
    else:
        tiles = iter(names)
        arguments = [next(tiles) if x is None else literal(x, result) for x in operation.immediates]
        prefix = "i" if result.is_integer else "f"
        value = f"{prefix}_{operation.name}({', '.join(arguments)})"
    return f"[]({', '.join(f'uint32_t {name}' for name in names)}) {{ return {value}; }}"

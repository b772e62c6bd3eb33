"""The C++ statement that does a process's work on one tile.

It calls the templates in `templates/hls/include`, and moves beats through the lambdas `read0`,
`read1`, ... and `write` that surround it.
"""

from cosmotron.affine import Affine
from cosmotron.formats.format import FP32, Format
from cosmotron.hls.interface import stride_names
from cosmotron.hls.spelling import Scope, literal
from cosmotron.lang.system import System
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
from cosmotron.schedule.network import Process


def statement(process: Process, system: System, scope: Scope) -> str:
    operation = process.operation
    inputs = [scope.spelling.stream(stream) for stream in process.inputs]
    if isinstance(operation, Store):
        return f"{_cut(operation, system, scope)}\nstore<{inputs[0]}>(tensor, cut, read0);"

    assert process.output is not None
    output, tile = scope.spelling.stream(process.output), process.output.tile
    types = ", ".join([*inputs, output])
    ports = ", ".join([*(f"read{port}" for port in range(len(inputs))), "write"])
    match operation:
        case Forward():
            return f"hand_on<{output}>({ports});"
        case Elementwise():
            formats = [stream.tile.format for stream in process.inputs]
            function = _lane_function(operation, formats, tile.format)
            operands = (f"broadcast<{name}, {output}>(read{n})" for n, name in enumerate(inputs))
            arguments = ",\n    ".join([function, "write", *operands])
            return f"elementwise<{output}>(\n    {arguments});"
        case Matmul():
            turned = f"{operation.transpose_a}, {operation.transpose_b}".lower()
            format = _fields(process.inputs[0].tile.format)
            shape = f"{format}, {operation.group}, {operation.lanes}, {turned}"
            return f"matmul<{types},\n       {shape}>({ports});"
        case Reduce(name=name):
            return f"reduce_rows<Row{name.title()}, {types}>({ports});"
        case Transpose():
            return f"transpose<{types}>({ports});"
        case Trsm():
            return f"trsm<{types}>({ports});"
        case Potrf():
            return f"potrf<{types}>({ports});"
        case Constant(value=value):
            return f"fill<{output}>({literal(value, tile.format)}, write);  // {value}"
        case Parameter(name=name):
            bits = f"start.{scope.spelling.symbol(name)}"
            bits = f"from_integer({bits})" if system.params[name].integer else bits
            return f"fill<{output}>({_converted(bits, FP32, tile.format)}, write);"
        case Count(start=start, stop=stop):
            length = Affine.of(tile.rows * tile.cols) if stop is None else stop - start
            return f"count_from<{output}>({scope.affine(start)}, {scope.affine(length)}, write);"
        case Load(tensor=name):
            outside = system.tensors[name].pad
            pad = literal(0.0 if outside is None else outside, tile.format)
            return f"{_cut(operation, system, scope)}\nload<{output}>(tensor, cut, {pad}, write);"


def _fields(format: Format) -> str:
    return f"{format.exponent_bits}, {format.fraction_bits}"


def _converted(bits: str, source: Format, target: Format) -> str:
    return f"convert<{_fields(source)}, {_fields(target)}>({bits})"


def _lane_function(operation: Elementwise, formats: list[Format], result: Format) -> str:
    names = [f"x{port}" for port in range(len(formats))]
    if operation.name == "convert":
        value = _converted(names[0], formats[0], result)
    else:
        tiles = iter(names)
        arguments = [next(tiles) if x is None else literal(x, FP32) for x in operation.immediates]
        value = f"f_{operation.name}({', '.join(arguments)})"
    return f"[]({', '.join(f'uint32_t {name}' for name in names)}) {{ return {value}; }}"


def _cut(operation: Load | Store, system: System, scope: Scope) -> str:
    """Declares `cut`, the tile's place in its tensor. A vector is a matrix of one row."""
    tensor = system.tensors[operation.tensor]
    strides = stride_names(tensor, scope.spelling)
    sizes = [system.sizes[name] for name in tensor.shape]
    starts = [scope.affine(window.start) for window in operation.windows]
    extents = [scope.affine(Affine.of(size.value if size.fixed else size.name)) for size in sizes]
    windows = [
        f"Window{{{start}, {extent}, {str(window.fill).lower()}}}"
        for start, extent, window in zip(starts, extents, operation.windows, strict=True)
    ]
    offsets = [f"Index({at}) * {stride}" for at, stride in zip(starts[:-2], strides, strict=False)]
    members = [
        " && ".join(f"{window}.holds(0)" for window in windows[:-2]) or "true",
        " + ".join(offsets) or "0",
        strides[-1] if strides else "0",
        *(["Window{0, 1, false}"] * 2 + windows)[-2:],
    ]
    return "const Cut cut = {\n    " + ",\n    ".join(members) + "};"

"""The C++ statements that load or store one tile."""

from dataclasses import replace

from cosmotron.formats.format import MX_BLOCK
from cosmotron.hls.interface import extent_symbol, stride_names
from cosmotron.hls.spelling import FunctionScope, literal
from cosmotron.ir.system import System
from cosmotron.ops.operation import Load, Store, Window
from cosmotron.ops.scales import in_scale_order, scale_windows, scales_name
from cosmotron.plan.addressing import addressed_sizes, paging_of
from cosmotron.poly.affine import Affine

_PAGE, _IN_PAGE = "page.number", "page.extent"


def transfer(
    operation: Load | Store, tiles: str, system: System, scope: FunctionScope, further: list[str]
) -> str:
    """`further` names the other pointers of a load that is spread over ports."""
    tensor, loads = system.tensors[operation.tensor], isinstance(operation, Load)
    extents = [_extent(system, size) for size in addressed_sizes(system, tensor.name)]
    windows, lines = operation.windows, []
    strides = stride_names(system, tensor.name, scope.spelling)
    paging = paging_of(system, tensor.name)
    if not paging:
        lines.append(_cut("cut", windows, extents, strides, scope))
    elif paging.length % windows[paging.axis].length:
        # `PagedCut` finds each row's page, from a cut that takes all rows to be in the first.
        lines.append(_cut("whole", (Window(Affine(), 1), *windows), extents, strides, scope))
        lines.append(f"const PagedCut cut = {{whole, pages, {paging.length}, {strides[0]}}};")
    else:
        along = windows[paging.axis]
        place = f"{scope.affine(along.start)}, {scope.affine(extents[1 + paging.axis])}"
        lines.append(scope.declare(_PAGE, f"page_number(pages, {place}, {paging.length})"))
        lines.append(scope.declare(_IN_PAGE, f"page_extent({place}, {paging.length})"))
        within = replace(along, start=along.start % paging.length)
        kept = (within if axis == paging.axis else window for axis, window in enumerate(windows))
        windows = (Window(Affine.of(_PAGE), 1), *kept)
        extents[1 + paging.axis] = Affine.of(_IN_PAGE)
        lines.append(_cut("cut", windows, extents, strides, scope))
    port = "write" if loads else "read0"
    if system.rounds and not loads:
        port = f"zeroed<{tiles}>(read0, start.blank)"
    if not tensor.format.is_scaled:
        pad = literal(0.0 if tensor.pad is None else tensor.pad, tensor.format)
        if further:
            pointers = ", ".join(["tensor", *further])
            return "\n".join([*lines, f"load_spread<{tiles}>(cut, {pad}, {port}, {pointers});"])
        call = f"load<{tiles}>(tensor, cut, {pad}, " if loads else f"store<{tiles}>(tensor, cut, "
        return "\n".join([*lines, f"{call}{port});"])

    axis = tensor.blocked_axis
    extents = in_scale_order(extents, axis, Affine.of(1))
    extents[-2] = (extents[-2] + (MX_BLOCK - 1)) // MX_BLOCK
    strides = stride_names(system, scales_name(tensor.name), scope.spelling) or ["1"]
    lines.append(_cut("scale_cut", scale_windows(windows, axis), extents, strides, scope))
    function = f"load_mx<{tiles}, {str(axis == -1).lower()}>" if loads else f"store_mx<{tiles}>"
    return "\n".join([*lines, f"{function}(tensor, cut, scales, scale_cut, {port});"])


def size_of(system: System, name: str) -> Affine:
    """A size as a number if it is fixed, and else as its symbol."""
    return Affine.of(system.sizes[name].value if system.sizes[name].fixed else name)


def _extent(system: System, name: str) -> Affine:
    return Affine.of(extent_symbol(name)) if name in system.round_sizes else size_of(system, name)


def _cut(
    name: str,
    cuts: tuple[Window, ...],
    extents: list[Affine],
    strides: list[str],
    scope: FunctionScope,
) -> str:
    """Declares a tile's place in an array. A vector is a matrix of one row."""
    starts = [scope.affine(window.start) for window in cuts]
    windows = [
        f"Window{{{start}, {scope.affine(extent)}, {str(window.fill).lower()}"
        f"{f', {window.step}' * (window.step > 1)}}}"
        for start, extent, window in zip(starts, extents, cuts, strict=True)
    ]
    offsets = [f"Index({at}) * {stride}" for at, stride in zip(starts[:-2], strides, strict=False)]
    members = [
        " && ".join(f"{window}.holds(0)" for window in windows[:-2]) or "true",
        " + ".join(offsets) or "0",
        strides[-1] if strides else "0",
        *(["Window{0, 1, false}"] * 2 + windows)[-2:],
    ]
    return f"const Cut {name} = {{\n    " + ",\n    ".join(members) + "};"

"""`mapping.merge`: a product that is summed over several indices becomes one longer product.

In `sum(r, sum(c, X[p + r, q, c] @ F[r,c,k]))` each `@` has only as many terms as `c` has values.
Merged, the sums and their indices go, and each operand has a term for every `(r, c)`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from cosmotron.errors import CosmotronError, suggest
from cosmotron.inputs import limits
from cosmotron.inputs.located import Located
from cosmotron.lang.equations.builder import TileAxis, TileShape
from cosmotron.lang.equations.scope import Scope
from cosmotron.lang.equations.syntax import Statement, Syntax
from cosmotron.lang.spec.schema import Spec
from cosmotron.ops.operation import Window
from cosmotron.poly.affine import Affine

_LEAVE_OUT = "Leave mapping.merge out."


def check_merge(spec: Spec, root: Located, domain: Syntax | None) -> None:
    merge, node = spec.mapping.merge, root.at("mapping", "merge")
    laid_out = (*(spec.mapping.space or ()), *(spec.mapping.order or ()), *spec.mapping.block)
    for number, index in enumerate(merge):
        place = node.at(number).position
        if index not in spec.indices:
            raise CosmotronError(f"unknown index '{index}'", place, suggest(index, spec.indices))
        if index in merge[:number]:
            raise CosmotronError(f"index {index} is listed twice", place, "List it once.")
        if index in laid_out:
            remedy = "Take it out of `space`, `order` and `block`."
            raise CosmotronError(f"{index} is merged, so it has no loop", place, remedy)
        if spec.mapping.tile.get(size := spec.indices[index], 1) > 1:
            remedy = f"Set the tile of {size} to 1."
            raise CosmotronError(f"{index} is merged, so it has no tiles", place, remedy)
        if domain and index in domain.names():
            raise CosmotronError(f"{index} is merged, but the domain bounds it", place, _LEAVE_OUT)
    if merge and not 1 < len(merge) < len(spec.indices):
        remedy = "List two indices or more, but not all of them."
        raise CosmotronError(f"`merge` lists {', '.join(merge)}", node.position, remedy)


def without_sums(statement: Statement, merge: Sequence[str]) -> Statement:
    """The equation without its sums over the merged indices, which are left only in subscripts."""

    def rewritten(syntax: Syntax, in_operand: bool = False) -> Syntax:
        if syntax.kind == "access" and in_operand:
            return syntax
        if syntax.kind == "name" and syntax.text in merge:
            sums = (
                "".join(f"sum({index}, " for index in merge) + "A[...] @ B[...]" + ")" * len(merge)
            )
            cause = f"{syntax.text} is merged, so it can stand only in the subscripts of {sums}"
            raise syntax.error(cause, _LEAVE_OUT)
        if product := _summed_product(syntax, merge):
            return replace(product, children=tuple(rewritten(c, True) for c in product.children))
        # Any other call, and a further product, could mix the terms.
        by_element = syntax.kind in ("unary", "binary", "transpose") and syntax.text != "@"
        inside = in_operand and (by_element or syntax.is_call("narrow"))
        return replace(syntax, children=tuple(rewritten(c, inside) for c in syntax.children))

    if not merge:
        return statement
    for side in filter(None, (statement.target, statement.condition)):
        rewritten(side)
    return replace(statement, value=rewritten(statement.value))


def _summed_product(syntax: Syntax, merge: Sequence[str]) -> Syntax | None:
    """The `@` inside nested sums over just these indices, if both its operands depend on them."""
    left = set(merge)
    while syntax.is_call("sum") and len(syntax.children) == 2 and syntax.children[0].text in left:
        left.remove(syntax.children[0].text)
        syntax = syntax.children[1]
    if left or syntax.kind != "binary" or syntax.text != "@":
        return None
    return syntax if all(merge[-1] in operand.names() for operand in syntax.children) else None


def merged_tile(
    access: Syntax, windows: Sequence[Window], shape: TileShape, scope: Scope
) -> tuple[tuple[Window, ...], TileShape]:
    """A tile whose windows still start at the merged indices, with taps in their place."""
    tapped = [_with_taps(window, scope) for window in windows]
    order = [name for w in windows for name in sorted(w.start.symbols & scope.merged.keys())]
    axes, (*_, innermost) = [n for n, w in enumerate(tapped) if w.taps], scope.merged.values()
    channels = tapped[axes[-1]] if axes else None
    if not (
        order == list(scope.merged)
        and len(axes) == len(order)
        and channels
        and axes[-1] >= len(windows) - 2
        and channels.length == channels.taps.step == 1
    ):
        cause = f"{access.text} cannot be read with {', '.join(scope.merged)} merged"
        remedy = (
            "Each must run forward along an axis of its own, in that order, and the last in steps "
            f"of 1 along one of the last two. Or else: {_LEAVE_OUT.lower()}"
        )
        raise access.error(cause, remedy)
    if shape.format.is_scaled:
        raise access.error(f"the MX blocks of {access.text} cannot be merged", _LEAVE_OUT)
    terms = TileAxis(math.prod(len(tapped[axis].taps) for axis in axes), innermost)
    if not tapped[-1].taps:
        return tuple(tapped), replace(shape, rows=terms)
    rows = tapped[-2]
    held = terms.length // max(len(rows.taps), 1) * rows.tap_reach
    if held > limits.MERGED_ELEMENTS:
        cause = f"a merged row of {access.text} spans {held} elements"
        raise access.error(f"{cause}, past the limit of {limits.MERGED_ELEMENTS}", "Merge fewer.")
    # The loader gives such a tile whole, and `edge_tiles` cuts it where its index ends.
    moving = sorted(rows.start.symbols & scope.indices.keys())
    if rows.length > 1 and rows.span is None:
        if len(moving) != 1 or rows.start != Affine.of(moving[0]) * rows.length:
            raise access.error(f"the rows of {access.text} need one index to be merged", _LEAVE_OUT)
        rows = replace(rows, span=scope.extent(scope.indices[moving[0]]) - rows.start)
    tapped[-2] = replace(rows, fill=rows.length > 1)
    return tuple(tapped), replace(shape, cols=terms)


def check_contraction(product: Syntax, a: TileShape, b: TileShape, scope: Scope) -> None:
    """Only the axis that `@` sums along may stand for the sums that were taken away."""
    if not scope.merged or not all(scope.merged.keys() & c.names() for c in product.children):
        return
    *_, (index, size) = scope.merged.items()
    others = (axis.size for axis in (a.rows, b.cols) if axis.length > 1)
    if not a.cols.size == b.rows.size == size or size in others:
        raise product.error(f"{index} is merged, but this `@` does not sum along it", _LEAVE_OUT)


def _with_taps(window: Window, scope: Scope) -> Window:
    for index, step in window.start.terms:
        if index in scope.merged and step > 0 and index not in window.start.divided_symbols:
            taps = range(0, scope.sizes[scope.merged[index]].value * step, step)
            return replace(window, start=window.start.substitute({index: 0}), taps=taps)
    return window

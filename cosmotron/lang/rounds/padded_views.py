"""Writes a window onto a padded tensor out in the equations.

A view is an address and strides, which cannot leave its tensor. A subscript with `element` can, and
then reads the pad value.
"""

from collections.abc import Mapping
from dataclasses import replace

from cosmotron.inputs.located import Located
from cosmotron.lang.equations.scope import check_rank
from cosmotron.lang.equations.syntax import Statement, Syntax, parse_recurrences
from cosmotron.lang.spec.schema import Spec


def padded_windows(spec: Spec, root: Located) -> dict[str, Statement]:
    """All the views by name, if each is a window onto a padded input and there are no rounds."""
    views = parse_recurrences(root.at("views")) if spec.views and not spec.for_each else []
    return {v.target.text: v for v in views} if all(_is_window(v, spec) for v in views) else {}


def _is_window(view: Statement, spec: Spec) -> bool:
    target, source = view.target, view.value
    if view.condition or not (target.kind == source.kind == "access" and source.text in spec.pad):
        return False
    if not all(axis.text == "<" and axis.children[0].kind == "name" for axis in target.children):
        return False
    axes = {axis.children[0].text for axis in target.children}
    parts = [part for subscript in source.children for part in subscript.walk()]
    overlaps = any(len(axes.intersection(subscript.names())) > 1 for subscript in source.children)
    looks_up = any(part.kind in ("access", "call") for part in parts)
    return not looks_up and (overlaps or any(part.text == "-" for part in parts))


def written_out(statement: Statement, views: Mapping[str, Statement]) -> Statement:
    """The equation with each read of one of these views as a read of its tensor."""

    def rewritten(syntax: Syntax) -> Syntax:
        if syntax.kind != "access" or syntax.text not in views:
            return replace(syntax, children=tuple(map(rewritten, syntax.children)))
        view = views[syntax.text]
        check_rank(syntax, [axis.children[1].text for axis in view.target.children])
        axes = (axis.children[0].text for axis in view.target.children)
        given = dict(zip(axes, syntax.children, strict=True))
        subscripts = tuple(_subscript(part, given) for part in view.value.children)
        return replace(syntax, text=view.value.text, children=subscripts)

    return replace(statement, value=rewritten(statement.value)) if views else statement


def _subscript(written: Syntax, given: Mapping[str, Syntax]) -> Syntax:
    def substituted(syntax: Syntax) -> Syntax:
        if syntax.kind != "name" or syntax.text not in given:
            return replace(syntax, children=tuple(map(substituted, syntax.children)))
        if (index := given[syntax.text]).kind != "name":
            remedy = "Give it a bare index, or read the tensor itself with element(...)."
            raise index.error(f"the axis {syntax.text} of this view slides over its tensor", remedy)
        return index

    if written.kind == "name" and written.text in given:
        return given[written.text]
    return Syntax("call", "element", (substituted(written),), written.position)

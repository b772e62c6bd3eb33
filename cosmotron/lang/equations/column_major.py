"""Treats a column-major tensor as its row-major transpose, with `.T` on every access."""

from collections.abc import Collection
from dataclasses import replace

from cosmotron.errors import CosmotronError
from cosmotron.inputs.located import Located
from cosmotron.lang.equations.scope import require_known
from cosmotron.lang.equations.syntax import Statement, Syntax
from cosmotron.lang.spec.schema import COLUMN_MAJOR, Spec


def column_major(spec: Spec, root: Located) -> list[str]:
    shapes, node = spec.inputs | spec.outputs, root.at("mapping", "layout")
    require_known(spec.mapping.layout, shapes, "tensor", node)
    names = [name for name, layout in spec.mapping.layout.items() if layout == COLUMN_MAJOR]
    for name in names:
        if len(shapes[name]) < 2:
            cause = f"{name} is a vector, so it has no columns"
            raise CosmotronError(cause, node.at(name).key, "Remove this entry.")
    return names


def as_in_memory(spec: Spec, transposed: Collection[str]) -> Spec:
    shapes = {
        key: {
            name: [*shape[:-2], shape[-1], shape[-2]] if name in transposed else shape
            for name, shape in getattr(spec, key).items()
        }
        for key in ("inputs", "outputs")
    }
    return spec.model_copy(update=shapes)


def transposed_back(statement: Statement, transposed: Collection[str]) -> Statement:
    def rewritten(syntax: Syntax) -> Syntax:
        if syntax.kind == "access" and syntax.text in transposed:
            return _transposed(swapped(syntax))
        return replace(syntax, children=tuple(map(rewritten, syntax.children)))

    target, value = statement.target, rewritten(statement.value)
    if target.kind == "access" and target.text in transposed:
        target, value = swapped(target), _transposed(value)
    return replace(statement, target=target, value=value)


def swapped(access: Syntax) -> Syntax:
    """The access with its last two subscripts the other way round."""
    return replace(access, children=access.children[:-2] + access.children[-2:][::-1])


def _transposed(value: Syntax) -> Syntax:
    return Syntax("transpose", ".T", (value,), value.position)

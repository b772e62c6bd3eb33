"""Infers each variable's tile type, and gives every equation exactly its target's type."""

import heapq
from collections import defaultdict
from dataclasses import replace

from cosmotron.errors import CosmotronError
from cosmotron.inputs import limits
from cosmotron.ir.system import Equation, Expression
from cosmotron.lang.equations.builder import TileBuilder, TileShape
from cosmotron.lang.equations.lowering import Lowering, Untyped, memory_tile
from cosmotron.lang.equations.mx_axes import Contractions, blocked_tensors
from cosmotron.lang.equations.rules import Rule
from cosmotron.lang.equations.scope import Scope
from cosmotron.lang.equations.syntax import Syntax
from cosmotron.ops.operation import Store, TileType, Window
from cosmotron.poly.affine import Affine


def check_types(rules: list[Rule], scope: Scope) -> tuple[dict[str, TileType], list[Equation]]:
    """The variables' types and the typed equations.

    It also sets the blocked axes of MX tensors, and the formats that the mapping leaves open.
    """
    shapes, contractions = _infer(rules, scope)
    builder = TileBuilder(scope, True, contractions)
    equations = [_equation(rule, builder, shapes) for rule in rules]
    scope.tensors = blocked_tensors(scope, equations, contractions)
    names = dict.fromkeys(rule.target for rule in rules if isinstance(rule.target, str))
    return {name: shapes[name].type for name in names}, equations


def _infer(rules: list[Rule], scope: Scope) -> tuple[dict[str, TileShape], Contractions]:
    """Widens the variables' shapes until all rules fit. They only grow, so this ends."""
    builder = TileBuilder(scope, False, Contractions())
    shapes: dict[str, TileShape] = {}
    readers: dict[str, set[int]] = defaultdict(set)
    for number, rule in enumerate(rules):
        for part in rule.value.walk():
            if part.kind in ("call", "read"):
                readers[part.text].add(number)
    # Sweeps through the rules from first to last, which skip those whose operands are unchanged.
    due = [(0, number) for number in range(len(rules))]
    waiting = set(range(len(rules)))
    while due:
        sweep, number = heapq.heappop(due)
        waiting.remove(number)
        if name := _widen(rules[number], builder, shapes):
            for reader in readers[name] - waiting:
                heapq.heappush(due, (sweep + (reader <= number), reader))
            waiting |= readers[name]
    return shapes, builder.contractions


def _widen(rule: Rule, builder: TileBuilder, shapes: dict[str, TileShape]) -> str | None:
    """Makes a variable's shape hold what this rule gives it. Names the variable if it changed."""
    try:
        given = builder.shape(Lowering(builder, shapes).value(rule.value))
    except Untyped:
        return None
    scope = builder.scope
    if not isinstance(rule.target, str):
        output = scope.tensors[rule.target.text]
        if scope.follows_its_values(output.name):
            format = scope.wide(output.format, given.format)
            scope.tensors[output.name] = replace(output, format=format)
        return None
    before = shapes.get(rule.target)
    known = before or given
    formats = {known.format, given.format}
    shapes[rule.target] = replace(
        builder.broadcast(known, given, rule.position, "the cases"),
        format=known.format if len(formats) == 1 else scope.wide(*formats),
        origins=known.origins | given.origins,
    )
    return None if shapes[rule.target] == before else rule.target


def _equation(rule: Rule, builder: TileBuilder, shapes: dict[str, TileShape]) -> Equation:
    try:
        value = Lowering(builder, shapes).value(rule.value)
    except Untyped as untyped:
        read = untyped.read
        remedy = f"Add an equation for {read.text}'s first point that does not lead back to it."
        raise read.error(f"no equation gives {read.text} a value to start from", remedy) from None
    target: str | Store
    if isinstance(rule.target, Syntax):
        windows, shape = memory_tile(rule.target, builder.scope)
        target = Store(rule.target.text, windows)
        _check_whole_bytes(rule.target, windows[-1], builder.scope)
        given = builder.shape(value)
        if shape.rows.length == given.cols.length == 1 and shape.cols.length > 1:
            value = builder.transpose(value)
        holder = f"a tile of {rule.target.text} is {shape}"
    else:
        target, shape = rule.target, shapes[rule.target]
        holder = f"another equation makes {rule.target} {shape}"
    given = builder.shape(value)
    for ours, theirs in ((given.rows, shape.rows), (given.cols, shape.cols)):
        if ours.length > 1:
            builder.match(ours, theirs, rule.position, f"the value is {given}, but {holder}")
    if rule.reduction:
        _check_terms(rule.reduction, shape, builder.scope)
    expression = builder.coerce(value, shape, rule.value.position)
    _check_extent(expression, rule)
    return Equation(target, rule.guard, expression, rule.statement.text, rule.position)


def _check_whole_bytes(access: Syntax, window: Window, scope: Scope) -> None:
    """Refuses tiles of an output that share a byte, of which memory cannot write a half."""
    tensor = scope.tensors[access.text]
    size, packed = scope.sizes[tensor.shape[-1]], tensor.format.packed
    is_whole_axis = size.fixed and window.length >= size.value
    if window.start % packed != Affine() or (window.length % packed and not is_whole_axis):
        raise access.error(
            f"tiles of {window.length} along {size.name} share bytes of {tensor.name}, which is "
            f"{tensor.format}",
            f"Give {size.name} an even tile, as with --set mapping.tile.{size.name}="
            f"{window.length + window.length % 2}, and no odd offset in elements.",
        )


def _check_terms(reduction: Syntax, shape: TileShape, scope: Scope) -> None:
    """Refuses terms that lie along the reduced size: a short last tile would cut the sum."""
    index = reduction.children[0].text
    size = scope.indices[index]
    if scope.sizes[size].fixed or list(scope.indices.values()).count(size) > 1:
        return
    for axis, prefix in ((shape.cols, "row"), (shape.rows, "col")):
        if axis.size == size and axis.length > 1:
            name = reduction.text
            cause = f"the terms of this {name} run along {size}, so the last may be a smaller tile"
            remedy = f"Reduce inside each tile first: {name}({index}, {prefix}{name}(...))."
            raise reduction.error(cause, remedy)


def _check_extent(expression: Expression, rule: Rule) -> None:
    """Refuses too large an equation. Lowering can make it much larger than its text."""
    level, count = [expression], 0
    for _ in range(3 * limits.EXPRESSION_DEPTH):
        count += len(level)
        level = [operand for part in level for operand in part.operands]
        if count > limits.OPERATIONS or not level:
            break
    if level or count > limits.OPERATIONS:
        cause = (
            f"the equation is too large: over {limits.OPERATIONS} operators, or too long a chain"
        )
        raise CosmotronError(cause, rule.position, "Give a part of it a variable of its own.")

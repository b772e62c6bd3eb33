"""Checks a merged mapping against the names that its spec declares."""

import math

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.inputs import limits
from cosmotron.inputs.located import Located
from cosmotron.ir.system import SpaceTime
from cosmotron.lang.equations.scope import Scope, require_known


def space_time(scope: Scope) -> SpaceTime:
    keys, node = scope.spec.mapping, scope.root.at("mapping")
    space, array = keys.space, keys.array
    if space is None:
        # This stands in until a mapping is chosen.
        space = list(scope.indices)[: len(array or [1])]
        array = array or [1]
    elif array is None:
        remedy = f"Add `array: {[4] * len(space)}` under `mapping`: the PEs along each index."
        raise CosmotronError("the mapping has no `array`", node.key, remedy)
    _check_indices(space, node.at("space"), scope)
    _check_array(space, array, node)
    if keys.order is not None:
        _check_indices(keys.order, node.at("order"), scope)
        if missing := [index for index in scope.indices if index not in keys.order]:
            cause = f"`order` leaves out {', '.join(missing)}"
            remedy = "List every index, outermost first."
            raise CosmotronError(cause, node.at("order").position, remedy)
    require_known(keys.move, scope.spec.inputs, "input", node.at("move"))
    require_known(keys.block, scope.indices, "index", node.at("block"))
    require_known(keys.limits, scope.spec.sizes, "size", node.at("limits"))
    if isinstance(keys.multipliers, dict):
        targets = [*scope.variables, *scope.spec.outputs]
        require_known(keys.multipliers, targets, "variable", node.at("multipliers"))
    if isinstance(keys.ports, dict):
        _check_ports(keys.ports, node.at("ports"), [*scope.spec.inputs, *scope.spec.outputs])
    return SpaceTime(
        space=tuple(space),
        array=tuple(array),
        format=scope.format,
        style=keys.style,
        move=keys.move,
        order=None if keys.order is None else tuple(keys.order),
        block=keys.block,
        share=keys.share,
        lanes=keys.lanes,
        buffers=keys.buffers,
        operand_rate=keys.operand_rate,
        bus=keys.bus,
        ports=keys.ports,
        panel_lines=keys.panel_lines,
        limits=keys.limits,
        clock=keys.clock,
        device=keys.device,
        origins=_origins(node) if scope.root.get("mapping") else {},
    )


def _check_indices(names: list[str], node: Located, scope: Scope) -> None:
    for number, name in enumerate(names):
        place = node.at(number).position
        if name not in scope.indices:
            along = [index for index, size in scope.indices.items() if size == name]
            remedy = suggest(along[0] if along else name, scope.indices)
            raise CosmotronError(f"unknown index '{name}'", place, remedy)
        if name in names[:number]:
            raise CosmotronError(f"index {name} is listed twice", place, "List it once.")


def _check_array(space: list[str], array: list[int], node: Located) -> None:
    space_at, array_at = node.at("space").position, node.at("array").position
    if not 1 <= len(space) <= 2:
        cause = f"`space` lists {len(space)} indices"
        raise CosmotronError(cause, space_at, "Lay one or two out over PEs; the rest run in time.")
    if len(space) != len(array):
        cause = (
            f"`space` is [{', '.join(space)}], but `array` is {array} (from {array_at}); "
            "they need the same number of entries"
        )
        example = [*array, 4, 4][: len(space)]
        remedy = f"Give the PEs along each space index, such as `array: {example}`."
        raise CosmotronError(cause, space_at, remedy)
    if math.prod(array) > limits.PES:
        cause = f"an array of {math.prod(array)} PEs is past the limit of {limits.PES}"
        raise CosmotronError(cause, array_at, "Use a smaller one; longer extents fold onto it.")


def _check_ports(ports: dict[str, int], node: Located, tensors: list[str]) -> None:
    require_known(ports, tensors, "tensor", node)
    used = {ports.get(name, 0) for name in tensors}
    for name, number in ports.items():
        if unused := sorted(set(range(number)) - used):
            cause = f"{name} is on port {number}, but no tensor is on port {unused[0]}"
            remedy = "Number the ports from 0, without gaps."
            raise CosmotronError(cause, node.at(name).position, remedy)


def _origins(mapping: Located) -> dict[str, Position]:
    """Where each key that the mapping gives was written, for messages that point at it."""
    origins: dict[str, Position] = {}
    for key, node in mapping.value.items():
        if key == "styles" or node.value is None:
            continue
        if isinstance(node.value, dict):
            entries = node.value.items()
            origins |= {f"{key}.{k}": v.position for k, v in entries if v.value is not None}
        else:
            origins[key] = node.position
    return origins

"""Folds constant terms, and computes once what a module computes several times."""

import operator
from collections.abc import Callable

from cosmotron.rtl.verilog.words import Graph, Kind, Nets, Word, constant, value_of

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "u//": lambda a, b: b and a // b,
    "u%": lambda a, b: b and a % b,
}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def fold(graph: Graph) -> None:
    """Replaces operators by simpler ones, by their operands or by constants, while any can be."""
    replaced: set[Word] = set()
    examined: dict[Word, list[Nets]] = {}
    known: dict[tuple[str, tuple[Nets, ...]], Word] = {}
    changed = True
    while changed:
        changed = False
        for word in graph.words:
            if word.kind is not Kind.OPERATOR or word in replaced:
                continue
            word.inputs = list(map(graph.resolve, word.inputs))
            if examined.get(word) == word.inputs:
                continue
            examined[word] = word.inputs
            result = _simpler(graph, word.label, word.width, word.inputs)
            # A design's multipliers are counted, so equal ones stay apart.
            if result is None and word.label != "*":
                same = known.setdefault((word.label, tuple(word.inputs)), word)
                result = None if same is word else same.nets
            if result is not None:
                graph.copies.update(zip(word.nets, result, strict=True))
                replaced.add(word)
                changed = True
    graph.words = [word for word in graph.words if word not in replaced]
    for word in graph.words:
        word.inputs = list(map(graph.resolve, word.inputs))
        if word.kind is Kind.REGISTER:
            _drop_idle_updates(word)


def _drop_idle_updates(register: Word) -> None:
    """Those that never happen, that a later one always overrides, or that only keep the value."""
    clock, *rest = register.inputs
    kept: list[tuple[int, Nets, Nets]] = []
    for start, condition, value in zip(register.starts, rest[::2], rest[1::2], strict=True):
        if condition == (1,) and len(value) == register.width:
            kept.clear()
        if condition != (0,) and (kept or value != register.nets):
            kept.append((start, condition, value))
    register.starts = [start for start, _, _ in kept]
    register.inputs = [clock, *(nets for _, *update in kept for nets in update)]


def _simpler(graph: Graph, symbol: str, width: int, operands: list[Nets]) -> Nets | None:
    """Other nets with the same value, or None if the operator is as simple as it gets."""
    if not width:
        return ()
    match symbol, operands:
        case "m", [(choice,), one, zero]:
            return _multiplexer(graph, choice, one, zero)
        case "~", [a]:
            return _inverse(graph, a)
        case "-", [a]:
            return None if (value := value_of(a)) is None else constant(-value, width)
        case "b" | "r|" | "r&" | "r^", [a]:
            return _reduction(graph, symbol, a)
        case "&" | "|" | "^", [a, b]:
            return _bitwise(graph, symbol, a, b)
        case "==" | "!=", [a, b]:
            return _equality(graph, symbol, a, b)
        case "<<" | "u>>" | "s>>", [a, b]:
            return _shift(symbol, a, b)
        case _, [a, b] if symbol[1:] in _ORDERS:
            return _order(graph, symbol, a, b)
        case _, [a, b] if symbol in _ARITHMETIC:
            return _arithmetic(symbol, a, b)
    return None


def _multiplexer(graph: Graph, choice: int, one: Nets, zero: Nets) -> Nets | None:
    if choice < 2 or one == zero:
        return one if choice else zero
    if len(one) > 1 or min(*one, *zero) > 1:
        return None
    if zero == (0,):
        return graph.operator("&", 1, (choice,), one)
    if one == (1,):
        return graph.operator("|", 1, (choice,), zero)
    otherwise = graph.operator("~", 1, (choice,))
    if one == (0,):
        return graph.operator("&", 1, otherwise, zero)
    return graph.operator("|", 1, otherwise, one)


def _inverse(graph: Graph, a: Nets) -> Nets | None:
    if (value := value_of(a)) is not None:
        return constant(~value, len(a))
    inner = graph.owner(a[0])
    if inner and inner.kind is Kind.OPERATOR and inner.label == "~" and inner.nets == a:
        return inner.inputs[0]
    return None


def _reduction(graph: Graph, symbol: str, a: Nets) -> Nets | None:
    if symbol == "r^":
        return None if value_of(a) is None else (sum(a) % 2,)
    neutral = int(symbol == "r&")
    if 1 - neutral in a:
        return (1 - neutral,)
    bits = tuple(net for net in sorted(set(a)) if net != neutral)
    if len(bits) < 2:
        return bits or (neutral,)
    if bits == a and symbol != "b":
        return None
    return graph.operator("r&" if neutral else "r|", 1, bits)


def _bitwise(graph: Graph, symbol: str, a: Nets, b: Nets) -> Nets | None:
    """Folds only where every bit does, since a word in pieces is harder to read."""
    neutral, bits = int(symbol == "&"), []
    for x, y in zip(a, b, strict=True):
        if neutral in (x, y):
            bits.append(x + y - neutral)
        elif x == y:
            bits.append(0 if symbol == "^" else x)
        elif symbol != "^" and 1 - neutral in (x, y):
            bits.append(1 - neutral)
        else:
            break
    else:
        return tuple(bits)
    for ones, other in ((a, b), (b, a)):
        if symbol == "^" and set(ones) == {1}:
            return graph.operator("~", len(other), other)
    return None


def _equality(graph: Graph, symbol: str, a: Nets, b: Nets) -> Nets | None:
    pairs = [(x, y) for x, y in zip(a, b, strict=True) if x != y]
    if not pairs or any(max(pair) < 2 for pair in pairs):
        return (int(bool(pairs) == (symbol == "!=")),)
    if len(pairs) == 1 and min(pairs[0]) < 2:
        fixed, net = sorted(pairs[0])
        return (net,) if fixed == (symbol == "==") else graph.operator("~", 1, (net,))
    if len(pairs) == len(a):
        return None
    return graph.operator(symbol, 1, *zip(*pairs, strict=True))


def _shift(symbol: str, a: Nets, b: Nets) -> Nets | None:
    distance = value_of(b) if any(a) else 0
    if distance is None:
        return None
    fill = (a[-1] if symbol == "s>>" else 0,) * min(distance, len(a))
    return (fill + a)[: len(a)] if symbol == "<<" else (a + fill)[len(fill) :]


def _order(graph: Graph, symbol: str, a: Nets, b: Nets) -> Nets | None:
    holds, signed = _ORDERS[symbol[1:]], symbol[0] == "s"
    (a_least, a_most), (b_least, b_most) = _bounds(a, signed), _bounds(b, signed)
    if a == b:
        return (int(holds(0, 0)),)
    if holds(a_least, b_most) == holds(a_most, b_least):
        return (int(holds(a_least, b_most)),)
    if a[-1] == b[-1]:
        return graph.operator(f"u{symbol[1:]}", 1, a[:-1], b[:-1])
    return None


def _bounds(nets: Nets, signed: bool) -> tuple[int, int]:
    """The least and the greatest value that the bits could have."""
    least = most = 0
    for position, net in enumerate(nets):
        weight = -(1 << position) if signed and position == len(nets) - 1 else 1 << position
        least += min(weight, 0) if net > 1 else net * weight
        most += max(weight, 0) if net > 1 else net * weight
    return least, most


def _arithmetic(symbol: str, a: Nets, b: Nets) -> Nets | None:
    left, right = value_of(a), value_of(b)
    if left is not None and right is not None:
        return constant(_ARITHMETIC[symbol](left, right), len(a))
    match symbol, left, right:
        case ("+" | "-", _, 0) | ("*" | "u//", _, 1):
            return a
        case ("+", 0, _) | ("*", 1, _):
            return b
        case ("*", 0, _) | ("*", _, 0) | ("u%", _, 1):
            return constant(0, len(a))
    return None

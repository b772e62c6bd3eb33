"""Finds the sizes that index arithmetic needs as constants."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from cosmotron.lang.equations.syntax import Syntax


def constant_sizes(
    integers: Collection[Syntax],
    values: Iterable[Syntax],
    sizes: Collection[str],
    indices: Mapping[str, str],
) -> set[str]:
    """The sizes in divisors, and those that multiply something in a subscript or a condition."""

    def symbols(syntax: Syntax) -> Iterator[str]:
        if syntax.kind == "name":
            yield syntax.text
        elif syntax.is_call("last"):
            yield from (indices.get(name, name) for name in syntax.names())
        elif not syntax.is_call("tile", "array"):
            for child in syntax.children:
                yield from symbols(child)

    constants: set[str] = set()
    for part in (part for place in (*integers, *values) for part in place.walk()):
        if part.kind == "binary" and part.text in ("//", "%"):
            constants.update(name for name in symbols(part.children[1]) if name in sizes)
    for part in (part for place in integers for part in place.walk()):
        if part.kind == "binary" and part.text == "*":
            left, right = (set(symbols(child)) - constants for child in part.children)
            if left and right:
                constants |= right if right.issubset(sizes) else left
    return constants.intersection(sizes)

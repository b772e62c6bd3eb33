"""Names that stay apart in every back end."""

from collections.abc import Iterable


class Names:
    """Hands out names that differ in more than case, which some tools and file systems ignore."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}
        self._numbers: dict[str, int] = {}

    def fresh(self, stem: str) -> str:
        """`stem`, or else `stem_2` and so on."""
        name = stem
        while name.lower() in self._taken:
            self._numbers[stem] = self._numbers.get(stem, 1) + 1
            name = f"{stem}_{self._numbers[stem]}"
        self._taken.add(name.lower())
        return name

"""Names that stay apart in every back end."""

import itertools
from collections.abc import Iterable


def unique_name(stem: str, taken: Iterable[str]) -> str:
    """`stem`, or else `stem_2` and so on. Some tools and file systems ignore case, so this does."""
    lowered = {name.lower() for name in taken}
    names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
    return next(name for name in names if name.lower() not in lowered)

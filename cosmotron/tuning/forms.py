"""The mapping keys that give the same equations another shape, which is then probed by itself."""

from collections.abc import Iterator, Mapping
from typing import Any

from cosmotron.errors import CosmotronError
from cosmotron.ir.system import System
from cosmotron.lang.equations.splitting import free_index
from cosmotron.lang.load import with_mapping

_LEAST_TO_SPLIT = 128
"""A shorter axis is no longer than a tile would be."""
_MOST_SPLITS = 2


def other_forms(system: System, kept: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Those to try where the equations as they are written leave the budget idle."""
    if "split" not in kept and "order" not in kept:
        yield from _splits(system)


def _splits(system: System) -> Iterator[dict[str, Any]]:
    """Splits the longest size that is taken whole, and then the next one too."""
    long = [s for s in system.sizes.values() if s.fixed and s.value >= _LEAST_TO_SPLIT]
    split: dict[str, str] = {}
    for size in sorted(long, key=lambda size: -size.value):
        more = {free_index(size.name, system.document): size.name}
        try:
            system = with_mapping(system, {"split": more})
        except CosmotronError:
            continue
        yield {"split": (split := split | more)}
        if len(split) == _MOST_SPLITS:
            return

"""The mapping keys that give the same equations another shape, which is then probed by itself."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from cosmotron.errors import CosmotronError
from cosmotron.ir.system import System, affines
from cosmotron.lang.equations.splitting import free_index
from cosmotron.lang.load import with_mapping
from cosmotron.ops.operation import Load, Matmul, Store
from cosmotron.tuning.workload import Layer

_LEAST_TO_SPLIT = 128
"""A shorter axis is no longer than a tile would be."""
_MOST_SPLITS = 2
_LEAST_TERMS, _SHORT_GROUP, _LEAST_FILL = 16, 8, 0.9
"""A product with so many terms, which fill such groups so far, keeps its sizes free."""


def other_forms(
    system: System, layers: Sequence[Layer], kept: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    """Those to try where the equations as they are written leave the budget idle."""
    if "split" not in kept and "order" not in kept:
        yield from _splits(system)
    if "merge" not in kept:
        yield from islice(_merges(system, layers, kept.get("tile", {})), 1)


def _merges(
    system: System, layers: Sequence[Layer], tiled: Collection[str]
) -> Iterator[dict[str, Any]]:
    """Merges the indices along which a short product is summed, as many as it can first."""
    stores = (e.target for e in system.equations if isinstance(e.target, Store))
    free = {symbol for store in stores for start in affines(store) for symbol in start.symbols}
    steady = {
        index
        for index, size in system.indices.items()
        if index not in free and size not in tiled and len({n.sizes[size] for n in layers}) == 1
    }
    products = (part for part in system.expressions() if isinstance(part.operation, Matmul))
    operations = dict.fromkeys(part.operation for product in products for part in product.walk())
    for load in (operation for operation in operations if isinstance(operation, Load)):
        summed = [index for start in affines(load) for index in sorted(start.symbols & steady)]
        terms = system.sizes[system.indices[summed[-1]]].value if summed else 0
        if terms >= _LEAST_TERMS and terms >= _LEAST_FILL * (terms + -terms % _SHORT_GROUP):
            continue
        for first in range(len(summed) - 1):
            keys = {"merge": summed[first:], "tile": {system.indices[i]: 1 for i in summed[first:]}}
            with suppress(CosmotronError):
                with_mapping(system, keys, over=True)
                yield keys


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

"""How much of the generated Verilog is nameless, over all bundled designs and styles."""

import re
from collections.abc import Iterable, Iterator, Set
from pathlib import Path

import yaml

from benchmarks import common
from benchmarks.common import Figure

MOST_NAMELESS = 0.05

_DECLARED = re.compile(r"^ +(?:input |output )?(?:wire|reg) (?:\[\S+\] )?(\w+)", re.M)
_GENERIC = re.compile(
    r"(t|tmp|temp|sig|signal|net|wire|reg|value|bits|sum|difference|product|quotient|remainder"
    r"|choice|inverse|shifted|floor|constraint|condition)[_\d]*|(arg|rx|tx)\d+_.*"
)


def declared(verilog: str) -> list[str]:
    """A module's ports, wires, registers and memories."""
    return _DECLARED.findall(verilog)


def nameless(names: Iterable[str], in_design: Set[str]) -> list[str]:
    """The names that are only a generic stem, or only a number away from another of the design.

    So `t_2`, `sum10` and `arg3_n` are nameless, and `ready_2` is if there is a `ready`. The index
    of a lane is not such a number: `lane_2` has no `lane` beside it.
    """

    def is_numbered_copy(name: str) -> bool:
        numbers = re.finditer(r"_\d+(?=_|$)", name)
        return any(name[: n.start()] + name[n.end() :] in in_design for n in numbers)

    return [name for name in names if _GENERIC.fullmatch(name) or is_numbered_copy(name)]


def count_nameless(folder: Path) -> tuple[int, int]:
    """The nameless signals in a folder of Verilog, and all of them. Each module counts once."""
    names = [name for path in folder.glob("*.v") for name in declared(path.read_text())]
    return len(nameless(names, set(names))), len(names)


def figures() -> Iterator[Figure]:
    counts = {}
    for path in sorted((common.CHECKOUT / "designs").glob("*.yaml")):
        for style in yaml.safe_load(path.read_text())["mapping"].get("styles", [None]):
            with common.built(path, style) as design:
                counts[f"{path.stem} {style or ''}".strip()] = count_nameless(
                    design.directory / "rtl"
                )
    worst = max(counts, key=lambda name: counts[name][0] / counts[name][1])
    some, every = map(sum, zip(*counts.values(), strict=True))
    for work, share in (
        (f"all {len(counts)} builds, {every:,} signals", some / every),
        (f"the worst, {worst}", counts[worst][0] / counts[worst][1]),
    ):
        yield common.at_most(
            f"Nameless signals in the Verilog: {work}", share, MOST_NAMELESS, ".1%"
        )


if __name__ == "__main__":
    common.report(figures())

"""The text of each nest's program, cut into one piece for each process."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from cosmotron.ir.network import Nest, Network, Place, Process
from cosmotron.ir.network_text import program
from cosmotron.view.flows import in_pes

_PROCESS, _STEP = " " * 4, " " * 6
"""The indents of `program`."""


@dataclass(frozen=True)
class ProcessText:
    heading: str
    comment: str
    body: str
    absent: tuple[int, ...]
    """The drawn PEs that have no copy of it."""


@dataclass(frozen=True)
class Program:
    heading: str
    in_pes: bool
    loops: str
    processes: tuple[ProcessText, ...]


def programs(network: Network, drawn: Sequence[Place]) -> list[Program]:
    """Those of the PEs first."""
    every = (_program(network, nest, drawn) for nest in network.nests)
    return sorted(every, key=lambda each: not each.in_pes)


def _program(network: Network, nest: Nest, drawn: Sequence[Place]) -> Program:
    heading, *lines = program(network, nest)
    pieces: list[list[str]] = [[]]
    for line in lines:
        if line.startswith(_PROCESS) and not line.startswith(_STEP):
            pieces.append([])
        pieces[-1].append(line.strip())
    members = [process for process in network.processes if process.nest is nest]
    texts = (
        ProcessText(first.rstrip(":"), p.comment, "\n".join(rest), _absent(network, p, drawn))
        for p, (first, *rest) in zip(members, pieces[1:], strict=True)
    )
    loops = "\n".join(pieces[0]) or "once"
    return Program(heading.rstrip(":"), in_pes(network, members[0]), loops, tuple(texts))


def _absent(network: Network, process: Process, drawn: Sequence[Place]) -> tuple[int, ...]:
    if not in_pes(network, process):
        return ()
    present = (process.present.evaluate(network.position(process.site, at)) for at in drawn)
    return tuple(number for number, there in enumerate(present) if not there)

"""The error that users see: a place, a cause and a remedy."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Position:
    """A place in a file or in a command-line option. Lines and columns count from 1.

    Line 0 is for a value that nobody wrote, whose `file` says where it came from.
    """

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file


class CosmotronError(Exception):
    """Bad input or a missing tool. The command line prints it and exits with 2."""

    def __init__(self, cause: str, position: Position | None = None, remedy: str = "") -> None:
        super().__init__(cause, position, remedy)
        self.cause = cause
        self.position = position
        self.remedy = remedy

    def __str__(self) -> str:
        place = f"{self.position}: " if self.position else ""
        remedy = f"\n  {self.remedy}" if self.remedy else ""
        return f"{place}{self.cause}{remedy}"


class SimulationError(CosmotronError):
    """A design that hung, crashed or ended with an error status. The command line exits with 1."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A remedy for an unknown name: the nearest choice, or all of them."""
    known = list(choices)
    same_letters = [choice for choice in known if choice.lower() == word.lower()]
    near = same_letters or difflib.get_close_matches(word, known, n=1)
    if near:
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(known)}." if known else "None is declared."

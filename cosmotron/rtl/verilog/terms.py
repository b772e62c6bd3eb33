"""Verilog expressions as text that breaks into lines where its operators are."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

_LINE_WIDTH = 120


@dataclass(frozen=True)
class Term:
    """`opening`, then `parts` with one of `joints` between each two, then `closing`."""

    text: str
    parts: Sequence[Term] = ()
    joints: Sequence[str] = ()
    opening: str = ""
    closing: str = ""

    @staticmethod
    def of(opening: str, parts: Sequence[Term], joints: Sequence[str], closing: str) -> Term:
        rest = "".join(joint + part.text for joint, part in zip(joints, parts[1:], strict=True))
        return Term(opening + parts[0].text + rest + closing, parts, joints, opening, closing)

    def within(self, opening: str, closing: str = "") -> Term:
        return Term.of(opening, [self], [], closing)

    @property
    def bare(self) -> Term:
        """Without its outer brackets."""
        return Term.of("", self.parts, self.joints, "") if self.opening == "(" else self

    def lines(self, indent: int) -> list[str]:
        lines = [" " * indent]
        self._append_to(lines, indent + 4)
        return [line.rstrip() for line in lines]

    def _append_to(self, lines: list[str], indent: int) -> None:
        """A part that does not fit starts a line, behind its operator or after its comma."""
        if not self.parts or len(lines[-1]) + len(self.text) < _LINE_WIDTH:
            lines[-1] += self.text
            return
        lines[-1] += self.opening
        inner = indent + 2 if self.joints else indent
        self.parts[0]._append_to(lines, inner)
        for joint, part in zip(self.joints, self.parts[1:], strict=True):
            if joint == ", ":
                lines[-1] += ","
                joint = " "
            if len(lines[-1]) + len(joint) + len(part.text) >= _LINE_WIDTH:
                lines.append(" " * indent)
                joint = joint.lstrip()
            lines[-1] += joint
            part._append_to(lines, inner)
        lines[-1] += self.closing


def number(value: int, width: int) -> Term:
    return Term(f"{width}'d{value}" if value < 256 else f"{width}'h{value:x}")


def infix(left: Term, symbol: str, right: Term) -> Term:
    """A chain of one operator needs no brackets inside."""
    joint = f" {symbol} "
    if symbol in ("&", "|", "^", "+") and left.opening == "(" and set(left.joints) == {joint}:
        return Term.of("(", [*left.parts, right], [*left.joints, joint], ")")
    return Term.of("(", [left, right], [joint], ")")


def prefix(symbol: str, operand: Term) -> Term:
    """Only `~` goes without brackets: `a & &b` is easily misread."""
    if operand.opening == "~":
        operand = operand.within("(", ")")
    return operand.within("~") if symbol == "~" else operand.within(symbol).within("(", ")")


def conditional(test: Term, one: Term, zero: Term) -> Term:
    """A conditional in the last place needs no brackets."""
    if zero.opening == "(" and " ? " in zero.joints:
        return Term.of("(", [test, one, *zero.parts], [" ? ", " : ", *zero.joints], ")")
    return Term.of("(", [test, one, zero], [" ? ", " : "], ")")


def concatenation(lowest_first: Sequence[Term]) -> Term:
    parts = []
    for _, equal in itertools.groupby(reversed(lowest_first), key=lambda term: term.text):
        first, *others = equal
        parts.append(first.bare.within(f"{{{1 + len(others)}{{", "}}") if others else first)
    if len(parts) == 1:
        return parts[0]
    return Term.of("{", [part.bare for part in parts], [", "] * (len(parts) - 1), "}")

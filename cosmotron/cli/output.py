"""Prints results on standard output, and all else on standard error. No text is read as markup."""

import json
import math
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.text import Text

from cosmotron.errors import CosmotronError
from cosmotron.progress import listening

_LOG_SECONDS = 10
"""The least time between two log lines for one step, such as a growing count of cycles."""


def result(as_json: bool, data: Mapping[str, Any], lines: Iterable[str]) -> None:
    for warning in data.get("warnings", ()):
        print(f"warning: {warning}", file=sys.stderr)
    print(json.dumps(_plain(data)) if as_json else "\n".join(lines))


def error(problem: CosmotronError, as_json: bool) -> None:
    print(problem if problem.position else f"error: {problem}", file=sys.stderr)
    if as_json:
        place = vars(problem.position) if problem.position else {}
        details = {"message": str(problem), "cause": problem.cause, "remedy": problem.remedy}
        print(json.dumps({"error": details | place}))


def columns(rows: Sequence[Sequence[object]], indent: str = "") -> list[str]:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]


@contextmanager
def progress() -> Iterator[None]:
    """Shows the steps of long work: beside a spinner on a terminal, and elsewhere one a line."""
    if sys.stderr.isatty():
        with Console(stderr=True).status("") as status:
            with listening(lambda step: status.update(Text(step))):
                yield
        return
    logged: dict[str, float] = {}

    def log(step: str) -> None:
        topic = step.partition(":")[0]
        if time.monotonic() - logged.get(topic, -math.inf) >= _LOG_SECONDS:
            logged[topic] = time.monotonic()
            print(step, file=sys.stderr, flush=True)

    with listening(log):
        yield


def _plain(value: Any) -> Any:
    """Converts data for strict JSON: NaN and infinity become null, and other objects text."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)

"""Runs outside programs."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cosmotron.errors import CosmotronError


@dataclass(frozen=True)
class Finished:
    code: int
    lines: list[str]
    """Standard output and standard error together."""

    def tail(self, count: int = 15) -> str:
        return "\n  ".join(self.lines[-count:])


def execute(
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str] | None = None,
    on_line: Callable[[str], None] | None = None,
) -> Finished:
    """Runs a program to its end. If we are interrupted, it and its children are ended too."""
    lines = []
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        process_group=0,
    ) as child:
        assert child.stdout is not None
        try:
            for line in child.stdout:
                lines.append(line.rstrip())
                if on_line:
                    on_line(lines[-1])
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            raise
    return Finished(child.returncode, lines)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def build_step(
    what: str, command: Sequence[str | Path], folder: Path, environment: Mapping[str, str]
) -> None:
    """Runs a compiler, and turns its failure into an error that quotes its first complaints."""
    finished = execute(command, folder, environment)
    if finished.code:
        complaints = [line for line in finished.lines if "error" in line.lower()][:10]
        quoted = "\n  ".join(complaints) or finished.tail()
        raise CosmotronError(
            f"{what} failed:\n  {quoted}",
            remedy="If you edited the generated files, mend them or run `cosmotron gen --force`.",
        )

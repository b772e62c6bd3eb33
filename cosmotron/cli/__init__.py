"""The command line: arguments and printing only."""

import os
import signal
import sys
from collections.abc import Sequence

import typer

from cosmotron.cli import output
from cosmotron.cli.commands import app
from cosmotron.errors import CosmotronError, Position, SimulationError

FAILED, BAD_INPUT, INTERNAL_ERROR, INTERRUPTED = 1, 2, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit code."""
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if arguments is None:
        # Unwinding ends the compilers and simulators that we started, and tidies up after them.
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
    try:
        return int(typer.main.get_command(app).main(words, "cosmotron", standalone_mode=False) or 0)
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except Exception as error:
        if os.environ.get("COSMOTRON_DEBUG"):
            raise
        code, explained = _explain(error)
        output.error(explained, as_json="--json" in words)
        return code


def _explain(error: Exception) -> tuple[int, CosmotronError]:
    match error:
        case SimulationError():
            return FAILED, error
        case CosmotronError():
            return BAD_INPUT, error
        case typer.TyperException():
            command = getattr(getattr(error, "ctx", None), "command_path", "cosmotron")
            cause = getattr(error, "format_message", error.__str__)()
            return BAD_INPUT, CosmotronError(cause, remedy=f"See `{command} --help`.")
        case OSError():
            position = Position(str(error.filename)) if error.filename else None
            remedy = "Check the path, its permissions and the free disk space."
            return BAD_INPUT, CosmotronError(f"{error.strerror or error}.", position, remedy)
        case MemoryError():
            return BAD_INPUT, CosmotronError("Out of memory.", remedy="Use smaller sizes.")
    return INTERNAL_ERROR, CosmotronError(
        f"Internal error: {type(error).__name__}: {error}",
        remedy="This is a fault in Cosmotron. Set COSMOTRON_DEBUG=1 to see where, and report it.",
    )

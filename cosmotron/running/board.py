"""Runs one job on a board, over its serial port."""

import importlib
import os
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cosmotron.errors import CosmotronError, Position, SimulationError
from cosmotron.plan.registers import Status
from cosmotron.progress import announce
from cosmotron.project.design import Generated
from cosmotron.running.hardware import status_text
from cosmotron.running.image import Job
from cosmotron.soc import protocol
from cosmotron.soc.boards import read_board
from cosmotron.soc.description import Region
from cosmotron.soc.firmware import fingerprint
from cosmotron.soc.protocol import MOST_DATA_BYTES, Command, Outcome
from cosmotron.soc.requirements import INSTALL_PACKAGES, MissingSocPart

_ATTEMPTS = 4
_ANSWER_SECONDS = 1.0
"""How long an answer may take, beyond the time of the bytes on the line."""
_POLLS = 10_000
"""After these the firmware reports on a run that goes on: at most half a second, at 10 MHz."""
_LONGEST_FRAME_BITS = 10 * 2 * (MOST_DATA_BYTES + 32)


def find_pyserial() -> Any:
    try:
        return importlib.import_module("serial")
    except ModuleNotFoundError:
        raise MissingSocPart("pyserial is not installed.", remedy=INSTALL_PACKAGES) from None


def run_board(
    design: Generated, job: Job, board: str | Path | None, port: str | None
) -> tuple[np.ndarray, dict[str, int]]:
    """The memory with the outputs that the board's DRAM holds, and the kernel's `cycles`."""
    if port is None:
        remedy = "Add it, as in --port /dev/ttyUSB0."
        raise CosmotronError("A run on a board needs its serial port.", Position("--on"), remedy)
    with _connected(port, read_board(board).board.baud) as link:
        held, origin, size = protocol.IDENTITY.unpack(link.ask(Command.IDENTIFY))
        if held != fingerprint(design):
            raise CosmotronError(
                "The board holds another design.",
                Position(port),
                "Run the folder that `cosmotron build` named, and load that build's bitstream.",
            )
        memory, arguments = placed_in(Region(origin=origin, size=size), design, job)
        _await_end(link, link.ask(Command.FINISH, _POLLS), "Waiting for an earlier run")
        _load(link, memory, job.spans())
        status, cycles = _await_end(link, link.ask(Command.RUN, _POLLS, data=arguments), "Running")
        if status != Status.OK:
            raise SimulationError(f"The run on the board ended with status {status_text(status)}.")
        return _fetch(link, memory, job.spans(written=True)), {"cycles": cycles}


def placed_in(dram: Region, design: Generated, job: Job) -> tuple[np.ndarray, bytes]:
    """A job's memory for the start of the DRAM, and the argument registers' words in order."""
    if job.memory.size > dram.size:
        raise CosmotronError(
            f"The tensors take {job.memory.size:,} bytes, and the SoC's DRAM has {dram.size:,}.",
            Position("--on"),
            "Run on rtl, or use smaller tensors. The gaps between the rows of a view count too.",
        )
    moved = job.moved(dram.origin)
    writes = moved.register_writes(design.registers)
    return moved.memory, np.array([word for _, word in sorted(writes)], "<u4").tobytes()


class _Link:
    """Requests and their answers, on an open port of pyserial."""

    def __init__(self, line: Any) -> None:
        self._line = line
        # The firmware remembers the last request of an earlier connection.
        self._sequence = secrets.randbits(31)

    def ask(self, command: Command, first: int = 0, second: int = 0, data: bytes = b"") -> bytes:
        self._sequence += 1
        place = Position(self._line.port)
        for _ in range(_ATTEMPTS):
            self._line.write(protocol.request(self._sequence, command, first, second, data))
            if answer := self._answer():
                break
        else:
            raise SimulationError(
                f"The board did not answer in {_ATTEMPTS} attempts, at {self._line.baudrate} baud.",
                place,
                "Check the port, that the bitstream is loaded, and that --board is that of build.",
            )
        if answer.outcome == Outcome.READ_BACK_DIFFERS:
            cause = f"The board's DRAM does not hold what was written to it, near byte {first:,}."
            remedy = "Check `dram` in the board's description, or build for a slower --clock."
            raise SimulationError(cause, place, remedy)
        if answer.outcome != Outcome.DONE:
            cause = f"The board refused the request {command.name}."
            raise SimulationError(cause, place, "Build the bitstream again, and load it.")
        return answer.data

    def _answer(self) -> protocol.Answer | None:
        """Passes over noise, damaged frames, and late answers to earlier requests."""
        deadline = time.monotonic() + self._line.timeout
        while time.monotonic() < deadline:
            answer = protocol.answer(self._line.read_until(protocol.END))
            if answer and answer.sequence == self._sequence:
                return answer
        return None


@contextmanager
def _connected(port: str, baud: int) -> Iterator[_Link]:
    serial, seconds = find_pyserial(), _ANSWER_SECONDS + _LONGEST_FRAME_BITS / baud
    try:
        with serial.Serial(
            port, baud, timeout=seconds, write_timeout=seconds, exclusive=True
        ) as line:
            yield _Link(line)
    except serial.SerialException as error:
        reason = os.strerror(error.errno) if error.errno else error
        remedy = "Check the cable, the port's name and permissions, and that nothing else uses it."
        raise CosmotronError(f"The serial port failed: {reason}.", Position(port), remedy) from None


def _await_end(link: _Link, ending: bytes, step: str) -> tuple[int, int]:
    status, cycles = protocol.ENDING.unpack(ending)
    while status == protocol.STILL_RUNNING:
        announce(f"{step} on the board: cycle {cycles:,}")
        status, cycles = protocol.ENDING.unpack(link.ask(Command.FINISH, _POLLS))
    return status, cycles


def _pieces(spans: Mapping[str, range], step: str) -> Iterator[tuple[int, int]]:
    """The start and the end of each piece in which these arrays cross the line."""
    for name, span in spans.items():
        first, end = span.start // 4 * 4, -(-span.stop // 4) * 4
        for start in range(first, end, MOST_DATA_BYTES):
            announce(f"{step} {name}: {(start - first) / (end - first):.0%}")
            yield start, min(start + MOST_DATA_BYTES, end)


def _load(link: _Link, memory: np.ndarray, spans: Mapping[str, range]) -> None:
    """Writes the outputs too, whose elements stay zero where no equation defines them."""
    for start, end in _pieces(spans, "Loading"):
        words = np.trim_zeros(memory[start:end].view("<u4"), "b")
        link.ask(Command.WRITE, start, end - start, words.tobytes())


def _fetch(link: _Link, memory: np.ndarray, spans: Mapping[str, range]) -> np.ndarray:
    memory = memory.copy()
    for start, end in _pieces(spans, "Reading"):
        memory[start:end] = np.frombuffer(link.ask(Command.READ, start, end - start), np.uint8)
    return memory

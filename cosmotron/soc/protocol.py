"""What a host and the firmware say over the serial port. Every number has its low byte first.

A frame is its content and that content's CRC-32, delimited as in SLIP (RFC 1055). The firmware
answers each intact request once. It answers a repeated one again without carrying it out, so a
host repeats a request until the answer arrives.
"""

import struct
import zlib
from enum import IntEnum
from typing import NamedTuple

END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE = b"\xc0", b"\xdb", b"\xdc", b"\xdd"

MOST_DATA_BYTES = 2048
UNTIL_THE_END = 0
"""As a number of polls."""
STILL_RUNNING = -2
"""The driver's status `gave_up`."""

IDENTITY = struct.Struct("<16sII")
"""The design's fingerprint, and the DRAM's address and bytes."""
ENDING = struct.Struct("<iQ")
"""The driver's status, and the cycles."""

_REQUEST, _ANSWER, _CRC = struct.Struct("<4I"), struct.Struct("<2I"), struct.Struct("<I")


class Command(IntEnum):
    """Addresses count from the start of the DRAM. They and the counts of bytes are whole words."""

    IDENTIFY = 1
    """Answers with `IDENTITY`."""
    WRITE = 2
    """Takes an address and a count of bytes. Zeros follow the data."""
    READ = 3
    """Takes an address and a count of bytes."""
    RUN = 4
    """Takes a number of polls, and the argument registers' words. Answers with `ENDING`."""
    FINISH = 5
    """Takes a number of polls, waits as `RUN` does, and answers likewise."""


class Outcome(IntEnum):
    DONE = 0
    REFUSED = 1
    READ_BACK_DIFFERS = 2


class Answer(NamedTuple):
    sequence: int
    outcome: int
    data: bytes


def request(
    sequence: int, command: Command, first: int = 0, second: int = 0, data: bytes = b""
) -> bytes:
    """The frame of a request. `sequence` differs from that of the one before, and from 0."""
    content = _REQUEST.pack(sequence, command, first, second) + data
    content += _CRC.pack(zlib.crc32(content))
    escaped = content.replace(ESCAPE, ESCAPE + ESCAPED_ESCAPE).replace(END, ESCAPE + ESCAPED_END)
    return END + escaped + END


def answer(frame: bytes) -> Answer | None:
    """None unless the frame is intact."""
    whole = frame.strip(END).replace(ESCAPE + ESCAPED_END, END)
    whole = whole.replace(ESCAPE + ESCAPED_ESCAPE, ESCAPE)
    content, crc = whole[: -_CRC.size], whole[-_CRC.size :]
    if len(content) < _ANSWER.size or crc != _CRC.pack(zlib.crc32(content)):
        return None
    sequence, outcome = _ANSWER.unpack_from(content)
    return Answer(sequence, outcome, content[_ANSWER.size :])

"""Text too long to hold at once, in runs of whole lines."""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.text import guess_encoding
from fleetplan.units import MIB

RUN_CHARACTERS = MIB
HEAD_CHARACTERS = MIB // 4
LONGEST_LINE = 16 * MIB  # It holds a logged prompt of four million tokens.
MOST_LINES = 200_000_000
CHARACTER_BYTES = 4  # No encoding takes more.
CONTROL_CHARACTERS = re.compile(r"[\x01-\x08\x0e-\x19]")
MOST_CONTROL_SHARE = 0.01  # Compressed or compiled files have several times as many.


class LongText:
    """Can be read any number of times. Lines end in a plain newline."""

    def __init__(self, binary: Any, file: str) -> None:
        self.file = file
        # Bytes that do not fit are written out as escapes, so that labels stay apart.
        encoding = guess_encoding(_telling_sample(binary)) or "utf_8"
        self._text = io.TextIOWrapper(binary, encoding, errors="backslashreplace")
        self.head = head = next(self.pieces(HEAD_CHARACTERS), "")
        is_binary = len(CONTROL_CHARACTERS.findall(head)) > MOST_CONTROL_SHARE * len(head)
        if is_binary or not head.strip():
            message = "is not CSV, JSON or Parquet" if is_binary else "is empty"
            raise InputError(Problem(message, file, fix="check that it is the right file"))

    def pieces(self, characters: int = RUN_CHARACTERS) -> Iterator[str]:
        """The text from its start. Each piece ends with a line, unless that is over the limit."""
        self._text.seek(0)
        while piece := self._text.read(characters):
            piece += self._text.readline(LONGEST_LINE)
            # A writer that crashes leaves NUL bytes. As spaces, they cannot join two numbers.
            yield piece.lstrip("\ufeff").replace("\0", " ")

    def runs(self, characters: int = RUN_CHARACTERS) -> Iterator[tuple[int, str]]:
        """Whole lines, with the number of the first."""
        line = 1
        for piece in self.pieces(characters):
            last_line = line + piece.count("\n")
            if last_line > MOST_LINES or len(piece) - piece.rfind("\n") > LONGEST_LINE:
                raise self.over_limit(last_line)
            yield line, piece
            line = last_line

    def over_limit(self, line: int) -> InputError:
        message = f"is over the limit of {MOST_LINES:,} lines or {LONGEST_LINE // MIB} MiB a line"
        fix = "export a shorter stretch, or leave the prompts out"
        return InputError(Problem(message, self.file, line, fix=fix))


def _telling_sample(binary: Any) -> bytes:
    """The first stretch that is not plain ASCII, however late it comes, or else the start."""
    stretches = iter(partial(binary.read, HEAD_CHARACTERS), b"")
    start: bytes = next(stretches, b"")
    not_ascii = (stretch for stretch in chain([start], stretches) if not stretch.isascii())
    sample = bytearray(next(not_ascii, start))
    # It must not end inside a character, so it runs on until it ends in ASCII.
    for more in islice(iter(partial(binary.read, CHARACTER_BYTES), b""), HEAD_CHARACTERS):
        if sample[-CHARACTER_BYTES:].isascii():
            break
        sample += more
    return bytes(sample)

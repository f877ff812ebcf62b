"""Text files, in whatever encoding and line ends they were saved with."""

import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from fleetplan.errors import InputError, Problem
from fleetplan.units import MIB

LARGEST_TEXT_BYTES = 32 * MIB  # hundreds of times a large forecast or plan
# Windows-1252 is what Excel and Notepad call ANSI in the Americas and western Europe.
ENCODINGS = ["utf_8", *(f"utf_{n}{end}" for n in (16, 32) for end in ("", "_le", "_be")), "cp1252"]
LEAST_ASCII_SHARE = 0.01  # Almost any bytes can be read as UTF-16, but then hold no ASCII.


def read_text(path: Path, limit_bytes: int = LARGEST_TEXT_BYTES) -> str:
    return decode(read_bytes(path, limit_bytes), path)


def read_bytes(path: Path, limit_bytes: int = LARGEST_TEXT_BYTES) -> bytes:
    with open_binary(path) as file:
        content = file.read(limit_bytes + 1)
    if len(content) > limit_bytes:
        message = f"is larger than the limit of {limit_bytes // MIB} MiB"
        raise InputError(Problem(message, str(path), fix="check that it is the right file"))
    return content


@contextmanager
def open_binary(path: Path) -> Iterator[BufferedReader]:
    try:
        if "\0" in str(path):
            raise FileNotFoundError
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise InputError(Problem("does not exist", str(path), fix="check the path")) from None
    except OSError as error:
        message = f"cannot be read: {error.strerror or error}"
        raise InputError(Problem(message, str(path), fix="name a readable file")) from None


def decode(content: bytes, path: Path) -> str:
    """The text, without a byte-order mark, and with every line ending in a plain newline."""
    encoding = guess_encoding(content)
    if not encoding or "\0" in (text := content.decode(encoding)):
        raise InputError(Problem("is not a text file", str(path), fix="save it as UTF-8 text"))
    return re.sub(r"\r\r?\n|\r", "\n", text).lstrip("\ufeff")


def guess_encoding(content: bytes) -> str | None:
    if content.isascii() and b"\0" not in content:  # UTF-16 and UTF-32 pad ASCII with zeros.
        return "utf_8"
    from charset_normalizer import from_bytes

    # The library ranks by likeness to prose, and so takes `Zürich €3` in UTF-8 for Windows-1252.
    # Keys and figures are ASCII, so the right reading is the one with the most of it.
    matches = from_bytes(content, cp_isolation=ENCODINGS, threshold=math.inf)
    shares = {match.encoding: _ascii_share(str(match)) for match in matches}
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best and shares[best] >= LEAST_ASCII_SHARE else None


def _ascii_share(text: str) -> float:
    return (len(text.encode("ascii", "ignore")) - text.count("\0")) / (len(text) or 1)


def name_key(name: str) -> str:
    """What a heading or name is matched by: `Peak RPS`, `peak-rps` and `peak_rps` are one."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


def known_name(text: str, names: list[str]) -> str:
    """The one name that differs from the text only in case or punctuation; else the text."""
    for key in (str.casefold, name_key):
        if len(matches := [name for name in names if key(name) == key(text)]) == 1:
            return matches[0]
    return text

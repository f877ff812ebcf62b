"""Text files, in whatever encoding and line ends they were saved with."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from fleetplan.errors import InputError, Problem

MIB = 2**20
LARGEST_TEXT_BYTES = 32 * MIB  # hundreds of times a large forecast or plan

_BYTE_ORDER_MARKS = (  # UTF-32's begins with UTF-16's, so it goes first
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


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
    """Without a byte-order mark, and with every line ending in a plain newline."""
    try:
        text = content.decode(guess_encoding(content))
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(Problem("is not a text file", str(path), fix="save it as UTF-8 text"))
    return re.sub(r"\r\r?\n|\r", "\n", text).lstrip("\ufeff")


def guess_encoding(start: bytes) -> str:
    """From the start of a file, which may end in the middle of a character."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return encoding
    if re.match(rb"([^\0]\0){2}", start):
        return "utf-16-le"
    if re.match(rb"(\0[^\0]){2}", start):
        return "utf-16-be"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return "cp1252"  # what Excel and Notepad call ANSI in the Americas and western Europe
    return "utf-8"


def name_key(name: str) -> str:
    """What a heading or name is matched by: `Peak RPS`, `peak-rps` and `peak_rps` are one."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


def known_name(text: str, names: list[str]) -> str:
    """The one name that differs from the text only in case or punctuation; else the text."""
    for key in (str.casefold, name_key):
        if len(matches := [name for name in names if key(name) == key(text)]) == 1:
            return matches[0]
    return text

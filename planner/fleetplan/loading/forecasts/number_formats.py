"""What a spreadsheet cell's number format adds to its number."""

import re
from typing import NamedTuple

_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|([$€£kKmMbB])')


class Shown(NamedTuple):
    words: str
    divisor: int
    """The number is shown divided by this, and is held in full."""


def shown_by(number_format: str) -> Shown:
    """Reads the format of positive numbers. Each comma after the digits divides by 1,000."""
    positive = re.match(r'("[^"]*"|\\.|[^;])*', number_format)
    assert positive
    words = "".join("".join(groups) for groups in _LITERAL.findall(positive[0]))
    digits = _LITERAL.sub("", positive[0])
    commas = sum(map(len, re.findall(r"(?<=[0#?]),+(?![0#?,])", digits)))
    return Shown(words.strip(), 1000**commas)

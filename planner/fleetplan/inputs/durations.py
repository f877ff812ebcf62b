"""Lengths of time: a number in the key's own unit, or with one, as in 500ms, 1m or 1h 30min."""

import re
from fractions import Fraction
from functools import partial
from typing import Annotated

from pydantic import BeforeValidator, Field

from fleetplan.inputs.quantities import read_amount
from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.unit_words import SECONDS_IN, TIME_OF_WORD

_NUMBER_AND_UNIT = re.compile(r"([-+]?[\d.,][\d.,_' ]{0,30}?(?:e[-+]?\d+)?k?) ?([^\W\d_]+) ?")
_PLAIN = re.compile(r"[^a-z]*(e[-+]?\d+)? ?k?|[-+]?\.?(nan|inf)")


def read_duration(value: object, unit: str) -> float:
    """The length of time in `unit`, which is also the unit of a plain number."""
    written = " ".join(str(value).split())
    text = written.lower()
    if value is None or _PLAIN.fullmatch(text):
        return read_amount(value)
    parts = _NUMBER_AND_UNIT.findall(text)
    if _NUMBER_AND_UNIT.sub("", text) or any(word not in TIME_OF_WORD for _, word in parts):
        fix = f"write a number of {unit}s, or one with its unit, such as 500ms, 30s, 5min or 2h"
        raise BadValueError(f"{quote(value)} is not a length of time", fix)
    if re.search(r"M(?![A-Za-z])", written):
        message = f"in {quote(value)}, M may mean minutes, months or millions"
        raise BadValueError(message, "write min for minutes, or the number in full")
    seconds = sum(
        Fraction(repr(read_amount(number))) * SECONDS_IN[TIME_OF_WORD[word]]
        for number, word in parts
    )
    return float(seconds / SECONDS_IN[unit])


def _in(unit: str) -> BeforeValidator:
    return BeforeValidator(partial(read_duration, unit=unit))


Milliseconds = Annotated[float, Field(ge=0), _in("millisecond")]
Seconds = Annotated[float, Field(ge=0), _in("second")]
PositiveMilliseconds = Annotated[float, Field(gt=0), _in("millisecond")]
PositiveSeconds = Annotated[float, Field(gt=0), _in("second")]
PositiveHours = Annotated[float, Field(gt=0), _in("hour")]
Minutes = Annotated[float, Field(ge=0), _in("minute")]

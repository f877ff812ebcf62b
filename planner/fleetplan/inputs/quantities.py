"""Field types that read values as people write them."""

import re
import unicodedata
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, Field, PlainSerializer

from fleetplan.inputs.numbers import Mark, parse_number
from fleetplan.inputs.quarters import parse_quarter
from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.inputs.split_numbers import SPLIT_NUMBER_FIX, MaybeThousands

LONGEST_NAME = 200
LEAST_DOUBTFUL_GROWTH = 2  # a bare 2 is far more often 2% than a tripling
CHANGE_FIX = "write the value itself. Only --set takes a change, written as KEY=+30% or KEY=-10%"

# Nobody types six significant digits, or three zeros, after a decimal comma.
_SURELY_THOUSANDS = re.compile(r"\D*([1-9]\d\d,\d{3}|[1-9]\d?,000)\D*")


def read_amount(value: object) -> float:
    number = _typed_number(value)
    _refuse_a_percentage(value)
    _refuse_a_change(value)
    return float(number) + 0.0  # Adding zero turns -0.0 into 0.0.


def read_ratio(value: object) -> float:
    """One amount over another, for which 130% is 1.3."""
    number = _typed_number(value)
    _refuse_a_change(value)
    return float(number) + 0.0


def read_count(value: object) -> int:
    text = str(value).strip()
    # A count has no decimals, so 1,500 is clear, while 32.000 is not.
    mark: Mark | None = "." if re.fullmatch(r"[1-9]\d*,\d{3}", text) else None
    number = parse_number(value, mark)
    _refuse_a_percentage(value)
    _refuse_a_change(value)
    if number % 1:
        raise BadValueError(f"{quote(value)} is not a whole number", "write a whole number")
    return int(number)


def read_share(value: object) -> float:
    number = _typed_number(value)
    if number > 1 and "%" not in str(value):
        raise _percent_question(number)
    return float(number) + 0.0


def read_growth(value: object) -> float:
    number = _typed_number(value)
    if not -1 <= number < LEAST_DOUBTFUL_GROWTH and "%" not in str(value):
        raise _percent_question(number)
    return float(number) + 0.0


def read_name(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | None):
        raise BadValueError(f"{quote(value)} is not a name", "write one line of text")
    name = unicodedata.normalize("NFC", "" if value is None else str(value)).strip()
    if not name:
        raise BadValueError("has no value", "write a name")
    if len(name) > LONGEST_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise BadValueError(
            f"{quote(name)} is not a name", f"write one line of at most {LONGEST_NAME} characters"
        )
    return name


def _typed_number(value: object) -> Decimal:
    """A number from YAML or the command line, where one point is a decimal point."""
    text = str(value)
    with_point = text.count(".") == 1 and "," not in text
    return parse_number(value, "." if with_point or _SURELY_THOUSANDS.fullmatch(text) else None)


def _refuse_a_percentage(value: object) -> None:
    if "%" in unicodedata.normalize("NFKC", str(value)):
        raise BadValueError(f"{quote(value)} is a percentage, not an amount", CHANGE_FIX)


def _refuse_a_change(value: object) -> None:
    if str(value).lstrip().startswith("+"):
        raise BadValueError(f"{quote(value)} reads as a change, not as a value", CHANGE_FIX)


def _percent_question(number: Decimal) -> BadValueError:
    percent = number.normalize()
    return BadValueError(
        f"{percent:f} would mean {percent * 100:f}%. Did you mean {percent:f}%?",
        f"write {percent:f}% or {percent / 100:f}",
    )


def _write_growth(rate: float) -> float | str:
    """A bare 2 or more would be refused when it is read back, so it is written in percent."""
    return float(rate) if rate < LEAST_DOUBTFUL_GROWTH else f"{Decimal(repr(rate)) * 100:f}%"


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _as_list(value: object) -> object:
    for item in value if isinstance(value, list) else ():
        if isinstance(item, MaybeThousands):
            message = f"{item.whole} may be one number, which its comma splits in two"
            raise BadValueError(message, SPLIT_NUMBER_FIX)
    return value if isinstance(value, list | tuple) or value in (None, "") else [value]


Amount = Annotated[float, Field(ge=0), BeforeValidator(read_amount)]
PositiveAmount = Annotated[float, Field(gt=0), BeforeValidator(read_amount)]
Ratio = Annotated[float, Field(ge=0), BeforeValidator(read_ratio)]
Count = Annotated[int, Field(ge=0), BeforeValidator(read_count)]
PositiveCount = Annotated[int, Field(ge=1), BeforeValidator(read_count)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(read_share)]
Growth = Annotated[
    float, Field(ge=-1), BeforeValidator(read_growth), PlainSerializer(_write_growth)
]
Name = Annotated[str, BeforeValidator(read_name)]
Quarter = Annotated[str, BeforeValidator(parse_quarter)]
OneOrMore = BeforeValidator(_as_list)
"""For a list whose brackets may be left off a single entry."""
Keyword = BeforeValidator(_lower_case)
"""For a Literal in any letter case: `Annotated[Literal["rent", "buy"], Keyword]`."""

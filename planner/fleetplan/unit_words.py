"""The words that carry a unit, in a key such as `life_years` or after a number."""

import re
from difflib import get_close_matches
from fractions import Fraction

from fleetplan import units

SECONDS_IN = {
    "microsecond": 1 / Fraction(units.US_PER_S),
    "millisecond": Fraction(1, units.MS_PER_S),
    "second": Fraction(1),
    "minute": Fraction(units.SECONDS_PER_MINUTE),
    "hour": Fraction(units.SECONDS_PER_HOUR),
    "day": Fraction(units.SECONDS_PER_DAY),
    "week": Fraction(units.DAYS_PER_WEEK * units.SECONDS_PER_DAY),
    "month": Fraction(units.HOURS_PER_MONTH * units.SECONDS_PER_HOUR),
    "quarter": Fraction(units.SECONDS_PER_QUARTER),
    "year": Fraction(units.DAYS_PER_YEAR * units.SECONDS_PER_DAY),
}


def by_spelling(spellings: dict[str, str]) -> dict[str, str]:
    """Maps every spelling to its word. A word's other spellings are given parted by spaces."""
    return {each: word for word, others in spellings.items() for each in (word, *others.split())}


TIME_OF_WORD = by_spelling(
    {
        "microsecond": "us µs μs microseconds",
        "millisecond": "ms msec msecs millis milliseconds",
        "second": "s sec secs seconds",
        "minute": "m min mins minutes",
        "hour": "h hr hrs hours",
        "day": "d days",
        "week": "w wk wks weeks",
        "month": "mo mth months",
        "quarter": "qtr qtrs quarters",
        "year": "y yr yrs years annum",
    }
)
_UNIT_OF_WORD = TIME_OF_WORD | by_spelling(
    {"rps": "qps", "mean": "avg average", "day": "daily", "month": "monthly", "year": "annual"}
)
_OTHER_UNIT = re.compile(
    r"peak|[rqt]p[smhd]|p\d+|[kmg]wh?|[kmgt]i?b|[mg]bps|gbit|watts?|bytes|chars|words"
    r"|k|thousands?|millions?|billions?|pct|percent|cents|hourly|weekly|yearly"
)


def words_of(name: str) -> list[str]:
    """The words of a name, with each unit in one spelling."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", "_", name).lower())
    return [_UNIT_OF_WORD.get(word, word) for word in words]


def changes_unit(written: str, known: str) -> bool:
    """Whether a value that suits the name as it was written may not suit the known name."""
    theirs = words_of(known)
    typed = [word if _is_unit(word) else _respelled(word, theirs) for word in words_of(written)]
    added, lost = set(typed) - set(theirs), set(theirs) - set(typed)
    divisors = theirs[theirs.index("per") + 1 :] if "per" in theirs else []
    loses_a_unit = any(_is_unit(word) or word in divisors for word in lost)
    # A price_per_hour may be a node's, and so is no price_per_gpu_hour.
    is_vaguer = "per" in typed and not lost.isdisjoint(divisors)
    return any(map(_is_unit, added)) or bool(added and loses_a_unit) or is_vaguer


def conversion(written: str, known: str) -> str | None:
    """Such as `1 year is 4 quarters`, where the names differ in one unit of time."""
    differing = set(words_of(written)) ^ set(words_of(known))
    if len(differing) != 2 or not differing <= SECONDS_IN.keys():
        return None
    short, long = sorted(differing, key=SECONDS_IN.__getitem__)
    return f"1 {long} is {float(SECONDS_IN[long] / SECONDS_IN[short]):,.6g} {short}s"


def _is_unit(word: str) -> bool:
    return word in _UNIT_OF_WORD or bool(_OTHER_UNIT.fullmatch(word))


def _respelled(word: str, known: list[str]) -> str:
    return next(iter(get_close_matches(word, known, n=1)), word)

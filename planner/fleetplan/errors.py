"""Bad input, described well enough to mend."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from fleetplan.unit_words import changes_unit, conversion

MOST_CHOICES_LISTED = 12  # more than this no longer reads as a hint


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong, where it is, and what to do about it."""

    message: str
    file: str | None = None
    line: int | None = None
    field: str | None = None
    fix: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        statement = ": ".join(part for part in (place, self.field, self.message) if part)
        return printable(statement) + (f"\n  fix: {printable(self.fix)}" if self.fix else "")


class InputError(Exception):
    """Every problem found in the user's input. The command line exits with 2."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def printable(text: str) -> str:
    """Spells out control characters, so that no user's text can steer a terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A fix for a name that is not among the choices. It never changes a unit unsaid."""
    listed = list(dict.fromkeys(choices))
    by_lower_case = {choice.lower(): choice for choice in listed}
    if not (close := get_close_matches(word.lower(), by_lower_case, n=1)):
        more = ", ..." if len(listed) > MOST_CHOICES_LISTED else ""
        return f"use one of {', '.join(listed[:MOST_CHOICES_LISTED])}{more}"
    nearest = by_lower_case[close[0]]
    if not changes_unit(word, nearest):
        return f"did you mean {nearest}?"
    how = conversion(word, nearest) or "renaming alone would change its meaning"
    return f"the nearest, {nearest}, is in another unit, so convert the value: {how}"

"""The terms of one phrase: each run of words that means something, and each word that does not."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from difflib import get_close_matches
from typing import Literal, NamedTuple

from fleetplan.loading.forecasts import vocabulary as words
from fleetplan.scenario.demand import SEAT_WORDS

Kind = Literal[
    "counted",  # Requests, tokens or concurrent users.
    "per",  # The time that they are counted over.
    "rhythm",  # "Monthly", which may be that time, or only how often the table has a figure.
    "level",  # The peak or the mean.
    "scale",
    "seats",
    "other_unit",  # It may be what the figures count, unless a column says what they do.
    "unusable",  # No reading of the figures can honour it.
    "quantity",  # A number in a sentence, such as "2 million".
    "unknown",
]


class Term(NamedTuple):
    kind: Kind
    value: str | int
    """In one spelling; for a word with no meaning here, the word."""
    is_plain: bool = True
    """Whether it can be taken at its word among words that are not known."""


def _any(choices: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, choices))})"


_CHARACTERS_BACK = 100  # Enough for the two words before a term, on which its meaning may rest.
_LEAST_LIKENESS = 0.85  # It allows one slip in seven letters.
_SHORTEST_LIKENED = 5  # Too many names are like a shorter word, as Bill is like "bil".
_RATE_TIMES = ("minute", "hour", "day", "week")  # Alone, a longer time only heads the periods.
_NUMBER = r"\d+(?:[.,]\d+)*"
_TIME = _any(words.TIMES)
_UNIT = _any([*words.COUNTED, *words.RATES])
_POWER = r"10\^\d\d?|1e\+?\d\d?|1?(?:000){1,4}|10{4,12}"
_SIZE = rf"(?:1 )?{_any([*words.SCALES, *words.SCALE_LETTERS])}|{_POWER}"
_CUE = rf"(?:in|x|times|=|multipl\w+ by|scaled by|{_any(words.UNIT_WORDS)}(?: of)?)"
_FIGURES = _any([*words.NAMES_FOR_FIGURES, *words.COUNTED, *words.RATES, *words.TIMES, "users"])
_FIGURES_ARE = r"(?:figures|values|numbers|amounts) (?:are )?(?:\w+ed |shown |given |in )?"
_PATTERNS = {
    "plain_scale": rf"{_CUE} (?:{_SIZE})(?: s)?|(?:{_POWER}) [sx]|(?:{_SIZE})(?= (?:of )?{_UNIT} )",
    "bare_scale": rf"^(?:{_SIZE})(?= $)|(?:0{{3}})+|10\^\d\d?|1e\+?\d\d?|{_CUE} 100|100 s",
    "multiplier": rf"(?:x|multipl\w+ by|divided by|scaled by) {_NUMBER}|^{_NUMBER} x(?= $)",
    "odd_scale": rf"(?:^|in )(?:10+|00+) (?:{_SIZE}|s)(?= $)"
    r"|^(?:[km] s|mm?s|cr|(?:en )?miles|e 0?[369])(?= $)"
    rf"|^1 = {_NUMBER}|(?:units|blocks|lots|multiples) of {_NUMBER}|log(?:arithmic)? scale",
    "dated": r"(?:20\d\d|[fc]y\d+)?(?:[qh]\d+)?(?<=\d)|v\d+",
    "quantity": rf"{_NUMBER} (?:{_SIZE}|%|percent)|\d[\d.,]+|(?<= )\d",
    "users": r"(?:concurrent|simultaneous) (?:active )?users|ccus?",
    "one_side": rf"(?:input|output|prompt|completion|generated|concurrent) {_any(words.COUNTED)}",
    "other_count": r"net new|(?:growth|change|uplift|share) (?:in|of|vs|versus|over)(?! \d)"
    rf"|relative to|multiple of|(?:minimum|lowest|trough)(?= {_UNIT} )"
    rf"|^(?:number of |active |paying )?{_any(words.OTHER_COUNTS)}(?= $)",
    "source": rf"as per|^per {_any(words.SOURCES)}",
    "grouping": rf"(?:per|/) {_any(words.GROUPINGS)}|{_any(words.SCHEDULE_VERBS)} \w+ly",
    "per": rf"(?:per|/|pro|par|por) {_TIME}|(?:each|every|an?) (?:second|minute|hour|day|week)",
    "rhythm": rf"(?:by|each|every|an?) {_TIME}|{_any(words.ADVERBS)}",
    "per_other": r"(?:per|/) \S+",
    "stated_unit": rf"{_FIGURES_ARE}in [^\W\d]+(?= $)",
    "bare_unit": r"^in [^\W\d]+s(?= $)",
}
_TERM = re.compile(
    "|".join(f"(?P<{name}>{pattern}) " for name, pattern in _PATTERNS.items()) + r"|(?P<word>\S+) "
)


def terms_of(phrase: list[str]) -> list[Term]:
    """Harmless words leave no term."""
    text = " ".join(phrase) + " "
    found = [term for match in _TERM.finditer(text) for term in _terms(match, phrase)]
    kinds = {term.kind for term in found}
    if not kinds & {"per", "rhythm"}:
        return found
    if "counted" not in kinds and words.COUNTED_WITH_A_TIME.intersection(phrase):
        return [*found, Term("counted", "requests")]
    if "counted" not in kinds and (sums := words.SUMS.intersection(phrase)):
        pers = [term._replace(kind="per") if term.kind == "rhythm" else term for term in found]
        return [*pers, Term("other_unit", min(sums))]
    names_figures = kinds & {"counted", "level"} or words.NAMES_FOR_FIGURES.intersection(phrase)
    if names_figures or len(phrase) == 1:
        return found
    # An "annual plan" and a "weekly review" say nothing of the figures.
    return [term for term in found if term.kind != "rhythm" or term.value in ("hour", "day")]


def _terms(match: re.Match[str], phrase: list[str]) -> Iterator[Term]:
    matched = match[0].split()
    before = match.string[max(0, match.start() - _CHARACTERS_BACK) : match.start()].split()
    last, previous = matched[-1], before[-1] if before else ""
    match match.lastgroup:
        case "plain_scale":
            yield _scale(matched, is_plain=not _may_be_a_quantity(matched, before))
        case "bare_scale":
            yield _scale(matched, is_plain=False)
        case "multiplier" | "odd_scale" | "one_side":
            yield Term("unusable", " ".join(matched))
        case "other_count":
            yield Term("other_unit", " ".join(matched))
        case "quantity":
            yield Term("quantity", " ".join(matched))
        case "users":
            yield Term("counted", "concurrent users")
        case "per":
            yield Term("per", words.TIMES[last])
        case "rhythm" if matched[0] != "by" or previous in words.COUNTED:
            yield Term("rhythm", words.ADVERBS.get(last) or words.TIMES[last])
        case "per_other" if _divides_the_figures(matched, before):
            yield Term("unusable", " ".join(matched))
        case "per_other":
            yield Term("unknown", " ".join(matched))
            yield from _word(last, matched[0], phrase)
        case "stated_unit" | "bare_unit" if last in words.SCALES or last in words.SCALE_LETTERS:
            yield _scale([last], is_plain=True)
        case "stated_unit" | "bare_unit":
            for term in _word(last, "", phrase):
                yield term._replace(kind="unusable") if term.kind == "unknown" else term
        case "word":
            yield from _word(last, previous, phrase)


def _may_be_a_quantity(matched: list[str], before: list[str]) -> bool:
    """Whether it may be a number, as in "1M requests", or a name, as in "plan B requests"."""
    if matched[0][0].isdigit():
        return matched[-1] not in ("s", "x")
    return bool(before) and matched[0] in words.SCALE_LETTERS


def _divides_the_figures(matched: list[str], before: list[str]) -> bool:
    """A stroke may also only part two names, as in "Demand / Europe"."""
    if not before or {"per", "/"}.intersection(before[-2:]) or re.fullmatch(_UNIT, before[-1]):
        return True
    return (matched[0] == "per" or matched[1].isdigit()) and bool(
        re.fullmatch(_FIGURES, before[-1])
    )


def _word(word: str, previous: str, phrase: list[str]) -> Iterator[Term]:
    ends_a_unit = word == phrase[-1] and bool(re.fullmatch(_FIGURES, previous))
    if word in words.RATES:
        counted, time = words.RATES[word]
        yield from (Term("counted", counted), Term("per", time))
    elif word in words.COUNTED:
        yield Term("counted", words.COUNTED[word])
    elif word in words.LEVELS:
        yield Term("level", words.LEVELS[word])
    elif word in words.SCALES or (word in words.SCALE_LETTERS and ends_a_unit):
        yield _scale([word], is_plain=ends_a_unit and word in words.SCALES)
    elif word in words.TIMES and ends_a_unit and previous in words.COUNTED:
        yield Term("per", words.TIMES[word])
    elif word in words.NOT_AN_AMOUNT or (phrase == [word] and _resembles_a_scale(word)):
        yield Term("unusable", word)
    elif re.search(SEAT_WORDS, word):
        yield Term("seats", word)
    elif word in words.NOT_DEMAND or (phrase == [word] and words.TIMES.get(word) in _RATE_TIMES):
        yield Term("other_unit", word)
    elif word not in words.HARMLESS:
        yield Term("unknown", word)


def _resembles_a_scale(word: str) -> bool:
    """Whether it is a misspelt scale, such as "milions". Such a word is refused, not guessed."""
    names = [name for name in words.SCALES if len(name) >= _SHORTEST_LIKENED]
    return bool(get_close_matches(word, names, cutoff=_LEAST_LIKENESS))


def _scale(matched: list[str], is_plain: bool) -> Term:
    sizes = words.SCALES | words.SCALE_LETTERS
    if named := [sizes[word] for word in matched if word in sizes]:
        return Term("scale", named[0], is_plain)
    digits = next(word for word in matched if word[0].isdigit()).replace("10^", "1e")
    return Term("scale", int(Decimal(digits if digits[0] == "1" else f"1{digits}")), is_plain)

"""What a text says of the figures. How far it is believed depends on where it stands."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Literal, NamedTuple

from fleetplan.loading.forecasts.phrases import phrases
from fleetplan.loading.forecasts.terms import Kind, Term, terms_of
from fleetplan.loading.forecasts.vocabulary import HEDGES, NOT_DEMAND

Role = Literal["label", "title", "remark", "aside"]
"""A label is there to say what figures are, so each of its words must be known. A title may also
hold names. A remark is believed only if it says nothing else. An aside is a remark on only some
figures, so it is never applied."""

_MEANINGLESS = ("quantity", "unknown")
_THE_FIGURES = {"figures", "values", "numbers"}


class Text(NamedTuple):
    words: str
    line: int | None
    role: Role


class Claim(NamedTuple):
    kind: Kind
    value: str | int
    is_applied: bool
    """If not, it must agree with what the figures are otherwise known to be."""
    source: Text


def claims_of(text: Text, band_words: frozenset[str]) -> tuple[Claim, ...]:
    """`band_words` are those of the bands' names, which are known and say nothing."""
    unplaced = _unplaced_claims(Text(text.words, None, text.role), band_words)
    return tuple(claim._replace(source=text) for claim in unplaced)


@lru_cache(maxsize=4096)
def _unplaced_claims(text: Text, band_words: frozenset[str]) -> tuple[Claim, ...]:
    """Most rows repeat the words of the row before."""
    return tuple(dict.fromkeys(_claims(text, band_words)))


def _claims(text: Text, band_words: frozenset[str]) -> Iterator[Claim]:
    worded = phrases(text.words)
    of_bands = {Term("unknown", word) for word in band_words}
    parts = [[term for term in terms_of(phrase) if term not in of_bands] for phrase in worded]
    if text.role == "label":
        return (_in_a_label(term, text) for terms in parts for term in terms)
    is_hedged = any(word in HEDGES | NOT_DEMAND for phrase in worded for word in phrase)
    if text.role == "title":
        return (
            claim
            for phrase, terms in zip(worded, parts, strict=True)
            for claim in _in_a_title(terms, text, is_hedged, bool(HEDGES.intersection(phrase)))
        )
    if any(map(HEDGES.intersection, worded)) or not all(map(_is_understood, parts)):
        telling = chain.from_iterable(map(_telling, worded, parts))
        return (Claim(term.kind, term.value, False, text) for term in telling)
    may_apply = text.role == "remark" and not is_hedged and len(text.words) > len("M")
    return (Claim(term.kind, term.value, may_apply, text) for terms in parts for term in terms)


def _in_a_label(term: Term, text: Text) -> Claim:
    is_known = term.kind not in (*_MEANINGLESS, "other_unit")
    return Claim(term.kind if is_known else "unusable", term.value, True, text)


def _in_a_title(terms: list[Term], text: Text, is_hedged: bool, is_denied: bool) -> list[Claim]:
    claims = []
    for term, is_of_a_number in _with_numbers(terms):
        is_applied = not is_of_a_number and not is_denied
        if term.kind == "scale":
            is_applied &= not is_hedged and (term.is_plain or _is_sure_scale(terms, text))
        claims.append(Claim(term.kind, term.value, is_applied, text))
    return claims


def _with_numbers(terms: list[Term]) -> Iterator[tuple[Term, bool]]:
    """Each term that means something, and whether it is a number's own, as in "cap: 500 RPM"."""
    follows_a_number = False
    for term in terms:
        if term.kind in _MEANINGLESS:
            follows_a_number = term.kind == "quantity"
        else:
            yield term, follows_a_number and not (term.kind == "scale" and term.is_plain)


def _is_sure_scale(terms: list[Term], text: Text) -> bool:
    """A target may be "1M requests a day", and "Option (B)" is no billion."""
    return len(terms) == 1 and not re.search(r"\bb\b", text.words, re.IGNORECASE)


def _telling(phrase: list[str], terms: list[Term]) -> list[Term]:
    """The terms of a sentence that may be about the figures, and not about a number in it."""
    free = [term for term, is_of_a_number in _with_numbers(terms) if not is_of_a_number]
    if _THE_FIGURES.intersection(phrase):
        return free
    kinds = {term.kind for term in free}
    is_a_unit = "per" in kinds or {"counted", "rhythm"} <= kinds
    return [
        term
        for term in free
        if (term.kind == "scale" and (term.is_plain or term is terms[-1]))
        or (term.kind in ("counted", "per", "rhythm", "level") and is_a_unit)
        or (term.kind == "unusable" and "counted" in kinds)
    ]


def _is_understood(terms: list[Term]) -> bool:
    return not any(term.kind in _MEANINGLESS for term in terms)

"""From all that is claimed of a figure to its key in a forecast's row, and a factor."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from fleetplan.inputs.refusal import quote
from fleetplan.loading.forecasts.claims import Claim, Text, claims_of
from fleetplan.scenario.demand import SEATS_REASON, UNITS_FIX
from fleetplan.scenario.demand_file import DemandFile
from fleetplan.unit_words import SECONDS_IN
from fleetplan.units import MONTHS_PER_QUARTER

ASPECTS = ("counted", "per", "level", "scale")
SHORT_TIMES = ("second", "minute")  # A rate over one of these is a peak unless it says otherwise.
REWORD_FIX = "reword or remove it, and head the figures with their unit, such as peak_rps"
TITLE_FIX = "give the table a title such as 'Peak requests per minute'"

Stated = dict[str, Claim]
"""The claim that settles each of `ASPECTS`."""


class WordingError(Exception):
    def __init__(self, source: Text, message: str, fix: str = REWORD_FIX) -> None:
        self.line, self.message, self.fix = source.line, f"{quote(source.words)} {message}", fix


class Reading(NamedTuple):
    key: str
    scale: Claim | None
    per: str | None
    """The time that the file's figure is for, where that is not the key's own."""
    is_assumed: bool = False
    """Whether no label names the unit, which then comes from a title or is the default."""


def read_unit(
    of_figure: Sequence[Claim], shared: Sequence[Claim], options: DemandFile, rhythm: str
) -> Reading:
    """`of_figure` are the claims of its row, column and cell, and `shared` those of the table.

    `rhythm` is how often the table has a figure.
    """
    claims = [*of_figure, *shared]
    if unusable := next((claim for claim in claims if claim.kind == "unusable"), None):
        cause = f"says {quote(unusable.value)}, which is no unit or scale that can be applied"
        raise WordingError(unusable.source, cause)
    if options.unit and not _names_a_unit(_stated(of_figure, rhythm)):
        of_figure = [*claims_of(Text(options.unit, None, "label"), frozenset()), *of_figure]
        claims = [*of_figure, *shared]
    stated = _stated(claims, rhythm)
    if is_assumed := not _names_a_unit(_stated(of_figure, rhythm)):
        _refuse_doubts(claims, stated, rhythm, f"{options.key}.unit")
    _refuse_dissent(claims, stated, rhythm)
    return _reading(stated)._replace(is_assumed=is_assumed)


def read_field(key: str, labels: Sequence[Text]) -> Reading:
    """A figure other than demand is in its key's own unit, and only its labels may scale it."""
    claims = [claim for label in labels for claim in claims_of(label, frozenset())]
    scale = next((claim for claim in claims if claim.kind == "scale"), None)
    for claim in claims:
        if claim.value not in ("tokens", "mean", scale and scale.value):
            raise WordingError(claim.source, f"is no unit of {key}", "write the unit in each cell")
    return Reading(key, scale, None)


def _stated(claims: Sequence[Claim], rhythm: str) -> Stated:
    """The first claim of each aspect. "Per quarter" beside RPS is only the table's rhythm."""
    applied = [claim for claim in claims if claim.is_applied]
    applied.sort(key=lambda claim: claim.value == rhythm)
    stated: Stated = {claim.kind: claim for claim in reversed(applied) if claim.kind in ASPECTS}
    if "counted" not in stated:
        return {aspect: claim for aspect, claim in stated.items() if claim.value != rhythm}
    rhythms = {claim.value: claim for claim in applied if claim.kind == "rhythm"}
    if "per" not in stated and rhythms and not _counts_users(stated):
        stated["per"] = next(iter(rhythms.values()))
    return stated


def _counts_users(stated: Stated) -> bool:
    return "counted" in stated and stated["counted"].value == "concurrent users"


def _names_a_unit(stated: Stated) -> bool:
    return _counts_users(stated) or {"counted", "per"} <= stated.keys()


def _refuse_doubts(claims: Sequence[Claim], stated: Stated, rhythm: str, unit_key: str) -> None:
    """Where no label names the unit, any word that may be one stands in the default's way."""
    said = {(claim.source, claim.value) for claim in claims}
    for claim in claims:
        if claim.kind == "seats":
            fix = f"{UNITS_FIX}; or set {unit_key}"
            raise WordingError(claim.source, f"names {claim.value}, and {SEATS_REASON}", fix)
        is_a_part = claim.kind in ("counted", "per", "rhythm") or claim.value == "mean"
        is_incomplete = is_a_part and claim.value != rhythm and not _names_a_unit(stated)
        says_rps = {(claim.source, "requests"), (claim.source, "second")} <= said
        repeats_the_default = says_rps and not claim.is_applied
        if claim.kind == "other_unit" or (is_incomplete and not repeats_the_default):
            fix = f"set {unit_key}, or {TITLE_FIX}"
            raise WordingError(claim.source, "leaves the figures' unit in doubt", fix)


def _refuse_dissent(claims: Sequence[Claim], stated: Stated, rhythm: str) -> None:
    """Whatever was not applied must say the same as what was."""
    with_a_time = {claim.source for claim in claims if claim.kind in ("per", "scale")}
    for claim in claims:
        if claim.kind == "seats" and claim.source.role == "label":
            raise WordingError(claim.source, f"names {claim.value}, and {SEATS_REASON}", UNITS_FIX)
        kind = "per" if _is_a_rate(claim, claims) else claim.kind
        is_passing = kind == "counted" and claim.source not in with_a_time
        if kind not in ASPECTS or claim.value == rhythm or (is_passing and _is_prose(claim)):
            continue
        if kind not in stated and claim.value != _unstated(kind, stated):
            raise WordingError(claim.source, "may or may not apply to the figures")
        if kind in stated and claim.value != stated[kind].value:
            other = stated[kind].source
            whom = "itself" if other == claim.source else quote(other.words)
            raise WordingError(claim.source, f"disagrees with {whom}")


def _is_a_rate(claim: Claim, claims: Sequence[Claim]) -> bool:
    """The words "monthly requests" name one, and "monthly peak RPS" do not."""
    if claim.kind != "rhythm":
        return False
    kinds = {other.kind for other in claims if other.source == claim.source}
    return "per" not in kinds and ("counted" in kinds or claim.source.role == "label")


def _is_prose(claim: Claim) -> bool:
    return claim.source.role != "label"


def _unstated(aspect: str, stated: Stated) -> str | None:
    is_short = "per" not in stated or stated["per"].value in SHORT_TIMES
    return {"counted": "requests", "per": "second", "level": "peak" if is_short else "mean"}.get(
        aspect
    )


def _reading(stated: Stated) -> Reading:
    scale, per = stated.get("scale"), stated.get("per")
    if "counted" not in stated:
        return Reading("peak_rps", scale, None)
    counted, time = stated["counted"], str(per.value) if per else "second"
    level = stated["level"].value if "level" in stated else _unstated("level", stated)
    if _counts_users(stated):
        if per or level == "mean":
            raise WordingError((per or stated["level"]).source, "is no count of users at the peak")
        return Reading("peak_concurrent_users", scale, None)
    assert per, "a count with no time is refused as doubtful"
    if time == "hour" and "level" not in stated:
        fix = "write peak or average before it"
        raise WordingError(per.source, "does not say whether the hour is the busiest", fix)
    if SECONDS_IN[time] >= SECONDS_IN["day"] or (counted.value, level) == ("tokens", "mean"):
        return Reading(f"{counted.value}_per_day", scale, None if time == "day" else time)
    if counted.value == "tokens":
        raise WordingError(counted.source, "is a peak of tokens, which is not read", UNITS_FIX)
    return Reading(f"{level}_rps", scale, None if time == "second" else time)


def factor(reading: Reading, days_per_month: Fraction) -> Fraction:
    """What the file's figure is multiplied by. Months are as long as the row's own."""
    scale = Fraction(reading.scale.value if reading.scale else 1)
    if reading.per is None:
        return scale
    month_s = days_per_month * SECONDS_IN["day"]
    seconds = {"month": month_s, "quarter": MONTHS_PER_QUARTER * month_s}.get(
        reading.per, SECONDS_IN[reading.per]
    )
    return scale * SECONDS_IN["second" if reading.key.endswith("_rps") else "day"] / seconds

"""Scores of quality, and floors on them, which both count against the 16-bit model's score."""

from collections.abc import Iterator, Sequence

from fleetplan.catalog import Precision
from fleetplan.catalog.precision import DEFAULT_MIN_QUALITY
from fleetplan.inputs.refusal import Finding
from fleetplan.scenario.bands import Band

# Noise lifts a quantised model's score by a few percent at most, so more is another scale.
HIGHEST_SHARE = 1.05
LEAST_SURE_SCORE = 2  # beside it, a quality of 1 or less was meant as a share
ROUNDING = 1e-12


def with_16_bit_score(precisions: Sequence[Precision]) -> tuple[Precision, ...]:
    """Gives each precision the score that it counts against, which a shorter list then keeps."""
    stated = [each.quality for each in precisions if each.is_16_bit and each.quality]
    kept = [each.quality_of_16_bits for each in precisions if each.quality_of_16_bits]
    score = max(stated or kept, default=1)
    update = {"quality_of_16_bits": None if score == 1 else score}
    return tuple(each.model_copy(update=update) for each in precisions)


def floor_share(band: Band, precision: Precision) -> float:
    """The least share of the 16-bit model's score that the band accepts."""
    floor, full = band.min_quality, precision.quality_of_16_bits
    if floor is None:
        return DEFAULT_MIN_QUALITY
    if full is None:
        return min(floor, 1)
    return floor if _is_a_share(floor, full) else floor / full


def is_good_enough(band: Band, precision: Precision) -> bool:
    """A precision that states no quality passes the default floor, and no stated one but 0."""
    if precision.quality_share is None:
        return not band.min_quality
    return precision.quality_share >= floor_share(band, precision) - ROUNDING


def quality_words(precision: Precision) -> str:
    """Such as `99.5% of 16-bit`, or `85.6, which is 99.5% of 16-bit`."""
    if precision.quality_share is None:
        return "not stated"
    share = _share_words(precision.quality_share)
    return f"{precision.quality:g}, which is {share}" if precision.quality_of_16_bits else share


def floor_words(band: Band, precision: Precision) -> str:
    """The band's floor, worded as in `quality_words`. The precision only gives the scale."""
    share, full = floor_share(band, precision), precision.quality_of_16_bits
    return f"{share * full:.4g}, which is {_share_words(share)}" if full else _share_words(share)


def _share_words(share: float) -> str:
    return f"{round(share * 100, 1):g}% of 16-bit"


def _is_a_share(floor: float, full: float) -> bool:
    """Among scores under 1, a floor is a score too, unless it is too high to be one."""
    return floor <= 1 if full > 1 else floor > full and DEFAULT_MIN_QUALITY <= floor <= 1


def quality_findings(precisions: Sequence[Precision], bands: Sequence[Band]) -> Iterator[Finding]:
    """Scores and floors whose scale is in doubt. Floors are read only against sound scores."""
    full = precisions[0].quality_of_16_bits or 1
    faults = [(n, _score_fault(each.quality, full)) for n, each in enumerate(precisions)]
    if scores := [(("precisions", n, "quality"), *fault) for n, fault in faults if fault]:
        yield from scores
        return
    best = max(full, *(each.quality or 0 for each in precisions))
    for n, band in enumerate(bands):
        if band.min_quality and (fault := _floor_fault(band.min_quality, full, best)):
            yield ("bands", n, "min_quality"), *fault


def _score_fault(score: float | None, full: float) -> tuple[str, str] | None:
    if not score:
        return None
    if full == 1 and score > HIGHEST_SHARE:
        return (
            f"{score:g} is a score, and there is no 16-bit score to count it against",
            "list the 16-bit model with its own, as in {name: fp16, quality: ...}; "
            "or write a share of that score, such as 99.5%",
        )
    if score > full * HIGHEST_SHARE or (score <= 1 and full >= LEAST_SURE_SCORE):
        return (
            f"{score:g} is not on the scale of the 16-bit model's score of {full:g}",
            "give every precision its score on one test, on which higher is better",
        )
    return None


def _floor_fault(floor: float, full: float, best: float) -> tuple[str, str] | None:
    if full <= 1 < floor and floor > best:
        fix = f"write {floor:g}%" + (", or give each precision its score" if full == 1 else "")
        return f"{floor:g} is not on the scale of the qualities, where 16 bits have {full:g}", fix
    percent = floor if floor > 1 else floor * 100
    as_score = f"{percent / 100 * full:.4g}"
    if floor <= 1 < full <= 100 and percent <= best:
        return (
            f"may mean a score of {percent:g}, or {percent:g}% of the 16-bit model's {full:g}",
            f"write {percent:g} for the first, or {as_score} for the second",
        )
    if floor > best and not _is_a_share(floor, full):
        fix = f"lower it; for {percent:g}% of the 16-bit score, write {as_score}"
        return f"{floor:g} is above every score, and 16 bits have {full:g}", fix
    return None

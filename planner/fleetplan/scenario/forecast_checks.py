"""Whether a forecast's table covers its bands and quarters, once each."""

from collections.abc import Iterator, Sequence

from fleetplan.errors import suggest
from fleetplan.inputs.quarters import (
    MONTHS_PER_QUARTER,
    MONTHS_PER_YEAR,
    add_quarters,
    first_month,
    quarters_between,
)
from fleetplan.inputs.refusal import quote
from fleetplan.scenario.bands import Band
from fleetplan.scenario.forecast import ForecastRow
from fleetplan.scenario.limits import MOST_QUARTERS

RowFinding = tuple[int, str, str]
"""The index of a row, a message and a fix."""

MOST_GAPS_NAMED = 6


def table_findings(
    rows: Sequence[ForecastRow], bands: Sequence[Band], start_month: int
) -> list[RowFinding]:
    """`start_month` is the fiscal year's first."""
    findings = [*_unusable_rows(rows, bands), *_repeats(rows, start_month)]
    return findings or list(_gaps(rows, start_month))


def table_quarters(rows: Sequence[ForecastRow], start_month: int) -> list[str]:
    """Every quarter from the table's first to its last."""
    named = sorted({row.quarter(start_month) for row in rows})
    first, last = (pick(named, key=lambda q: first_month(q, start_month)) for pick in (min, max))
    return [add_quarters(first, n) for n in range(quarters_between(first, last, start_month) + 1)]


def _unusable_rows(rows: Sequence[ForecastRow], bands: Sequence[Band]) -> Iterator[RowFinding]:
    by_name, refused = {band.name: band for band in bands}, set()
    for index, row in enumerate(rows):
        if row.band in refused:
            continue
        if row.band not in by_name:
            refused.add(row.band)
            yield index, f"{quote(row.band)} is an unknown band", suggest(row.band, by_name)
        elif row.rates(1, by_name[row.band]).peak_rps is None:
            refused.add(row.band)
            message, fix = row.why_no_peak()
            yield index, f"for {row.band}, {message}", fix


def _repeats(rows: Sequence[ForecastRow], start_month: int) -> Iterator[RowFinding]:
    seen = set[tuple[str, int | str]]()
    quarterly: dict[str, bool] = {}
    for index, row in enumerate(rows):
        key = row.band, row.month(start_month) if row.is_quarterly else row.period
        if key in seen:
            yield index, f"{quote(row.band)} is named twice for {row.period}", "keep one"
        elif quarterly.setdefault(row.band, row.is_quarterly) != row.is_quarterly:
            yield index, f"{quote(row.band)} has both quarters and months", "use one or the other"
        seen.add(key)


def _gaps(rows: Sequence[ForecastRow], start_month: int) -> Iterator[RowFinding]:
    quarters = table_quarters(rows, start_month)
    if len(quarters) > MOST_QUARTERS:
        span = f"runs from {quarters[0]} to {quarters[-1]}"
        yield 0, f"{span}, over the limit of {MOST_QUARTERS} quarters", "check the years"
        return
    starts = {first_month(quarter, start_month): quarter for quarter in quarters}
    for band, index in {row.band: index for index, row in enumerate(rows)}.items():
        own = [row for row in rows if row.band == band]
        covered = {first_month(row.quarter(start_month), start_month) for row in own}
        if covered - starts.keys():
            yield index, "mixes calendar and fiscal quarters that do not line up", "use one kind"
        elif missing := [name for start, name in starts.items() if start not in covered]:
            yield index, _missing(band, "quarter", missing), "add it, with 0 for no demand"
        elif missing := _missing_months({row.month(start_month) for row in own}, len(covered)):
            yield index, _missing(band, "month", missing), "add it, with 0 for no demand"


def short_quarters(rows: Sequence[ForecastRow], start_month: int) -> list[str]:
    """Quarters of a monthly table that have only some of their months."""
    months: dict[str, set[int]] = {}
    for row in rows:
        if not row.is_quarterly:
            months.setdefault(row.quarter(start_month), set()).add(row.month(start_month))
    short = [quarter for quarter, own in months.items() if len(own) < MONTHS_PER_QUARTER]
    return short if any(len(own) > 1 for own in months.values()) else []


def _missing_months(months: set[int], quarters: int) -> list[str]:
    if len(months) == quarters:  # one date stands for each quarter
        return []
    absent = (month for month in range(min(months), max(months)) if month not in months)
    return [f"{month // MONTHS_PER_YEAR}-{month % MONTHS_PER_YEAR + 1:02}" for month in absent]


def _missing(band: str, kind: str, periods: list[str]) -> str:
    more = ", ..." if len(periods) > MOST_GAPS_NAMED else ""
    return f"{quote(band)} has a missing {kind}: {', '.join(periods[:MOST_GAPS_NAMED])}{more}"

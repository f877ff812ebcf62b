"""Whether a forecast's table covers its bands and quarters, once each."""

from collections.abc import Iterator, Sequence

from fleetplan.errors import suggest
from fleetplan.inputs.quarters import add_quarters, first_month, quarters_between
from fleetplan.inputs.refusal import Finding, quote
from fleetplan.scenario.bands import Band
from fleetplan.scenario.forecast import ForecastRow
from fleetplan.scenario.futures import BASE, Future
from fleetplan.scenario.limits import MOST_QUARTERS
from fleetplan.scenario.users import ThinkTimes
from fleetplan.units import MONTHS_PER_QUARTER, MONTHS_PER_YEAR

RowFinding = tuple[int, str, str]
"""The index of a row, a message and a fix."""

MOST_GAPS_NAMED = 6


def table_findings(
    rows: Sequence[ForecastRow], bands: Sequence[Band], start_month: int
) -> list[RowFinding]:
    """`start_month` is the fiscal year's first."""
    findings = [*_unusable_rows(rows, bands), *_repeats(rows, start_month)]
    return findings or list(_gaps(rows, start_month)) or list(_bands_left_out(rows))


def future_findings(rows: Sequence[ForecastRow], futures: Sequence[Future]) -> Iterator[Finding]:
    """Where the table holds futures, each of the scenario's has rows or a factor, and not both."""
    held = {row.future.casefold(): row.future for row in rows if row.future}
    if not held or not futures:
        return
    names = [future.name for future in futures]
    for key in sorted(held.keys() - set(map(str.casefold, names))):
        message = (
            f"has the future {quote(held[key])}, which is not among futures: {', '.join(names)}"
        )
        yield ("forecast",), message, "give it the same name in both, or add it to futures"
    for index, future in enumerate(futures):
        has_rows = future.name.casefold() in held
        if has_rows and future.scales_the_base:
            key = "demand_factor" if future.demand_factor != 1 else "extra_growth_per_quarter"
            message = f"the forecast already gives the demand of {future.name}"
            yield ("futures", index, key), message, f"remove {key}, or the future's figures there"
        elif not (has_rows or future.scales_the_base or future.is_base):
            message = f"is not in the forecast, which has {', '.join([BASE, *held.values()])}"
            yield ("futures", index), message, "give it the same name in both, or a demand_factor"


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
        elif row.rates(1, 1, by_name[row.band]).peak_rps is None:
            refused.add(row.band)
            message, fix = row.why_no_peak()
            yield index, f"for {row.band}, {message}", fix
        elif row.mean_input_tokens and by_name[row.band].session:
            refused.add(row.band)
            message = f"for {row.band}, mean_input_tokens already follows from its session"
            yield index, message, "remove it, and give the band input_growth_per_quarter"
        elif isinstance(row.think_time_s, ThinkTimes):
            refused.add(row.band)
            message = f"for {row.band}, a row's think_time_s is one number, the mean"
            yield index, message, "give the quantiles on the band, which are stretched to it"


def _repeats(rows: Sequence[ForecastRow], start_month: int) -> Iterator[RowFinding]:
    seen = set[tuple[str, int | str]]()
    quarterly: dict[str, bool] = {}
    for index, row in enumerate(rows):
        key = _series(row), row.month(start_month) if row.is_quarterly else row.period
        if key in seen:
            yield index, f"{_series(row)} is named twice for {row.period}", "keep one"
        elif quarterly.setdefault(_series(row), row.is_quarterly) != row.is_quarterly:
            yield index, f"{_series(row)} has both quarters and months", "use one or the other"
        seen.add(key)


def _gaps(rows: Sequence[ForecastRow], start_month: int) -> Iterator[RowFinding]:
    quarters = table_quarters(rows, start_month)
    if len(quarters) > MOST_QUARTERS:
        span = f"runs from {quarters[0]} to {quarters[-1]}"
        yield 0, f"{span}, over the limit of {MOST_QUARTERS} quarters", "check the years"
        return
    starts = {first_month(quarter, start_month): quarter for quarter in quarters}
    for band, indices in _by_series(rows).items():
        series, index = [rows[n] for n in indices], indices[-1]
        covered = {first_month(row.quarter(start_month), start_month) for row in series}
        if covered - starts.keys():
            yield index, "mixes calendar and fiscal quarters that do not line up", "use one kind"
        elif missing := [name for start, name in starts.items() if start not in covered]:
            yield index, _missing(band, "quarter", missing), "add it, with 0 for no demand"
        elif missing := _missing_months({row.month(start_month) for row in series}, len(covered)):
            yield index, _missing(band, "month", missing), "add it, with 0 for no demand"


def _bands_left_out(rows: Sequence[ForecastRow]) -> Iterator[RowFinding]:
    """A band that only the base has is the same in every future."""
    present = {(row.band, (row.future or BASE).casefold()) for row in rows}
    futures = dict.fromkeys([BASE, *(row.future.casefold() for row in rows if row.future)])
    for band, index in {row.band: n for n, row in enumerate(rows) if row.future}.items():
        if missing := [future for future in futures if (band, future) not in present]:
            message = (
                f"{quote(band)} has figures for some futures, and none for {quote(missing[0])}"
            )
            fix = f"add them; the forecast that the plan is made for is named {BASE}"
            yield index, message, fix


def _series(row: ForecastRow) -> str:
    """Its band and future, as a message names them."""
    future = f" in the future {row.future.casefold()}" if row.future else ""
    return f"{row.band!r}{future}"


def _by_series(rows: Sequence[ForecastRow]) -> dict[str, list[int]]:
    indices: dict[str, list[int]] = {}
    for index, row in enumerate(rows):
        indices.setdefault(_series(row), []).append(index)
    return indices


def short_quarters(rows: Sequence[ForecastRow], start_month: int) -> list[str]:
    """Quarters of a monthly table that have only some of their months."""
    months: dict[str, set[int]] = {}
    for row in rows:
        if not row.is_quarterly:
            months.setdefault(row.quarter(start_month), set()).add(row.month(start_month))
    short = [quarter for quarter, present in months.items() if len(present) < MONTHS_PER_QUARTER]
    return short if any(len(present) > 1 for present in months.values()) else []


def _missing_months(months: set[int], quarters: int) -> list[str]:
    if len(months) == quarters:  # one date stands for each quarter
        return []
    absent = (month for month in range(min(months), max(months)) if month not in months)
    return [f"{month // MONTHS_PER_YEAR}-{month % MONTHS_PER_YEAR + 1:02}" for month in absent]


def _missing(band: str, kind: str, periods: list[str]) -> str:
    more = ", ..." if len(periods) > MOST_GAPS_NAMED else ""
    return f"{band} has a missing {kind}: {', '.join(periods[:MOST_GAPS_NAMED])}{more}"

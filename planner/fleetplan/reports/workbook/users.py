"""The workbook's sheets on users and prefix caches. A plan with neither has none."""

from collections.abc import Iterator, Sequence

from fleetplan.plans.fleet import Check
from fleetplan.reports.prefix_cache import STATE_HEADINGS, cache_rows
from fleetplan.reports.users import by_quarter_and_band
from fleetplan.reports.workbook.xlsx import DECIMAL, SHARE, WHOLE, Cell, Column, Sheet


def user_sheets(checks: Sequence[Check]) -> Iterator[Sheet]:
    return (sheet for sheet in (_users(checks), _caches(checks)) if sheet.rows)


def _users(checks: Sequence[Check]) -> Sheet:
    figures = ("Users", "Promised (req/s)", "Simulated (req/s)", "Waiting for a reply")
    columns = [*map(Column, ("Quarter", "Band", "State")), *(Column(h, DECIMAL) for h in figures)]
    rows: list[tuple[Cell, ...]] = [
        (
            *(quarter, band, STATE_HEADINGS[state]),
            *(got.users, got.promised_requests_per_s, got.requests_per_s, got.in_flight),
        )
        for (quarter, band), states in by_quarter_and_band(checks).items()
        for state, got in states.items()
    ]
    return Sheet("Users", columns, rows)


def _caches(checks: Sequence[Check]) -> Sheet:
    columns = [
        *map(Column, ("Quarter", "Pool", "State")),
        *(Column(heading, SHARE) for heading in ("Hit rate", "From host memory")),
        *(Column(f"{what} tokens a replica, median", WHOLE) for what in ("Active", "Retained")),
        Column("Room for tokens a replica", WHOLE),
    ]
    rows: list[tuple[Cell, ...]] = [
        (
            *(
                quarter,
                pool,
                STATE_HEADINGS[state],
                activity.prefix_hit_rate,
                activity.host_hit_rate,
            ),
            *(
                activity.resident_tokens.p50,
                activity.retained_tokens.p50,
                activity.resident_tokens.limit,
            ),
        )
        for quarter, pool, state, activity in cache_rows(checks)
        if activity.retained_tokens
    ]
    return Sheet("Prefix cache", columns, rows)

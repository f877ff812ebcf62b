"""What users get against what they are promised, in a sentence or a table."""

from collections.abc import Iterator, Sequence

from fleetplan.plans.fleet import Check, State, Throughput
from fleetplan.plans.users import throughputs
from fleetplan.plans.words import failure_words, is_unnamed
from fleetplan.reports.formats import Point, Table, figure
from fleetplan.scenario import Scenario

MOST_BANDS_DESCRIBED = 2
HEADINGS = (
    *("Quarter", "Band", ">Users", ">Promised req/s", ">Req/s, all up"),
    *(">Req/s, after a failure", ">Waiting for a reply"),
)

ByState = dict[State, Throughput]


def users_point(scenario: Scenario, checks: Sequence[Check]) -> Iterator[Point]:
    """What users get when there are most of them, for the bands that are nearest their promise."""
    rows = sorted(by_quarter_and_band(checks).items(), key=lambda row: _worst(row[1]).users)
    largest = {band: (quarter, got) for (quarter, band), got in rows}
    bands = sorted(largest, key=lambda band: _share_of_promise(_worst(largest[band][1])))
    has_quarters = len({check.period for check in checks}) > 1
    has_names = not is_unnamed([band.name for band in scenario.bands])
    sentences = [
        _sentence(scenario, got, band if has_names else "", quarter if has_quarters else "")
        for band in bands[:MOST_BANDS_DESCRIBED]
        for quarter, got in [largest[band]]
    ]
    if bands[MOST_BANDS_DESCRIBED:]:
        sentences.append("The other kinds of traffic are no nearer to their promise.")
    if sentences:
        yield Point("Users", " ".join(sentences))


def users_table(checks: Sequence[Check]) -> Table:
    rows = [
        [
            *(quarter, band, figure(_worst(got).users)),
            figure(_worst(got).promised_requests_per_s),
            *(figure(got[s].requests_per_s) if s in got else "" for s in ("healthy", "degraded")),
            figure(_worst(got).in_flight),
        ]
        for (quarter, band), got in by_quarter_and_band(checks).items()
    ]
    return Table(HEADINGS, rows)


def by_quarter_and_band(checks: Sequence[Check]) -> dict[tuple[str, str], ByState]:
    """Each band at the level with the most of its users."""
    rows: dict[tuple[str, str], ByState] = {}
    of_users = [check for check in checks if check.users]
    for quarter, level, state in dict.fromkeys((c.period, c.level, c.state) for c in of_users):
        together = (c for c in of_users if (c.period, c.level) == (quarter, level))
        for band, got in throughputs(together, state).items():
            by_state = rows.setdefault((quarter, band), {})
            by_state[state] = max(by_state.get(state, got), got, key=lambda entry: entry.users)
    return rows


def _sentence(scenario: Scenario, got: ByState, band: str, quarter: str) -> str:
    worst, lost = _worst(got), failure_words(scenario.resilience)
    who = f"{figure(worst.users)} users" + (f" of {band}" if band else "")
    if scenario.headroom.demand:
        who += ", headroom included,"
    words = f"{who} get {figure(got.get('healthy', worst).requests_per_s)} replies a second"
    if quarter:
        words += f" in {quarter}"
    if "degraded" in got:
        words += f", or {figure(worst.requests_per_s)} with {lost} down"
    return f"{words}; their time limits promise {figure(worst.promised_requests_per_s)}."


def _worst(got: ByState) -> Throughput:
    return got.get("degraded") or got["healthy"]


def _share_of_promise(got: Throughput) -> float:
    return got.requests_per_s / (got.promised_requests_per_s or 1)

"""Whether a scenario's users and sessions can be planned as they are written."""

from collections.abc import Iterator

from fleetplan.inputs.refusal import Finding
from fleetplan.scenario.bands import Band
from fleetplan.scenario.horizon import periods
from fleetplan.scenario.limits import LONGEST_THINK_S, MOST_OPEN_SESSIONS, MOST_USERS
from fleetplan.scenario.period import Period
from fleetplan.scenario.schema import Scenario


def user_findings(scenario: Scenario) -> Iterator[Finding]:
    """Release 1.0.0 took users for a rate, so a stored plan need not pass these."""
    quarters = [
        period for future in (None, *scenario.futures) for period in periods(scenario, future)
    ]
    for index, band in enumerate(scenario.bands):
        users = max(period.users.get(band.name, 0) for period in quarters)
        if users and band.arrival_cv != 1:
            message = "does not apply to peak_concurrent_users, who send when they have thought"
            fix = "remove it; quantiles of think_time_s say how uneven the pauses are"
            yield ("bands", index, "arrival_cv"), message, fix
        if users and band.length_correlation:
            message = "does not apply to peak_concurrent_users, whose lengths are drawn apart"
            yield ("bands", index, "length_correlation"), message, "remove it, or give peak_rps"
        pauses_s = (p.cycles[band.name].think_s for p in quarters if band.name in p.cycles)
        if (think_s := max(band.mean_think_s, *pauses_s, 0)) > LONGEST_THINK_S:
            message = f"{think_s:,.0f} s is over the limit of {LONGEST_THINK_S:,} s"
            yield ("bands", index, "think_time_s"), message, "give the pause between two requests"
        elif users > MOST_USERS:
            message = f"has {users:,.0f} users at once, over the limit of {MOST_USERS:,}"
            yield ("bands", index), message, "count only those active at the peak, or give peak_rps"
        elif (
            band.session and (paused := think_s * _highest_rps(band, quarters)) > MOST_OPEN_SESSIONS
        ):
            message = f"has {paused:,.0f} open sessions, over the limit of {MOST_OPEN_SESSIONS:,}"
            yield ("bands", index), message, "check think_time_s, and its unit"


def _highest_rps(band: Band, quarters: list[Period]) -> float:
    return max(period.peak_rps[band.name] for period in quarters)


def sessions_fit(scenario: Scenario) -> Iterator[Finding]:
    for index, band in enumerate(scenario.bands):
        if not band.session:
            continue
        quarters = [q for future in (None, *scenario.futures) for q in periods(scenario, future)]
        if fault := next(filter(None, (_misfit(scenario, band, q) for q in quarters)), None):
            yield ("bands", index, "session"), *fault


def _misfit(scenario: Scenario, band: Band, period: Period) -> tuple[str, str] | None:
    from fleetplan.scenario import sessions  # NumPy is slow to import.

    assert band.session
    scales = period.input_scale[band.name], period.output_scale[band.name]
    when = f"in {period.name} " if scales != (1, 1) else ""
    room, limit_name = _context_limit(scenario, band)
    first_tokens = sessions.longest_first_turn_tokens(band, *scales)
    for tokens, name in ((room, limit_name), (band.session.max_tokens, "session.max_tokens")):
        if tokens and first_tokens > tokens:
            message = f"{when}its first turn reaches {first_tokens:,} tokens, over {name}"
            return f"{message} of {tokens:,}", "give input_tokens and output_tokens a lower max"
    if sessions.longest_session_tokens(band, *scales) <= room:
        return None
    share, turn = sessions.outgrowth(band, *scales, room)
    return (
        f"{when}{share:.0%} of its sessions outgrow {limit_name} of {room:,} tokens, "
        f"typically at turn {turn:,}",
        f"set session.max_tokens to {room} or less, so that a session ends there; "
        "or give fewer turns or added_tokens; or allow a longer context",
    )


def _context_limit(scenario: Scenario, band: Band) -> tuple[int, str]:
    model, stated = scenario.model_of(band), scenario.engine.max_model_len
    if stated and stated < model.max_context_tokens:
        return stated, "engine.max_model_len"
    return model.max_context_tokens, "the model's context"


def sessions_share_a_profile(scenario: Scenario) -> Iterator[Finding]:
    """Turns keep their order, so the bands of one such log cannot be made to peak apart."""
    first_of_log: dict[str, Band] = {}
    for number, band in enumerate(scenario.bands):
        if band.trace and band.simulates_cache:
            first = first_of_log.setdefault(band.trace.sha256 or band.trace.file, band)
            if first.week_shares != band.week_shares:
                message = f"differs from {first.name}'s, whose sessions it shares"
                yield ("bands", number, "profile"), message, "give these bands the same profile"

"""What a plan takes as given of one band's demand, lengths and arrivals."""

from collections.abc import Iterator, Sequence

from fleetplan.plans.words import duration_words, limit_words, listed, value_words
from fleetplan.reports.formats import figure, whole
from fleetplan.scenario import Band, Lengths, Period
from fleetplan.scenario.reply_time import ASSUMED_SOURCES, assumed_parts_ms
from fleetplan.scenario.users import ThinkTimes


def peak_words(band: Band, quarters: Sequence[Period]) -> str:
    peaks = {
        period.name: f"{figure(period.users[band.name])} users"
        if band.name in period.cycles
        else f"{figure(period.peak_rps[band.name])} requests/s"
        for period in (quarters[0], quarters[-1])
    }
    return f"Peak of {' and '.join(f'{peak} in {name}' for name, peak in peaks.items())}."


def shape_words(band: Band, has_users: bool) -> str:
    if band.trace and (facts := band.trace.facts):
        name = band.trace.file.replace("\\", "/").rpartition("/")[2]
        return (
            f"Replayed from {name} ({facts.requests:,} requests; on average "
            f"{whole(facts.mean_input_tokens)} tokens in and {whole(facts.mean_output_tokens)} "
            f"out), which grows by {band.trace_copies} copies."
        )
    assert band.input_tokens and band.output_tokens
    arrivals = (
        "at random (Poisson)" if band.arrival_cv == 1 else f"with a CV of {band.arrival_cv:g}"
    )
    pairing = f" (correlated at {band.length_correlation:g})" if band.length_correlation else ""
    return (
        f"{'First prompts' if band.session else 'Prompts'} of {_length_words(band.input_tokens)} "
        f"and replies of {_length_words(band.output_tokens)}{pairing}"
        f"{'' if has_users else f', arriving {arrivals}'}."
    )


def user_rows(band: Band, quarters: Sequence[Period]) -> Iterator[tuple[str, str]]:
    if closed := [period for period in quarters if band.name in period.cycles]:
        yield f"{band.name}, users", " ".join(_promise_words(band, closed[0]))
    if band.session:
        yield f"{band.name}, sessions", _session_words(band, bool(closed))


def _promise_words(band: Band, period: Period) -> Iterator[str]:
    cycle = period.cycles[band.name]
    yield f"Each waits for a reply, pauses for {_pause_words(band, cycle.think_s)}, and asks again."
    yield (
        f"The limits allow a reply {duration_words(cycle.slowest_reply_s)} on average, so in "
        f"{period.name} the users must get at least {figure(period.peak_rps[band.name])} "
        "requests/s."
    )
    assumed = [
        f"a {limit_words(metric, None)} of {value_words(metric, ms)} ({ASSUMED_SOURCES[metric]})"
        for metric, ms in assumed_parts_ms(band.slo).items()
    ]
    if assumed:
        yield f"For want of a limit, that assumes {listed(assumed)}."


def _session_words(band: Band, has_users: bool) -> str:
    from fleetplan.scenario.sessions import longest_session_tokens

    assert band.session
    words = (
        f"A session has {_length_words(band.session.turns, 'turns')}, and each later turn adds "
        f"{_length_words(band.session.added_tokens)}. It ends before it passes "
        f"{longest_session_tokens(band):,} tokens. The mean prompt has "
        f"{whole(band.mean_lengths[0])} tokens."
    )
    if has_users:
        return words
    return (
        f"{words} The rate counts turns, which are {_pause_words(band, band.mean_think_s)} apart."
    )


def _pause_words(band: Band, mean_s: float) -> str:
    think = band.think_time_s
    if not isinstance(think, ThinkTimes):
        return f"{duration_words(mean_s)} on average (exponentially distributed)"
    return duration_words(mean_s) + ("" if think.cv == 0 else " on average")


def _length_words(lengths: Lengths, unit: str = "tokens") -> str:
    if lengths.cv == 0:
        return f"{whole(lengths.mean_tokens)} {unit}"
    return f"{whole(lengths.mean_tokens)} {unit} on average (at most {lengths.max_tokens:,})"

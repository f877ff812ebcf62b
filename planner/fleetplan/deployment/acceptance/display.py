"""An acceptance in the terminal."""

from rich.text import Text

from fleetplan.deployment.acceptance.checks import MeasuredCheck
from fleetplan.deployment.acceptance.verdict import Acceptance
from fleetplan.plans.words import limit_words, value_words
from fleetplan.reports.terminal import say, show_table


def show_acceptance(result: Acceptance) -> None:
    pools = {run.pool for run in result.runs}
    failing = list(dict.fromkeys(run.pool for run in result.runs if not run.passed))
    if failing:
        say(f"Not accepted for {result.period}: {', '.join(failing)}.", "bold red")
    else:
        subject = "every pool" if len(pools) > 1 else min(pools)
        say(f"Accepted for {result.period}: as measured, {subject} meets its limits.", "bold")
    rows = [
        (
            run.pool,
            run.band,
            limit_words(check.metric, check.percentile),
            value_words(check.metric, check.limit),
            _measured(check),
            check.note or "",
        )
        for run in result.runs
        for check in run.checks
    ]
    if rows:
        show_table(["Pool", "Band", "Metric", ">Limit", ">Measured", "Note"], rows)
    if faults := [f"- {r.band} on {r.pool}: {fault}" for r in result.runs for fault in r.faults]:
        say("\n" + "\n".join(faults))


def _measured(check: MeasuredCheck) -> Text:
    value = "unknown" if check.value is None else value_words(check.metric, check.value)
    return Text(value) if check.passed else Text(f"{value} FAILS", "bold red")

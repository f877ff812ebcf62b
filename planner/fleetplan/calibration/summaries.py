"""What `predict` and `calibrate` print."""

from pathlib import Path

from fleetplan.calibration.calibration import Calibration
from fleetplan.calibration.drafted_runs import Acceptance
from fleetplan.calibration.points import SCORED
from fleetplan.calibration.predictions import PredictedRow, Predictions
from fleetplan.calibration.scores import LABELS, LEGEND, score_table, scores_document
from fleetplan.catalog.coverage import Coverage
from fleetplan.text_tables import table_text

MOST_ROWS_SHOWN = 20
SHOWN_CHANGE = 0.02


def predictions_summary(result: Predictions, output: Path | None) -> str:
    written = f"; wrote {output}" if output else "; -o writes them to a file"
    parts = [f"Predicted {result.predicted:,} of {len(result.rows):,} rows by simulation{written}."]
    if 0 < result.predicted <= MOST_ROWS_SHOWN:
        parts.append(table_text([_row(row) for row in result.rows if row.prediction]))
        parts.append("Latencies are in ms and throughput in tokens/s, without the margin.")
    if scores := result.scores():
        rows = {
            name if grouping == "all" else f"{grouping} {name}": each
            for grouping, table in scores.items()
            for name, each in table.items()
            if grouping == "all" or len(table) > 1
        }
        parts += [score_table(rows), LEGEND]
    return "\n\n".join(parts)


def predictions_document(result: Predictions) -> dict[str, object]:
    return {
        "predicted": result.predicted,
        "rows": [{"line": row.row.line, **row.added()} for row in result.rows],
        "errors": {
            grouping: {name: scores_document(scores) for name, scores in table.items()}
            for grouping, table in result.scores().items()
        },
    }


def calibration_summary(result: Calibration, output: Path) -> str:
    profile = result.profile
    parts = [
        f"{log.file}: the cache held {log.kv_tokens:,} tokens. The shipped profile gives "
        f"{log.fit(result.shipped).kv_tokens:,}, and yours {log.fit(profile).kv_tokens:,}."
        for log in result.startups
    ]
    if result.scores:
        rows = {
            "before": result.scores["before"],
            f"after, each {result.left_out_by} left out": result.scores["after"],
            "after, fitted to all": result.scores["fitted"],
        }
        parts += [score_table(rows), LEGEND.splitlines()[0], _changes(result)]
        parts.append("Models other than those measured take a third of each change.")
    if profile.calibrated:
        parts.append("\n".join(map(_vouches_for, profile.calibrated)))
    parts += map(_acceptance_words, result.acceptances)
    if result.misfits:
        lines = [f"{misfit.subject}: no mark, and no say in the fit." for misfit in result.misfits]
        if not result.scores:
            lines.append("The timing is the shipped profile's.")
        parts.append("\n".join(lines))
    use = f"engine: {{name: {profile.engine}, profile: {output}}}"
    parts.append(f"Wrote a profile of {profile.engine} {profile.version}. In a scenario:\n  {use}")
    return "\n\n".join(parts)


def calibration_document(result: Calibration, output: Path) -> dict[str, object]:
    return {
        "profile": str(output),
        "left_out_by": result.left_out_by,
        "errors": {stage: scores_document(scores) for stage, scores in result.scores.items()},
        "startups": [
            {
                "file": log.file,
                "kv_tokens": log.kv_tokens,
                "before": log.fit(result.shipped).kv_tokens,
                "after": log.fit(result.profile).kv_tokens,
            }
            for log in result.startups
        ],
        "calibrated": [runs.model_dump(mode="json") for runs in result.profile.calibrated],
        "acceptance": [acceptance._asdict() for acceptance in result.acceptances],
        "misfits": [
            {"runs": misfit.subject, "finding": misfit.finding, "likely_cause": misfit.cause}
            for misfit in result.misfits
        ],
        "warnings": result.warnings,
    }


def _row(row: PredictedRow) -> dict[str, str]:
    assert row.margin
    figures = {
        f">{LABELS[metric]}": f"{getattr(row.prediction, metric):,.1f}".replace("nan", "-")
        for metric in SCORED
    }
    margin = {"evidence": row.margin.evidence, ">margin": f"{row.margin.slowdown:.0%}"}
    return {">line": str(row.row.line), **figures, **margin}


def _changes(result: Calibration) -> str:
    old, new = result.shipped.timing.model_dump(), result.profile.timing.model_dump()
    rows = [
        {"coefficient": name, ">shipped": f"{old[name]:g}", ">yours": f"{new[name]:g}"}
        for name in old
        if abs(new[name] / old[name] - 1) >= SHOWN_CHANGE
    ]
    return table_text(rows) if rows else f"No coefficient moved by {SHOWN_CHANGE:.0%}."


def _acceptance_words(found: Acceptance) -> str:
    keys = f"method: {found.method}, draft_tokens: [0, {found.draft_tokens}]"
    return (
        f"{found.model} had a mean acceptance length of {found.acceptance_length:g}, and at the "
        f"least {found.lowest:.3g}. These runs moved no coefficient. If they were of your own "
        f"prompts, with no fixed acceptance, write under engine:\n"
        f"  speculative: {{{keys}, acceptance_length: {found.acceptance_length:g}}}"
    )


def _vouches_for(runs: Coverage) -> str:
    subject = f"{runs.gpus[0]}, {runs.weights} weights, {runs.kv_caches[0]} cache, TP{runs.tp[0]}"
    if runs.speculation:
        subject += f", with {runs.speculation} drafts"
    if not runs.under_load:
        return f"{subject}: too lightly loaded to vouch for a plan; add runs at its concurrency."
    prompts = sorted({runs.shortest_input_tokens, runs.longest_input_tokens})
    assert runs.reach
    return (
        f"{subject}: calibrated for prompts near {' to '.join(f'{n:,}' for n in prompts)} tokens, "
        f"token budgets from {runs.reach.least_budget_tokens:,} and up to "
        f"{runs.reach.most_sequences:,.0f} sequences in a step, "
        f"with a margin of {runs.margin:.0%}."
    )

"""The accuracy table and plot of docs/accuracy.md."""

from collections.abc import Callable, Mapping, Sequence
from math import log10
from typing import NamedTuple

import numpy as np

from fleetplan.calibration.points import Metric
from fleetplan.calibration.refit import LeftOut
from fleetplan.calibration.scores import LABELS, Scores, score
from fleetplan.calibration.trial import Trial
from fleetplan.catalog.profile import ENGINES
from fleetplan.replica.margin import is_large_expert_model
from fleetplan.text_tables import table_text

LARGE_PARAMETERS = 65e9
CLIENT_RPS = 75  # Beyond it, IBM's client may have been the limit.
LARGE_BATCH = 64  # sequences
SATURATED = 0.75  # of the most that a replica could carry


def _is_large_and_dense(trial: Trial) -> bool:
    model = trial.replica.model
    return not model.experts and model.total_parameters > LARGE_PARAMETERS


def _large(kind: str, engine: str | None = None) -> Callable[[Trial], bool]:
    return lambda trial: (
        _is_large_and_dense(trial)
        and trial.point.load_kind == kind
        and engine in (None, trial.point.engine)
    )


def _is_large_experts_on_h200(trial: Trial) -> bool:
    return is_large_expert_model(trial.replica.model) and trial.point.gpu == "h200-sxm"


def _is_open_loop_vllm(trial: Trial) -> bool:
    return (trial.point.engine, trial.point.load_kind) == ("vllm", "rate")


CLASSES: dict[str, Callable[[Trial], bool]] = {
    "open loop, vllm": _is_open_loop_vllm,
    "open loop, vllm, up to 75 req/s": lambda t: (
        _is_open_loop_vllm(t) and (t.point.load or 0) <= CLIENT_RPS
    ),
    "70B, H200, vllm": lambda t: _large("concurrency", "vllm")(t) and t.point.gpu == "h200-sxm",
    "70B, trtllm": lambda t: _large("concurrency", "trtllm")(t) or _large("rate", "trtllm")(t),
    "70B, trtllm, closed loop": _large("concurrency", "trtllm"),
    "70B, trtllm, open loop at its limit": _large("rate", "trtllm"),
    "saturated 70B and 405B": _large("offline"),
    "saturated 70B on one H200": lambda t: _large("offline")(t) and t.replica.gpus == 1,
    "one stream, 16-bit, FP8, INT4": lambda t: t.point.load == 1 and t.point.weights != "int8",
    "mixture of experts": lambda t: t.replica.model.experts is not None,
    "H100 NVL": lambda t: t.point.gpu == "h100-nvl",
    "B200": lambda t: t.point.gpu == "b200-sxm",
    "large expert models, H200": _is_large_experts_on_h200,
    "large expert models, H200, closed loop": lambda t: (
        _is_large_experts_on_h200(t) and t.point.load_kind == "concurrency"
    ),
    "all of vllm": lambda t: t.point.engine == "vllm",
    "all of trtllm": lambda t: t.point.engine == "trtllm",
    "all of sglang": lambda t: t.point.engine == "sglang",
    "all": lambda t: True,
}

TAILS: dict[str, tuple[Metric, Callable[[Trial], bool]]] = {
    "p99 TPOT": ("tpot_p99_ms", lambda t: t.point.load_kind != "offline"),
    "p99 TPOT, above 64 sequences": (
        "tpot_p99_ms",
        lambda t: t.point.load_kind != "offline" and t.operating_point.sequences > LARGE_BATCH,
    ),
    "p99 TTFT, open loop": ("ttft_p99_ms", lambda t: t.point.load_kind == "rate"),
    "p99 TTFT, Poisson near saturation": (
        "ttft_p99_ms",
        lambda t: t.point.arrival_cv >= 1 and t.operating_point.saturation > SATURATED,
    ),
    "mean TPOT": ("tpot_mean_ms", lambda t: t.point.load_kind != "offline"),
}

PANEL_PX = 240
GUTTER_PX = 50
LEGEND_PX = 44
COLOURS = {"vllm": "#0072b2", "trtllm": "#009e73", "sglang": "#d55e00"}
DECADES: dict[Metric, tuple[int, int, str]] = {
    "ttft_mean_ms": (0, 7, "ms"),
    "tpot_mean_ms": (0, 4, "ms"),
    "output_tok_s": (0, 5, "tokens/s"),
    "tpot_p99_ms": (0, 4, "ms"),
}


def accuracy_by_class(left_out: Sequence[LeftOut]) -> dict[str, Scores]:
    scores = {
        name: score((trial.point, predicted) for trial, predicted, _ in left_out if holds(trial))
        for name, holds in CLASSES.items()
    }
    return {name: each for name, each in scores.items() if each}


class Covered(NamedTuple):
    points: int
    share: float
    """Of measured values that the prediction with its margin reaches."""
    median_ratio: float
    """Of that prediction to the measured value."""


def coverage_by_tail(left_out: Sequence[LeftOut]) -> dict[str, Covered]:
    ratios = {
        f"{engine}: {name}": np.array(
            [
                getattr(safe, metric) / measured
                for trial, _, safe in left_out
                if trial.point.engine == engine and holds(trial)
                if (measured := trial.point.measured(metric))
            ]
        )
        for engine in ENGINES
        for name, (metric, holds) in TAILS.items()
    }
    return {
        name: Covered(len(each), float(np.mean(each >= 1)), float(np.nanmedian(each)))
        for name, each in ratios.items()
        if len(each)
    }


def coverage_table(rows: Mapping[str, Covered]) -> str:
    return table_text(
        [
            {
                "with the margin": name,
                ">points": str(row.points),
                ">covered": f"{row.share:.0%}",
                ">median, over measured": f"{row.median_ratio:.2f}",
            }
            for name, row in rows.items()
        ]
    )


def accuracy_plot(left_out: Sequence[LeftOut]) -> str:
    """Predicted against measured, as SVG."""
    width, height = len(DECADES) * (PANEL_PX + GUTTER_PX) + 20, LEGEND_PX + PANEL_PX + GUTTER_PX
    legend = "".join(f'<tspan dx="14" fill="{c}">● {name}</tspan>' for name, c in COLOURS.items())
    panels = (
        f'<g transform="translate({GUTTER_PX + index * (PANEL_PX + GUTTER_PX)},{LEGEND_PX})">'
        f"{_panel(metric, left_out)}</g>"
        for index, metric in enumerate(DECADES)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="white"/>'
        f'<text x="{GUTTER_PX}" y="16">Predicted (up) against measured (across), each point '
        f"left out of its fit{legend}</text>\n" + "\n".join(panels) + "</svg>\n"
    )


def _panel(metric: Metric, left_out: Sequence[LeftOut]) -> str:
    first, last, unit = DECADES[metric]

    def along(value: float) -> float:
        return round(PANEL_PX * min(1, max(0, (log10(value) - first) / (last - first))), 1)

    side = PANEL_PX
    parts = [
        f'<text y="-8" font-weight="bold">{LABELS[metric]}, {unit}</text>',
        f'<path d="M0 0V{side}H{side}M0 {side}L{side} 0" fill="none" stroke="#888"/>',
    ]
    for decade in range(first, last + 1):
        place, label = along(10**decade), f"{10 ** (decade % 3)}{('', 'k', 'M')[decade // 3]}"
        parts.append(f'<text x="{place}" y="{side + 15}" text-anchor="middle">{label}</text>')
        parts.append(f'<text x="-5" y="{side - place + 4:.1f}" text-anchor="end">{label}</text>')
    for engine, colour in COLOURS.items():
        dots = "".join(
            f"M{along(measured)} {side - along(value):.1f}h0"
            for trial, predicted, _ in left_out
            if trial.point.engine == engine
            and (measured := trial.point.measured(metric))
            and (value := getattr(predicted, metric)) > 0
        )
        style = 'stroke-width="3" stroke-linecap="round" opacity="0.6"'
        parts.append(f'<path d="{dots}" stroke="{colour}" {style}/>')
    return "".join(parts)

"""The accuracy table and plot of docs/accuracy.md."""

from collections.abc import Callable, Sequence
from math import log10

from fleetplan.calibration.points import Metric
from fleetplan.calibration.refit import LeftOut
from fleetplan.calibration.scoring import LABELS, Scores, score
from fleetplan.calibration.trial import Trial

LARGE_PARAMETERS = 65e9


def _is_large_and_dense(trial: Trial) -> bool:
    model = trial.replica.model
    return not model.experts and model.total_parameters > LARGE_PARAMETERS


def _large(kind: str, engine: str | None = None) -> Callable[[Trial], bool]:
    return lambda trial: (
        _is_large_and_dense(trial)
        and trial.point.load_kind == kind
        and engine in (None, trial.point.engine)
    )


CLASSES: dict[str, Callable[[Trial], bool]] = {
    "70B, H200, vllm": lambda t: _large("concurrency", "vllm")(t) and t.point.gpu == "h200-sxm",
    "70B, trtllm": lambda t: _large("concurrency", "trtllm")(t) or _large("rate", "trtllm")(t),
    "70B, trtllm, closed loop": _large("concurrency", "trtllm"),
    "70B, trtllm, open loop at its limit": _large("rate", "trtllm"),
    "saturated 70B and 405B": _large("offline"),
    "saturated 70B on one H200": lambda t: _large("offline")(t) and t.replica.gpus == 1,
    "one stream, 16-bit, FP8, INT4": lambda t: t.point.load == 1 and t.point.weights != "int8",
    "mixture of experts": lambda t: t.replica.model.experts is not None,
    "H100 NVL": lambda t: t.point.gpu == "h100-nvl",
    "all of vllm": lambda t: t.point.engine == "vllm",
    "all of trtllm": lambda t: t.point.engine == "trtllm",
    "all of sglang": lambda t: t.point.engine == "sglang",
    "all": lambda t: True,
}

PANEL, MARGIN, TOP = 240, 50, 44  # pixels
COLOURS = {"vllm": "#0072b2", "trtllm": "#009e73", "sglang": "#d55e00"}
DECADES: dict[Metric, tuple[int, int, str]] = {
    "ttft_mean_ms": (0, 7, "ms"),
    "tpot_mean_ms": (0, 4, "ms"),
    "output_tok_s": (0, 5, "tokens/s"),
}


def accuracy_by_class(left_out: Sequence[LeftOut]) -> dict[str, Scores]:
    scores = {
        name: score((trial.point, predicted) for trial, predicted in left_out if holds(trial))
        for name, holds in CLASSES.items()
    }
    return {name: each for name, each in scores.items() if each}


def accuracy_plot(left_out: Sequence[LeftOut]) -> str:
    """Predicted against measured, as SVG."""
    width, height = len(DECADES) * (PANEL + MARGIN) + 20, TOP + PANEL + MARGIN
    legend = "".join(f'<tspan dx="14" fill="{c}">● {name}</tspan>' for name, c in COLOURS.items())
    panels = (
        f'<g transform="translate({MARGIN + index * (PANEL + MARGIN)},{TOP})">'
        f"{_panel(metric, left_out)}</g>"
        for index, metric in enumerate(DECADES)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="white"/>'
        f'<text x="{MARGIN}" y="16">Predicted (up) against measured (across), each point left out '
        f"of its fit{legend}</text>\n" + "\n".join(panels) + "</svg>\n"
    )


def _panel(metric: Metric, left_out: Sequence[LeftOut]) -> str:
    first, last, unit = DECADES[metric]

    def along(value: float) -> float:
        return round(PANEL * min(1, max(0, (log10(value) - first) / (last - first))), 1)

    parts = [
        f'<text y="-8" font-weight="bold">{LABELS[metric]}, {unit}</text>',
        f'<path d="M0 0V{PANEL}H{PANEL}M0 {PANEL}L{PANEL} 0" fill="none" stroke="#888"/>',
    ]
    for decade in range(first, last + 1):
        place, label = along(10**decade), f"{10 ** (decade % 3)}{('', 'k', 'M')[decade // 3]}"
        parts.append(f'<text x="{place}" y="{PANEL + 15}" text-anchor="middle">{label}</text>')
        parts.append(f'<text x="-5" y="{PANEL - place + 4:.1f}" text-anchor="end">{label}</text>')
    for engine, colour in COLOURS.items():
        dots = "".join(
            f"M{along(measured)} {PANEL - along(value):.1f}h0"
            for trial, predicted in left_out
            if trial.point.engine == engine
            and (measured := trial.point.measured(metric))
            and (value := getattr(predicted, metric)) > 0
        )
        style = 'stroke-width="3" stroke-linecap="round" opacity="0.6"'
        parts.append(f'<path d="{dots}" stroke="{colour}" {style}/>')
    return "".join(parts)

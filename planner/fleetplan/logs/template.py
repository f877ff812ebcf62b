"""The text of a drafted scenario, from a log or from metrics."""

import math
import re
from collections.abc import Iterable

import yaml

from fleetplan.saving.kinds import ANY_SCENARIO, DRAFT, Kind, sealed
from fleetplan.traffic.profiles import HourlyProfile
from fleetplan.units import HOURS_PER_WEEK

MODEL = "meta-llama/Llama-3.3-70B-Instruct"
MODEL_CONTEXT_TOKENS = 131_072
LONG_CONTEXT_MODEL = "meta-llama/Llama-4-Scout-17B-16E-Instruct"
# A placeholder TTFT that the placeholder model can meet: a second, plus time to read the prompt.
TTFT_FLOOR_MS = 1000
TTFT_MS_PER_TOKEN = 0.25
TTFT_STEP_MS = 500
PERCENTILE = 95
TPOT_MS = 100
LONGEST_NAME = 100
TEMPLATE = """\
# It plans as it stands, but traffic cannot say what the lines marked PLACEHOLDER should be.
# Put in your own, then delete the last line.
version: 1
name: {name}
model: {model}  # PLACEHOLDER
precisions: [fp8-kv8]  # PLACEHOLDER
node_types:
  - {{name: hgx, gpu: h100-sxm, gpus: 8, price_per_gpu_hour: 3.00}}  # PLACEHOLDER
bands:
{bands}
{day}# To plan ahead, add: forecast: {{start: 2027Q1, quarters: 8, growth_per_quarter: 10%}}
placeholders: [model, precisions, node type, price, SLOs]
"""
DAY_TEMPLATE = """\
# A profile has each hour's busiest day, in percent of the peak, {hours_from}.
# To pay for the peak only while it lasts, give the node type a rent offer with billing: hourly.
day: {{time_zone: {time_zone}}}
"""


def draft_kind(force: bool) -> Kind:
    return ANY_SCENARIO if force else DRAFT


def placeholder_model(longest_tokens: int) -> str:
    return MODEL if longest_tokens <= MODEL_CONTEXT_TOKENS else LONG_CONTEXT_MODEL


def scenario_text(name: str, model: str, bands: Iterable[str], day: str) -> str:
    plain_name = flow(re.sub(r"[^\w .+-]", "_", name)[:LONGEST_NAME])
    return sealed(TEMPLATE.format(name=plain_name, model=model, bands="\n".join(bands), day=day))


def first_hour(profiles: Iterable[HourlyProfile]) -> str:
    is_weekly = any(len(profile.rates) == HOURS_PER_WEEK for profile in profiles)
    return "midnight on Monday" if is_weekly else "midnight"


def day_text(hours_from: str, time_zone: str) -> str:
    return DAY_TEMPLATE.format(hours_from=hours_from, time_zone=flow(time_zone))


def band_text(name: str, lines: Iterable[str], p99_input_tokens: int) -> str:
    ttft_ms = TTFT_FLOOR_MS + TTFT_MS_PER_TOKEN * p99_input_tokens
    slo = {
        "percentile": PERCENTILE,
        "ttft_ms": math.ceil(ttft_ms / TTFT_STEP_MS) * TTFT_STEP_MS,
        "tpot_ms": TPOT_MS,
    }
    return "\n    ".join([f"  - name: {flow(name)}", *lines, f"slo: {flow(slo)}  # PLACEHOLDER"])


def flow(value: object) -> str:
    """The value as YAML on one line."""
    text = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf
    )
    return text.strip()[1:-1]

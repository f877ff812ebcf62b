"""All that `size` was not told, each with the flag that tells it."""

from collections.abc import Iterator

import numpy as np

from fleetplan.plans.cautions import OUTGROWN_HOURS_PER_YEAR
from fleetplan.plans.words import counted, from_to, listed
from fleetplan.questions.size_question import SizeQuestion
from fleetplan.questions.sizing import Sizing
from fleetplan.reports.phrases import bits_words
from fleetplan.scenario import Band, Scenario
from fleetplan.scenario.assumed import assumed_price
from fleetplan.scenario.lengths import Lengths
from fleetplan.units import MS_PER_S

Row = tuple[str, str]

MOST_REQUESTS = (0.1, 0.9)  # the quantiles between which "most" lengths lie


def speed_limit(question: SizeQuestion) -> float:
    return MS_PER_S / question.tpot_ms if question.tpot_ms else question.tokens_per_second


def assumption_rows(sizing: Sizing) -> Iterator[Row]:
    question, scenario = sizing.question, sizing.plan.scenario
    rows = [*_hardware(scenario), *_traffic(scenario.bands[0]), *_limits(sizing)]
    for words, *keys in rows:
        if unstated := [key for key in keys if question.is_assumed(key)]:
            yield words, ", ".join("--" + key.replace("_", "-") for key in unstated)


def _hardware(scenario: Scenario) -> Iterator[tuple[str, ...]]:
    node, bits = (
        scenario.node_types[0],
        listed([bits_words(precision) for precision in scenario.precisions]),
    )
    gpu = scenario.gpu_of(node)
    cards = counted(node.gpus, "GPU" if gpu.like else f"{gpu.name.partition('-')[0].upper()} GPU")
    yield (
        f"Rented servers of {cards} (card type {node.gpu}), paid all month",
        "gpu",
        "gpus_per_server",
    )
    if gpu.like and node.gpus > 1:
        yield f"Your cards are joined by {gpu.default_link}", "gpus_per_server"
    if price := assumed_price(scenario):
        yield f"${node.price_per_gpu_hour:.2f} a GPU-hour: {price.source}", "price_per_gpu_hour"
    yield f"The model in {bits}, on the software {scenario.engine.name}", "precision", "engine"


def _traffic(band: Band) -> Iterator[tuple[str, ...]]:
    assert band.input_tokens and band.output_tokens
    if band.input_tokens.cv:
        inputs, outputs = _range_words(band.input_tokens), _range_words(band.output_tokens)
        yield f"Lengths vary: most are {inputs} tokens in, and {outputs} out", "length_cv"
    else:
        longest = f"{band.input_tokens.max_tokens:,} in and {band.output_tokens.max_tokens:,} out"
        yield f"Every request has {longest}", "length_cv"
    yield "Requests arrive at random, with no extra bursts", "arrival_cv"
    yield "The peak lasts all month; with less traffic a token costs more", "mean_rps"


def _range_words(lengths: Lengths) -> str:
    """The range of most lengths, to two figures."""
    ends = lengths.at(np.array(MOST_REQUESTS))
    return from_to(f"{float(f'{tokens:.2g}'):,.0f}" for tokens in ends)


def _limits(sizing: Sizing) -> Iterator[tuple[str, ...]]:
    question = sizing.question
    yield f"The first token is due in {question.ttft_ms:,g} ms", "ttft_ms"
    if not question.tpot_ms:
        yield (
            f"Replies stream at {speed_limit(question):g} tokens a second or more",
            "tokens_per_second",
        )
    yield f"The limits hold for {question.percentile:g}% of requests", "percentile"
    periods = (period for plan in sizing.by_precision.values() for period in plan.periods)
    hours = max((period.uncovered_hours_per_year for period in periods), default=0)
    more = (
        f"; more are down for {hours:,.0f} hours a year" if hours > OUTGROWN_HOURS_PER_YEAR else ""
    )
    yield f"Any one server may be down{more}", "servers_down"

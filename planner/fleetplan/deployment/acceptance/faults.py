"""Why a run does not count, whatever its latencies: it was not the test that the plan needs."""

from collections.abc import Iterator

from fleetplan.calibration.features import MOST_PLAIN_HIT_RATE, Feature
from fleetplan.deployment.acceptance.results import Result
from fleetplan.deployment.benchmark.durations import SHORTEST_RUN_S, requests_to_judge
from fleetplan.deployment.benchmark.metadata import deployment_facts
from fleetplan.deployment.benchmark.workloads import Workload
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.served_pool import ServedPool
from fleetplan.inputs.refusal import quote
from fleetplan.plans.drafts import draft_tokens
from fleetplan.plans.users import cache_activities
from fleetplan.plans.words import hit_words
from fleetplan.units import MS_PER_S

ACCEPTANCE_NOISE = 0.03  # of a mean over a few thousand steps, or of one read from the token gaps
LIGHTEST_RATE = 0.99  # of the planned one; tools round it
LIGHTEST_SHAPE = 0.95  # of the planned lengths, burstiness and duration
LONGEST_DRAIN = 0.05  # of the time spent sending, beyond what the longest reply takes


def _other_server(rollout: Rollout, workload: Workload, result: Result) -> Iterator[str]:
    if result.replicas not in (None, workload.replicas):
        yield f"it ran on {result.replicas:,} replicas, and the test is of {workload.replicas:,}"
    for key, planned in deployment_facts(rollout, workload.pool).items():
        if (tested := result.facts.get(key, planned)) != planned:
            yield f"its {key.partition('_')[2]} was {quote(tested)}, and the plan's is {planned}"


def _flattered_hits(rollout: Rollout, workload: Workload, result: Result) -> Iterator[str]:
    if not workload.flatters_hits:
        return
    planned = cache_activities(rollout.period.checks)[workload.pool.name].prefix_hit_rate
    if not result.prefix_hit_rate:
        yield "it ran on a slice, which may hit more often than the whole, and shows no hit rate"
    elif result.prefix_hit_rate > planned + MOST_PLAIN_HIT_RATE:
        yield (
            f"its slice found {hit_words(result.prefix_hit_rate)} of prompt tokens cached, and the "
            f"whole pool is planned for {hit_words(planned)}; test more replicas"
        )


def _flattered_drafts(rollout: Rollout, workload: Workload, result: Result) -> Iterator[str]:
    """A drafter guesses the loops that random prompts lead to far better than real text."""
    if not (draft_tokens(workload.pool) and result.acceptance_length):
        return
    planned = ServedPool(rollout, workload.pool).acceptance_length
    if result.acceptance_length > planned * (1 + ACCEPTANCE_NOISE):
        yield (
            f"its steps yielded {result.acceptance_length:.2f} tokens, and the plan's {planned:g}; "
            "fix the acceptance as the exported README.md shows"
        )


def faults_of(rollout: Rollout, workload: Workload, result: Result) -> Iterator[str]:
    """Ways in which the run was easier than the plan's traffic, or fell behind it."""
    yield from _other_server(rollout, workload, result)
    if result.failed is None:
        yield (
            f"it records {result.completed:,} completed requests, and not how many failed; "
            "give the number that were sent with --sent"
        )
    yield from _unplanned_features(workload, result)
    if workload.script and result.traffic != workload.traffic_words:
        yield _other_traffic(workload, result)
    elif not workload.cycle:
        yield from _lighter_traffic(workload, result)
    yield from _flattered_hits(rollout, workload, result)
    yield from _flattered_drafts(rollout, workload, result)


def _other_traffic(workload: Workload, result: Result) -> str:
    if result.traffic is None:
        return "only the exported client is known to send this pool's users, sessions and prefixes"
    return f"it sent {result.traffic}, and the plan needs {workload.traffic_words}"


def _lighter_traffic(workload: Workload, result: Result) -> Iterator[str]:
    if result.rps is None:
        yield "its requests were not sent at a fixed rate, so a slow server eased its own load"
    elif result.rps < LIGHTEST_RATE * workload.rps:
        yield f"it ran at {result.rps:.4g} req/s, and the plan needs {workload.rps:.4g}"
    elif result.failed is not None:
        yield from _timing_faults(workload, result, result.requests / result.rps)
    lengths = {
        "prompts": (result.input_tokens, workload.mean_input_tokens),
        "replies": (result.output_tokens / workload.band.sequences, workload.mean_output_tokens),
    }
    for side, (measured, planned) in lengths.items():
        if measured < LIGHTEST_SHAPE * planned:
            yield f"its {side} averaged {measured:,.0f} tokens, and the plan's {planned:,.0f}"
    if not workload.is_timed and result.arrival_cv < LIGHTEST_SHAPE * workload.band.arrival_cv:
        yield (
            f"its arrivals were smoother (CV {result.arrival_cv:.2g}) "
            f"than the plan's ({workload.band.arrival_cv:.2g})"
        )
    if not result.run and (workload.is_timed or not workload.has_fixed_lengths):
        yield "only the exported benchmark is known to send this band's longest requests and bursts"


def _unplanned_features(workload: Workload, result: Result) -> Iterator[str]:
    """Chunks of several tokens prove nothing here, since a router may join them."""
    allowed = {Feature.CHUNKS, Feature.PREFIX_HITS}
    if workload.pool.engine_args.num_speculative_tokens:
        allowed.add(Feature.SPECULATION)
    if workload.pool.ep > 1:
        allowed.add(Feature.EXPERT_LAYOUT)
    planned = workload.requests["cached_tokens"].sum() / workload.requests["prompt_tokens"].sum()
    if planned or workload.band.simulates_cache:
        allowed.add(Feature.SHARED_PROMPTS)
    for sign in {sign.feature: sign for sign in reversed(result.signs)}.values():
        if sign.feature not in allowed:
            yield f"it shows {sign}, and the plan has none"
    # Where caches are simulated the script fixes what may hit, and the fleet earns what does.
    if not workload.band.simulates_cache and result.prefix_hit_rate > planned + MOST_PLAIN_HIT_RATE:
        yield (
            f"{result.prefix_hit_rate:.0%} of its prompt tokens were cached, "
            f"and {planned:.0%} of the plan's"
        )


def _timing_faults(workload: Workload, result: Result, sending_s: float) -> Iterator[str]:
    least_requests = min(requests_to_judge(workload.band), len(workload.requests))
    least_s = workload.duration_s if workload.is_timed else SHORTEST_RUN_S
    if result.requests < least_requests or sending_s < LIGHTEST_SHAPE * least_s:
        yield (
            f"it sent {result.requests:,} requests in {sending_s:,.0f} s; "
            f"a verdict needs {least_requests:,} and {least_s:,.0f} s"
        )
    longest_reply = int(workload.requests["output_tokens"].max()) * workload.band.samples
    reply_s = longest_reply * (result.tpot_mean_ms or 0) / MS_PER_S
    if workload.band.searches_beams:  # The client sees no gap between tokens.
        reply_s = workload.band.slowest_reply_s()
    if (drain_s := (result.duration_s or 0) - sending_s) > LONGEST_DRAIN * sending_s + reply_s:
        yield f"its queue grew: replies ran on for {drain_s:,.0f} s after the last request"

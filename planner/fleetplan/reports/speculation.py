"""Which pools speculate, and the acceptance that they count on."""

from collections.abc import Iterator, Sequence

from fleetplan.plans.by_level import pools_of
from fleetplan.plans.drafts import acceptance_by_band, draft_tokens, speculating
from fleetplan.plans.fleet import PoolSpec
from fleetplan.plans.plan import Plan
from fleetplan.plans.words import counted, from_to
from fleetplan.reports.formats import Point
from fleetplan.reports.terms import Row
from fleetplan.scenario import Scenario


def speculation_point(scenario: Scenario, pools: Sequence[PoolSpec]) -> Iterator[Point]:
    speculative = scenario.engine.speculative
    if not (drafting := speculating(pools)):
        if pools and speculative and max(speculative.draft_tokens):
            yield Point("Speculation", "It is off in every pool.")
        return
    names: dict[str, dict[str, None]] = {}
    for pool in drafting:
        names.setdefault(_guess_words(scenario, pool), {})[pool.name] = None
    sentences = [f"In {', '.join(group)}, {words}." for words, group in names.items()]
    if len(drafting) < len(pools):
        sentences.append("Elsewhere it is off.")
    caution = "The yield is your figure, and the fleet is too small if it is lower."
    yield Point("Speculation", " ".join([*sentences, caution]))


def speculation_rows(plan: Plan) -> Iterator[Row]:
    """The row on speculation among the report's assumptions."""
    scenario, speculative = plan.scenario, plan.scenario.engine.speculative
    if not speculative or not max(speculative.draft_tokens):
        return
    stated = ", ".join(
        f"{band.acceptance_length or speculative.acceptance_length:g} for {band.name}"
        for band in scenario.bands
    )
    source = f" ({speculative.checkpoint})" if speculative.checkpoint else ""
    lengths = " or ".join(map(str, speculative.draft_tokens))
    words = (
        f"By {speculative.method}{source}, with a draft length of {lengths}. Acceptance lengths "
        f"as you stated them, at a draft length of {speculative.measured_draft_tokens}: {stated}. "
        "A shorter draft is credited in proportion, and a longer one with no more."
    )
    chosen = (point.detail for point in speculation_point(scenario, list(pools_of(plan.periods))))
    yield "Speculation", " ".join([words, *chosen])


def drafts_words(pool: PoolSpec) -> str:
    return f"{counted(draft_tokens(pool), 'draft')} a step" if draft_tokens(pool) else "no drafts"


def _guess_words(scenario: Scenario, pool: PoolSpec) -> str:
    assert scenario.engine.speculative
    lengths = sorted(acceptance_by_band(scenario, pool).values())
    span = from_to(f"{length:.3g}" for length in lengths)
    return (
        f"{scenario.engine.speculative.method} guesses {counted(draft_tokens(pool), 'token')} "
        f"ahead, and a step is taken to yield {span} on average"
    )

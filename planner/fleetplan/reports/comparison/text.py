"""All that a comparison says in words, for the terminal, the page and the workbook alike."""

from collections.abc import Iterator
from typing import NamedTuple

from fleetplan.plans.like_for_like import SAME_COST
from fleetplan.plans.words import node_words, refusal_words
from fleetplan.questions.causes import cause_words
from fleetplan.questions.choices import BY_NODE_TYPE, BY_OFFER, BY_PRECISION
from fleetplan.questions.comparison import Comparison
from fleetplan.reports.comparison.break_even import break_even_words
from fleetplan.reports.comparison.cases import cases_headline, cases_lead, cases_notes
from fleetplan.reports.comparison.causes import NOTICEABLE, difference_causes, holds_nodes
from fleetplan.reports.comparison.failure import failure_sentence
from fleetplan.reports.comparison.verdict import headline, lead_words, main_pair, ranking_words
from fleetplan.reports.comparison.words import avoided_margin_words, horizon_words, obstacle_words
from fleetplan.reports.phrases import EVIDENCE_MEANINGS
from fleetplan.reports.unit_costs import cheapest_provider
from fleetplan.scenario.assumed import assumed_price
from fleetplan.scenario.notes import supply_notes

WHAT_AN_OPTION_ORDERS = {
    BY_NODE_TYPE: "Each option orders one type, with any rentals that bridge its wait; "
    "fleetplan plan may mix types.",
    BY_OFFER: "An offer to buy or reserve keeps the rentals, to bridge its wait and to top it up.",
}


class ComparisonText(NamedTuple):
    headline: str
    """It follows the scenario's name and a colon."""
    lead: list[str]
    reasons: list[str]
    notes: list[str]


def comparison_text(result: Comparison) -> ComparisonText:
    if result.is_of_cases:
        title = cases_headline(result) + _price_words(result)
        return ComparisonText(title, [*cases_lead(result)], [], [*cases_notes(result)])
    named = with_keys_named(result)
    is_priced = any(option.price is not None for option in result.options)
    return ComparisonText(
        headline(named) + _price_words(result),
        [*lead_words(named), *ranking_words(named), *_failures(named)],
        list(_reasons(named)),
        list(_footnotes(result)) if is_priced else [],
    )


def comparison_warnings(result: Comparison) -> Iterator[str]:
    """The main option's; and, of the others, what is assumed and that a search fell short."""
    named, warnings = with_keys_named(result), list[str]()
    for option in named.options:
        if option.name == (named.baseline if result.is_of_cases else named.cheapest):
            warnings += option.warnings
        elif option.cost and option.cost.gap > NOTICEABLE:
            warnings.append(
                f"{option.name} may cost up to {option.cost.gap:.0%} less than shown; to find out, "
                "raise --time-limit or lower --gap"
            )
        if option.plan:
            warnings += supply_notes(option.plan.scenario)
    yield from dict.fromkeys(warnings)


def with_keys_named(result: Comparison) -> Comparison:
    """In a sentence, a setting's value needs its key, as in `ttft_ms=300`."""
    if result.is_of_cases or not _is_of_a_setting(result):
        return result
    called = {
        option.name: f"{result.by.rpartition('.')[2]}={option.name}" for option in result.options
    }
    ranking = result.ranking
    if ranking:
        leads = tuple(
            lead.model_copy(update={"cheaper": called[lead.cheaper], "dearer": called[lead.dearer]})
            for lead in ranking.leads
        )
        ranking = ranking.model_copy(update={"leads": leads})
    update = {
        "options": tuple(
            option.model_copy(update={"name": called[option.name]}) for option in result.options
        ),
        "order": tuple(called[name] for name in result.order),
        "baseline": result.baseline and called[result.baseline],
        "cheapest": result.cheapest and called[result.cheapest],
        "ranking": ranking,
    }
    return result.model_copy(update=update)


def _price_words(result: Comparison) -> str:
    plans = (option.plan for option in result.options if option.plan and option.plan.cost)
    is_assumed = any(assumed_price(plan.scenario) for plan in plans)
    return " The costs rest on an assumed price." if is_assumed else ""


def _is_of_a_setting(result: Comparison) -> bool:
    return result.by not in (BY_PRECISION, BY_NODE_TYPE, BY_OFFER)


def _failures(result: Comparison) -> Iterator[str]:
    for option in (option for option in result.options if option.failure):
        yield f"{option.name} has less cover for failures. {failure_sentence(option)}"


def _reasons(result: Comparison) -> Iterator[str]:
    for option in result.options:
        if words := " ".join(obstacle_words(option, result.currency)):
            yield words
        yield from avoided_margin_words(option)
        yield from (f"{option.name}: {line}" for line in refusal_words(option.checks))
    yield from _cause_of_saving(result)
    yield from (break_even_words(found, result.currency) for found in result.break_even)
    if (pair := main_pair(result)) and (plan := pair[0].plan):
        yield from (f"Beside {pair[0].name}: {point.detail}" for point in cheapest_provider(plan))


def _cause_of_saving(result: Comparison) -> Iterator[str]:
    """Where the difference between the two in the headline comes from."""
    pair = [member for member in main_pair(result) or () if member and member.cost]
    if len(pair) < 2 or result.baseline not in [member.name for member in pair]:
        return
    option, baseline = sorted(pair, key=lambda member: member.name == result.baseline)
    assert option.plan and option.saving and baseline.plan
    words = " ".join(difference_causes(option, baseline, result.currency))
    if _is_of_a_setting(result) and abs(option.saving.total) >= SAME_COST:
        words = cause_words(option.plan, baseline.plan)
    if words:
        yield f"{option.name} against {baseline.name}, as planned: {words}"


def _footnotes(result: Comparison) -> Iterator[str]:
    priced = [option for option in result.options if option.price is not None]
    plans = [option.plan for option in priced if option.plan]
    yield horizon_words(priced)
    if any(order.kind != "rent" for plan in plans for order in plan.orders):
        yield "Cost spreads a purchase over its life; cash is what leaves the bank in that time."
    if any(option.payback for option in priced):
        yield "A purchase has paid back once it has taken no more cash than renting alone."
    if any(map(holds_nodes, priced)):
        yield "Nodes in hand stay in every option, whose cost leaves out what was paid for them."
    if unpriced := next(
        (option.unit_costs.unpriced_holdings for option in priced if option.unit_costs), None
    ):
        yield f"No offer prices {node_words(unpriced)} in hand, so no figure has their capital."
    if words := WHAT_AN_OPTION_ORDERS.get(result.by):
        yield words
    if result.by == BY_PRECISION:
        yield "A precision is how many bits hold each of the model's numbers."
    yield "A node is a server with its GPUs, and a token is a piece of a word."
    bands = (
        cost for plan in plans for period in plan.periods for cost in period.band_costs.values()
    )
    if any(cost.rate == "peak" for cost in bands):
        yield "Without a mean_rps, tokens are counted at the peak rate all day."
    kinds = sorted({kind for option in priced for kind in option.evidence})
    if meanings := "; ".join(f"{kind} means {EVIDENCE_MEANINGS[kind]}" for kind in kinds):
        yield f"In the evidence for speed, {meanings}."
    if result.by.endswith("host_cache_gib"):
        yield "Host memory costs nothing here unless the node's price differs too, as --if allows."
    yield "Each wait is the worst that was simulated, in any quarter or covered failure."

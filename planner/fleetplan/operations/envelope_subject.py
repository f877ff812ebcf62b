"""The replica and the traffic that an envelope is about, from a plan, a scenario or bare names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Protocol, TypeVar

from pydantic import Field

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.candidates import Candidates
from fleetplan.capacities.config import Config
from fleetplan.catalog import Precision
from fleetplan.catalog.gpu import GpuCount
from fleetplan.catalog.own_gpus import OwnGpu
from fleetplan.errors import InputError, Problem, suggest
from fleetplan.inputs.documents import Document
from fleetplan.inputs.options import read_options
from fleetplan.inputs.quantities import Amount, Name, OneOrMore
from fleetplan.inputs.refusal import quote
from fleetplan.inputs.section import Section
from fleetplan.plans.fleet import Pool
from fleetplan.plans.plan import Plan
from fleetplan.replica import Parallelism, Replica
from fleetplan.replica.parallelism import USUAL_NODE_GPUS
from fleetplan.scenario import Band, Lengths, Scenario, Slo, periods
from fleetplan.scenario.lengths import Tokens
from fleetplan.scenario.limits import MOST_RPS
from fleetplan.simulation.streams import Stream

USUAL_INPUT_TOKENS = (512, 2048, 8192, 16_384, 32_768)
USUAL_BAND = {
    "name": "requests",
    "peak_rps": 1,
    "input_tokens": 512,
    "output_tokens": 256,
    "slo": {"ttft_ms": 2000, "tpot_ms": 50},
}
MOST_ASKED = 16  # lengths, and loads
LEAST_RPS = 1e-4  # nine requests a day


class EnvelopeOptions(Section):
    """What the user asks. Whatever is left out is the plan's, or the scenario's first."""

    band: Name | None = None
    node_type: Name | None = None
    precision: Name | None = None
    tp: GpuCount | None = None
    pp: GpuCount | None = None
    ep: GpuCount | None = None
    input_tokens: Annotated[
        tuple[Tokens, ...], Field(min_length=1, max_length=MOST_ASKED), OneOrMore
    ] = USUAL_INPUT_TOKENS
    output_tokens: Tokens | None = None
    rps: Annotated[
        tuple[Annotated[Amount, Field(ge=LEAST_RPS, le=MOST_RPS)], ...],
        Field(max_length=MOST_ASKED),
        OneOrMore,
    ] = (1.0,)


@dataclass(frozen=True)
class Subject:
    """One replica, and the band whose prompt length is varied."""

    scenario: Scenario
    config: Config
    band: Band
    notes: tuple[str, ...] = ()
    """What it leaves out of the scenario's band."""

    @property
    def context_tokens(self) -> int:
        return self.scenario.engine.max_model_len or self.config.replica.max_context_tokens

    @property
    def longest_reply_tokens(self) -> int:
        return self.band.output_tokens.max_tokens if self.band.output_tokens else 0

    def candidate(self, input_tokens: int) -> Candidate:
        update = {
            "input_tokens": Lengths.model_validate(input_tokens),
            "shared_prefix_tokens": min(self.band.shared_prefix_tokens, input_tokens - 1),
        }
        stream = Stream(self.band.model_copy(update=update))
        return Candidate(self.scenario, self.config, (stream,), has_longest_band=False)


def scenario_for(replica: Replica) -> Scenario:
    """A scenario around one replica, with a band of usual replies and limits.

    Its price is unused.
    """
    gpus = replica.node_gpus or max(replica.gpus, USUAL_NODE_GPUS)
    node = {
        "name": replica.gpu.name,
        "gpu": replica.gpu.name,
        "gpus": gpus,
        "fabric": replica.fabric,
    }
    values = {
        "version": 1,
        "model": replica.model,
        "engine": replica.engine,
        "precisions": [replica.precision],
        "gpus": [OwnGpu.of(replica.gpu)] if replica.gpu.like else [],
        "node_types": [node | {"price_per_gpu_hour": 1}],
        "bands": [USUAL_BAND],
    }
    return Document(values).validate(Scenario)


def subject_of(
    scenario: Scenario, plan: Plan | None, asked: EnvelopeOptions, limits: dict[str, object]
) -> Subject:
    """The smallest replica that holds the longest prompts, unless the options or the plan name one.

    `limits` change the band's SLO at its highest percentile.
    """
    band = _named(scenario.bands, asked.band, "--band")
    if pool := next(_pools_of(plan, band), None) if plan else None:
        planned = pool.model_dump(include={"node_type", "precision", "tp", "pp", "ep"})
        asked = asked.model_copy(update=planned | asked.model_dump(exclude_none=True))
    node_type = _named(scenario.node_types, asked.node_type, "--node-type")
    precision, pp = _precision(scenario, asked.precision), asked.pp or min(scenario.pp or [1])
    if pp > 1 and not scenario.engine.has("pipeline_stages"):
        raise InputError(Problem(f"{scenario.engine.name} has no pipeline stages", field="--pp"))
    usual = [2**n for n in range(node_type.gpus.bit_length())]
    sizes = [asked.tp] if asked.tp else sorted(scenario.tp or usual)
    model, shaped = scenario.model_of(band), _shaped(band, asked, limits)
    notes = tuple(_left_out(scenario, band))
    ep = asked.ep or min(scenario.ep if scenario.ep and model.experts else [1])
    splits = [Parallelism(tp, pp, ep) for tp in sizes]
    configs = [
        Config.of(scenario, node_type, model, precision, split)
        for split in splits
        if not any(split.faults(node_type.gpus, node_type.fabric))
    ]
    if not configs:
        message = next(splits[0].faults(node_type.gpus, node_type.fabric))
        raise InputError(Problem(message, field="--tp", fix="change --tp, --pp or --ep"))
    if not (asked.pp or asked.ep):
        configs += _across_nodes(scenario, configs[-1], asked.tp)
    subjects = [Subject(scenario, config, shaped, notes) for config in configs]
    longest = max(asked.input_tokens)
    return next((each for each in subjects if each.candidate(longest).setups), subjects[-1])


def _pools_of(plan: Plan, band: Band) -> Iterator[Pool]:
    """The band's pools from the first quarter on, and in each from its heaviest level down."""
    for period in plan.periods:
        for level in sorted(period.by_level, key=lambda level: -level.demand_rps.get(band.name, 0)):
            yield from (pool for pool in level.pools if band.name in pool.bands)


def _across_nodes(scenario: Scenario, narrow: Config, tp: int | None) -> list[Config]:
    """The replicas of several nodes that a plan would try, from the fewest GPUs and stages up."""
    node_type, replica = narrow.node_type, narrow.replica
    if not node_type.fabric:
        return []
    only = {"node_types": (node_type,), "precisions": (replica.precision,)}
    tried = Candidates(scenario.model_copy(update=only | {"tp": (tp,) if tp else scenario.tp}))
    wide = (c for c in tried.configs if c.replica.nodes > 1 and c.replica.model == replica.model)
    return sorted(wide, key=lambda config: (config.replica.gpus, -config.replica.tp))


def _shaped(band: Band, asked: EnvelopeOptions, limits: dict[str, object]) -> Band:
    """The band with the replies and limits that were asked for, and with no log or sessions."""
    *others, highest = sorted(band.slo, key=lambda slo: slo.percentile)
    stated = {key: value for key, value in limits.items() if value is not None}
    replies = asked.output_tokens or band.output_tokens or round(band.mean_lengths[1])
    update = {
        "slo": (*others, read_options(Slo, "--percentile", **highest.model_dump() | stated)),
        "input_tokens": Lengths.model_validate(1),
        "output_tokens": Lengths.model_validate(replies),
        "trace": None,
        "session": None,
        "prefix_hit_rate": band.stated_hit_rate,
        "measured": (),
        "min_quality": 0,
    }
    return band.model_copy(update=update)


def _left_out(scenario: Scenario, band: Band) -> Iterator[str]:
    if band.session or any(band.name in period.cycles for period in periods(scenario)):
        yield "Requests arrive at a rate here, and wait for no reply; capacity counts users."
    if band.simulates_cache:
        yield (
            "No prompt is found cached here, since hits depend on the whole pool. To count "
            "some, set the band's prefix_hit_rate to the plan's."
        )


def _precision(scenario: Scenario, name: str | None) -> Precision:
    """One of the scenario's, or else a standard one."""
    offered = {each.name.casefold(): each for each in scenario.precisions}
    found = offered.get(name.casefold()) if name else scenario.precisions[0]
    return found or read_options(Precision, "--precision", name=name)


class _HasName(Protocol):
    @property
    def name(self) -> str: ...


Named = TypeVar("Named", bound=_HasName)


def _named(entries: Sequence[Named], name: str | None, option: str) -> Named:
    for entry in entries:
        if name is None or entry.name.casefold() == name.casefold():
            return entry
    fix = suggest(name or "", [entry.name for entry in entries])
    raise InputError(Problem(f"{quote(name)} is not in the scenario", field=option, fix=fix))

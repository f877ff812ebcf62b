"""Every pool that could be run, and why the others cannot."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import product

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.config import Config, sized_replica
from fleetplan.capacities.groups import groups_of
from fleetplan.capacities.splits import splits_of
from fleetplan.catalog import Model, Precision
from fleetplan.catalog.precision import DEFAULT_MIN_QUALITY
from fleetplan.plans.fleet import PoolSpec
from fleetplan.replica import MemoryFit, Parallelism, fit_memory
from fleetplan.scenario import Band, NodeType, Scenario, periods
from fleetplan.scenario.quality import is_good_enough, quality_words
from fleetplan.simulation.demand import Traffic
from fleetplan.simulation.streams import Load, Stream

# Room for a cache is judged at this budget, since buffers grow with it times the ranks.
MODEST_BUDGET_TOKENS = 512


class Candidates:
    def __init__(self, scenario: Scenario, traffic: Traffic | None = None) -> None:
        self.scenario, self.traffic = scenario, traffic or Traffic(scenario)
        models = {model.name: model for model in map(self.traffic.model_of, scenario.bands)}
        self.configs = [
            config
            for model, precision, node_type in product(
                models.values(), scenario.precisions, scenario.node_types
            )
            for config in self._configs(model, precision, node_type)
        ]
        self._known: dict[tuple[Config, tuple[Stream, ...], bool], Candidate] = {}

    def for_load(self, load: Load) -> Iterator[Candidate]:
        """Each group of streams, on each configuration of their model.

        Where the user has measured a band, no simulation of a mix or a part of it overrules that.
        """
        for group in groups_of(load, self.traffic.model_of):
            model = self.traffic.model_of(group[0].band).name
            for config in self.configs:
                faults = (config.split_fault(stream.band) for stream in group)
                if config.replica.model.name == model and not any(faults):
                    candidate = self.candidate_for(config, group, load)
                    if candidate.stated_rps or not any(config.stated_rps(s.band) for s in group):
                        yield candidate

    def config(self, spec: PoolSpec, model: Model) -> Config:
        """The configuration of a written pool, which need not be among the candidates."""
        node_type = next(t for t in self.scenario.node_types if t.name == spec.node_type)
        precision = precision_named(self.scenario, spec.precision)
        written = Config.of(self.scenario, node_type, model, precision, spec.parallelism)
        same = (c for c in self.configs if (c.node_type, c.replica) == (node_type, written.replica))
        return next(same, written)

    def candidate_for(self, config: Config, group: tuple[Stream, ...], load: Load) -> Candidate:
        model = config.replica.model.name
        peers = [s for s, _ in load if self.traffic.model_of(s.band).name == model]
        longest = max([*peers, *group], key=lambda stream: stream.longest_tokens)
        key = config, group, any(stream.band is longest.band for stream in group)
        return self._known.get(key) or self._known.setdefault(key, Candidate(self.scenario, *key))

    def _configs(self, model: Model, precision: Precision, node_type: NodeType) -> list[Config]:
        config = partial(Config.of, self.scenario, node_type, model, precision)

        budget = self.scenario.engine.max_num_batched_tokens or MODEST_BUDGET_TOKENS
        probe = (("max_num_batched_tokens", budget),)

        def fit(split: Parallelism) -> MemoryFit:
            replica = sized_replica(config(split), probe)
            tokens = self.scenario.engine.max_model_len or self._longest_tokens[model.name]
            return fit_memory(replica, min(tokens, replica.max_context_tokens))

        return list(map(config, splits_of(self.scenario, node_type, model, fit)))

    @cached_property
    def _longest_tokens(self) -> dict[str, int]:
        """The tokens of the longest request to each model."""
        longest: dict[str, int] = defaultdict(lambda: 1)
        for period in periods(self.scenario):
            for stream, _ in self.traffic.load(period):
                model = self.traffic.model_of(stream.band).name
                longest[model] = max(longest[model], stream.longest_tokens)
        return longest


def quality_fault(band: Band, precision: Precision) -> str | None:
    if is_good_enough(band, precision):
        return None
    if precision.quality is None:
        has = "states no quality"
    elif band.min_quality is None:
        return _under_the_default_floor(precision)
    else:
        has = f"has {_score_words(precision)}"
    return f"{band.name} needs a quality of {band.min_quality:g}, and {precision.name} {has}"


def quality_notes(scenario: Scenario) -> list[str]:
    """Why a precision is passed over although no band asks for that."""
    bands = [band for band in scenario.bands if band.min_quality is None]
    faults = (
        quality_fault(band, precision) for band in bands[:1] for precision in scenario.precisions
    )
    return list(filter(None, faults))


def _under_the_default_floor(precision: Precision) -> str:
    floor = f"{DEFAULT_MIN_QUALITY:.0%}" if precision.quality_of_16_bits else DEFAULT_MIN_QUALITY
    return (
        f"{precision.name} has a quality of {_score_words(precision)}, under the default floor of "
        f"{floor}; to allow it, give each band min_quality: {precision.quality:g}"
    )


def _score_words(precision: Precision) -> str:
    return quality_words(precision) if precision.quality_of_16_bits else f"{precision.quality:g}"


def precision_named(scenario: Scenario, name: str) -> Precision:
    """One of the scenario's, or else a standard one."""
    offered = (p for p in scenario.precisions if p.name.casefold() == name.casefold())
    return next(offered, None) or Precision.model_validate(name)

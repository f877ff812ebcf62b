"""The choices that hold for the whole horizon: precisions, and whether to route by length."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.candidates import quality_fault
from fleetplan.catalog import Precision
from fleetplan.plans.plan import Plan
from fleetplan.scenario import Band, Scenario
from fleetplan.search.goal import candidates_in
from fleetplan_solvers.fleet import Fleet

MIXED = "mixed"


@dataclass(frozen=True, eq=False)
class Variant:
    name: str
    allowed: Mapping[str, frozenset[str]]  # the precisions that each band may use
    by_length: bool = False
    ruled_out: str | None = None
    """Why it may not be chosen. If it still allows something, that is planned to show its cost."""

    @property
    def can_be_planned(self) -> bool:
        return all(self.allowed.values())

    @property
    def is_wide(self) -> bool:
        """It has many times the candidates of a plain precision, and takes as much longer."""
        return self.by_length or self.name == MIXED

    def admits(self, candidate: Candidate) -> bool:
        return all(
            candidate.config.precision in self.allowed[stream.band.name]
            for stream in candidate.streams
        )

    def narrowed(self, precisions: Mapping[str, Iterable[str]]) -> "Variant":
        chosen = {band: frozenset(names) for band, names in precisions.items()}
        return replace(self, allowed={**self.allowed, **chosen})


def precisions_in(fleets: Iterable[Fleet]) -> dict[str, list[str]]:
    """The precisions that serve each band, in the order met."""
    used: dict[str, dict[str, None]] = {}
    for candidate in (found for fleet in fleets for found in candidates_in(fleet)):
        for stream in candidate.streams:
            used.setdefault(stream.band.name, {})[candidate.config.precision] = None
    return {band: list(names) for band, names in used.items()}


def variants_of(scenario: Scenario) -> list[Variant]:
    variants = [_in_one_precision(scenario, precision) for precision in scenario.precisions]
    if scenario.mix_precisions and len(scenario.precisions) > 1:
        allowed = {band.name: _good_enough(scenario, band) for band in scenario.bands}
        barred = [name for name, precisions in allowed.items() if not precisions]
        reason = f"no precision reaches the min_quality of {', '.join(barred)}" if barred else None
        variants.append(Variant(MIXED, allowed, ruled_out=reason))
    if scenario.routing.split_at_input_tokens:
        variants += [replace(variant, by_length=True) for variant in variants]
    return variants


def _in_one_precision(scenario: Scenario, precision: Precision) -> Variant:
    """A band with its own list of precisions falls back on that list."""
    allowed, faults = {}, []
    is_usable = any(precision.name in _good_enough(scenario, band) for band in scenario.bands)
    for band in scenario.bands:
        usable = _good_enough(scenario, band)
        is_listed = precision.name in (band.precisions or [precision.name])
        if precision.name in usable:
            allowed[band.name] = frozenset([precision.name])
        elif band.precisions and usable and (is_usable or not is_listed):
            allowed[band.name] = usable
        else:
            may_pass = is_listed and precision.quality is None
            allowed[band.name] = frozenset([precision.name] if may_pass else [])
            faults.append(quality_fault(band, precision) or f"{band.name} does not allow it")
    if not faults and not is_usable:
        return Variant(
            precision.name, dict.fromkeys(allowed, frozenset()), False, "no band allows it"
        )
    return Variant(precision.name, allowed, ruled_out="; ".join(dict.fromkeys(faults)) or None)


def _good_enough(scenario: Scenario, band: Band) -> frozenset[str]:
    return frozenset(
        precision.name
        for precision in scenario.precisions
        if precision.name in (band.precisions or [precision.name])
        and not quality_fault(band, precision)
    )


def variant_of(plan: Plan) -> Variant:
    """The choices that a plan made."""
    pools = [pool for period in plan.periods for pool in period.pools]
    allowed = {
        band.name: frozenset(pool.precision for pool in pools if band.name in pool.bands)
        for band in plan.scenario.bands
    }
    name = next(option.name for option in plan.alternatives if option.chosen)
    return Variant(name, allowed, by_length=any(pool.input_ranges for pool in pools))

"""A scenario with one choice made for it, or one thing changed."""

from fleetplan.loading import revise_scenario
from fleetplan.planning import Variant
from fleetplan.scenario import Scenario


def changed(scenario: Scenario, **sections: object) -> Scenario:
    """The scenario with these sections replaced, and checked as a file would be."""
    return revise_scenario(scenario.model_copy(update=sections), ())


def in_variant(scenario: Scenario, variant: Variant) -> Scenario:
    """The scenario with each band in the variant's precisions, whatever their quality."""
    used = {name for names in variant.allowed.values() for name in names}
    bands = tuple(
        band.model_copy(
            update={
                "precisions": tuple(sorted(variant.allowed[band.name])) or None,
                "min_quality": 0,
                "measured": tuple(
                    measured for measured in band.measured if measured.precision in used
                ),
            }
        )
        for band in scenario.bands
    )
    return changed(
        scenario,
        precisions=tuple(precision for precision in scenario.precisions if precision.name in used),
        mix_precisions=any(len(names) > 1 for names in variant.allowed.values()),
        bands=bands,
    )


def with_margin(scenario: Scenario, margin: float) -> Scenario:
    headroom = scenario.headroom.model_copy(update={"performance": float(margin)})
    return scenario.model_copy(update={"headroom": headroom})

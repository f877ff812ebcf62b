"""A small plan with its levels laid out by hand, for the tests of the schedule."""

import yaml

import fleetplan
from fleetplan.plans.money import HourlyUse
from fleetplan.plans.plan import Level
from made_fleets import laid_out
from made_plans import changed, order

LEAD_S = 900
PARIS = "day.time_zone=Europe/Paris"


def daily(*hours):
    return [24 * day + hour for day in range(7) for hour in hours]


OFFICE = daily(*range(8, 18))


def a_day(levels, *overrides, base=None, tp=(), zones=None):
    """Each level is its hours and its nodes, as for `laid_out`. The last takes the hours left over.

    Demand at the n-th is the peak over n. Nodes beyond the `base`, or the fewest, are hourly.
    """
    taken = {hour for hours, _ in levels[:-1] for hour in hours}
    grouping = [*(hours for hours, _ in levels[:-1]), set(range(168)) - taken]
    shares = {hour: 1 / number for number, hours in enumerate(grouping, 1) for hour in hours}
    profile = [shares[hour] for hour in range(168)]
    changes = [*(f"bands.{band}.profile={profile}" for band in ("chat", "long")), *overrides]
    plans = [
        laid_out(nodes, *changes, tp=tp, zones=zones and zones[number])
        for number, (_, nodes) in enumerate(levels)
    ]
    plan, periods = plans[0], [plan.periods[0] for plan in plans]
    resilience = plan.scenario.resilience
    spares = resilience.count if resilience.spare == "cold" else 0
    base = min(len(nodes) for _, nodes in levels) if base is None else base
    made = [
        Level(
            hours=sorted(hours),
            demand_rps={band: rps / number for band, rps in source_level.demand_rps.items()},
            capacity_rps=source_level.capacity_rps,
            nodes={"hgx": spares + max(len(source_level.placement), base)},
            hourly_nodes={"hgx": max(len(source_level.placement) - base, 0)},
            **{key: getattr(source_level, key) for key in ("pools", "placement", "checks")},
        )
        for number, (hours, source_level) in enumerate(zip(grouping, periods, strict=True), 1)
    ]
    by_level = [level.hourly_nodes["hgx"] for level in made]
    use = HourlyUse(nodes_by_level=by_level, lead_s=LEAD_S, node_hours=0, starting_node_hours=0)
    rental = order("rent", max(by_level), period=periods[0].period, hourly=use)
    return changed(plan, periods=[changed(periods[0], levels=made)], orders=[rental])


def documents(bundle, name, kind=None):
    found = yaml.load_all(bundle.files.get(name, ""), yaml.CSafeLoader)
    return [manifest for manifest in found if kind in (None, manifest["kind"])]


def exported(*arguments, **options):
    plan = a_day(*arguments, **options)
    return plan, fleetplan.export(plan, replicas=1)  # A small benchmark is quicker to write.

"""The alerts of a plan with levels, run by `promtool`, whose clock starts on a Thursday in UTC."""

import json
import subprocess
from datetime import UTC, datetime
from itertools import accumulate
from zoneinfo import ZoneInfo

import pytest
import yaml

import fleetplan
from fleetplan.deployment.alerts import alert_rules
from fleetplan.deployment.rollout import Rollout
from made_days import PARIS, a_day, daily
from made_plans import changed
from real_parts import program

MINUTES = 135
FOUR, TWO = [{"a": 4}] * 4, [{"a": 4}] * 2


def promtool(folder, rules, tests):
    """All the rules are checked. Only those that go by the level are run, which saves seconds."""
    (folder / "all.yaml").write_text(rules)
    groups = yaml.safe_load(rules)["groups"]
    for group in groups:
        group["rules"] = [
            rule for rule in group["rules"] if "record" in rule or "fleetplan:level" in rule["expr"]
        ]
    (folder / "alerts.yaml").write_text(json.dumps({"groups": groups}))
    document = {"rule_files": ["alerts.yaml"], "evaluation_interval": "1m", "tests": tests}
    (folder / "test.yaml").write_text(json.dumps(document))
    for words in ("check rules --lint-fatal all.yaml", "test rules test.yaml"):
        command = [program("promtool"), *words.split()]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr


def series(pool, replicas, rps=lambda _: 0):
    """Both are functions of the minute."""
    minutes = range(MINUTES)
    for number in range(max(map(replicas, minutes))):
        values = " ".join("1" if number < replicas(minute) else "stale" for minute in minutes)
        yield {"series": f'up{{fleetplan_pool="{pool}", instance="{number}"}}', "values": values}
    for number in range(2):
        labels = f'fleetplan_router="{pool}", instance="router-{number}"'
        yield {"series": f"up{{{labels}}}", "values": f"1+0x{MINUTES}"}
    yield counter(f'vllm:request_success_total{{fleetplan_pool="{pool}"}}', rps)


def counter(name, rps):
    counts = accumulate((60 * rps(minute) for minute in range(MINUTES)), initial=0)
    return {"series": name, "values": " ".join(map(str, counts))}


def case(inputs, *fired):
    """`fired` has each alert that fires at any time, with its level."""
    query = (
        f'group by (alertname, level) (last_over_time(ALERTS{{alertstate="firing"}}[{MINUTES}m]))'
    )
    samples = [
        {"labels": f'{{alertname="Fleetplan{name}"{level_words(level)}}}', "value": 1}
        for name, level in fired
    ]
    check = {"expr": query, "eval_time": f"{MINUTES - 1}m", "exp_samples": samples}
    return {"interval": "1m", "input_series": list(inputs), "promql_expr_test": [check]}


def level_words(level):
    return "" if level is None else f', level="{level}"'


def by_level(busy, quiet):
    """The busy level is the second hour, which is 02:00 in Paris."""
    return lambda minute: busy if 60 <= minute < 120 else quiet


def test_each_level_is_held_to_its_own_replicas_and_demand(tmp_path):
    plan = a_day([(daily(2), FOUR), (None, TWO)], PARIS)
    [band] = plan.periods[0].pools[0].bands
    peak = plan.periods[0].demand_rps[band]
    planned, demand = by_level(16, 8), by_level(peak, peak / 2)
    cases = [
        case(series("a", planned, demand)),
        case(series("a", by_level(8, 8), demand), ("CoverLost", 0), ("TooFewReplicas", 0)),
        case(
            series("a", by_level(16, 7), by_level(peak, 0.7 * peak)),
            ("CoverLost", 1),
            ("DemandAbovePlan", 1),
        ),
        case(series("a", planned, by_level(1.2 * peak, peak / 2)), ("DemandAbovePlan", 0)),
    ]
    promtool(tmp_path, fleetplan.export(plan).files["alerts.yaml"], cases)


def test_a_planned_swap_and_a_pool_that_is_off_raise_no_alert(tmp_path):
    busy = [{"a": 4}] * 5 + [{"b": 4}] * 3 + [{"c": 4}] * 2
    bundle = fleetplan.export(
        a_day([(daily(2), busy), (None, [{"a": 4}] * 3 + [{"b": 4}] * 5)], PARIS)
    )

    def pools(b_replicas):
        yield from series("a", by_level(20, 12))
        yield from series("b", b_replicas)
        yield from series("c", by_level(8, 0))

    cases = [
        case(pools(lambda minute: 12 if 55 <= minute < 125 else 20)),
        case(
            pools(lambda minute: 12 if minute >= 55 else 20),
            ("CoverLost", 1),
            ("TooFewReplicas", 1),
        ),
    ]
    promtool(tmp_path, bundle.files["alerts.yaml"], cases)


def test_a_band_that_is_absent_lends_no_allowance_to_the_others(tmp_path):
    """The pool's only limit on the first token is chat's, and `long` comes at night alone."""
    plan = a_day([(daily(2), FOUR), (None, TWO)], PARIS, "bands.long.slo={e2e_ms: 60s}")
    [period] = plan.periods
    levels = [
        changed(level, pools=[changed(level.pools[0], bands=bands)])
        for level, bands in zip(period.levels, ({"chat": 1}, {"chat": 1, "long": 1}), strict=True)
    ]
    rules = alert_rules(Rollout.of(changed(plan, periods=[changed(period, levels=levels)]), None))

    def slow(rps):
        """Of 20 requests a second. Chat may miss 2, and all 3 of `long` may."""
        name, labels = "vllm:time_to_first_token_seconds", 'fleetplan_pool="a"'
        yield from series("a", by_level(16, 8))
        yield counter(f"{name}_count{{{labels}}}", lambda _: 20)
        yield counter(f'{name}_bucket{{{labels}, le="0.3"}}', lambda trial: 20 - rps(trial))

    cases = [case(slow(by_level(1, 4))), case(slow(by_level(4, 1)), ("LimitMissed", None))]
    promtool(tmp_path, rules, cases)


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"])
def test_the_recorded_level_follows_the_zones_clock(zone, tmp_path):
    busy = [*range(9, 17), *range(150, 168), 0]
    plan = a_day([(busy, FOUR), (None, TWO)], f"day.time_zone={zone}")
    clock, levels = yaml.safe_load(alert_rules(Rollout.of(plan, None)))["groups"][0]["rules"]
    start_s, checks = int(datetime(2027, 1, 1, tzinfo=UTC).timestamp()), []
    for unix_s in range(start_s, start_s + 365 * 86_400, 1_517_020):
        local = datetime.fromtimestamp(unix_s, ZoneInfo(zone))
        hour = 24 * local.weekday() + local.hour
        minute = clock["expr"].replace("time()", str(unix_s))
        recorded = f'{clock["record"]}{{fleetplan_fleet="{clock["labels"]["fleetplan_fleet"]}"}}'
        level = levels["expr"].replace(recorded, f"({minute})")
        for query, value in ((minute, 60 * hour + local.minute), (level, int(hour not in busy))):
            checks.append({"expr": query, "exp_samples": [{"labels": "{}", "value": value}]})
    promtool(tmp_path, "groups: []", [{"promql_expr_test": checks}])

"""A day's bundle in the test cluster. `follow_the_clock` stands in for KEDA, which is not run."""

import json
import re
from collections import Counter

import yaml

from keda_rules import SPEC, record, replicas_of
from made_days import OFFICE, a_day
from made_fleets import laid_out
from real_cluster import eventually

MONDAY, NIGHT, DAY = "2027-01-11", 3, 12
HOURLY = {"fleetplan/billing": "hourly"}
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
KINDS = (
    ("keda.sh", "v1alpha1", "ScaledObject", SPEC),
    ("gateway.networking.k8s.io", "v1", "HTTPRoute", ANYTHING),
)


def define_kinds(cluster):
    for group, version, kind, spec in KINDS:
        names = {"kind": kind, "plural": f"{kind.lower()}s"}
        schema = {"openAPIV3Schema": record(spec=spec)}
        versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
        # Kubernetes asks for this note on any kind in its own domain.
        notes = {"api-approved.kubernetes.io": "unapproved, for a test"}
        definition = {
            "metadata": {"name": f"{names['plural']}.{group}", "annotations": notes},
            "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": versions},
        }
        cluster.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)


def set_clock(site, hour):
    """The script's `date` then gives that hour of a Monday."""
    (folder := site.folder / "clock").mkdir(exist_ok=True)
    (folder / "date").write_text(f"#!/bin/sh\necho 1 {hour:02}\n")
    (folder / "date").chmod(0o755)
    site.env["PATH"] = f"{folder}:{site.env['PATH']}"


def follow_the_clock(site, hour):
    set_clock(site, hour)
    path = f"/apis/keda.sh/v1alpha1/namespaces/{site.name}/scaledobjects"
    for scaled in site.cluster.call("GET", path)["items"]:
        replicas = int(replicas_of(scaled, MONDAY)[60 * hour + 30])
        target = scaled["spec"]["scaleTargetRef"]["name"]
        scale = f"/apis/apps/v1/namespaces/{site.name}/deployments/{target}/scale"
        site.cluster.call("PATCH", scale, {"spec": {"replicas": replicas}})


def readme(site):
    return (site.folder / "README.md").read_text()


def hourly_labels(site):
    """One for each node, as the README's table asks an autoscaler for them."""
    rows = [line.split("|") for line in readme(site).splitlines()]
    hourly = (row for row in rows if len(row) > 3 and row[3].endswith(", hourly "))
    return [row[1].strip(" `") for row in hourly for _ in range(int(row[2]))]


def a_day_is_placed_as_planned_at_each_level(site):
    night, day = [{"a": 2}] * 3, [{"a": 3}] * 3 + [{"b": 4}] * 2
    base = site.export(a_day([(OFFICE, day), (None, night)]))
    site.label(base)
    set_clock(site, NIGHT)
    site.apply()
    site.expect(night)
    follow_the_clock(site, DAY)
    site.expect(day[:3])  # The replicas of b wait for their nodes, and take no base node's GPUs.
    site.label([*base, *hourly_labels(site)], [{}] * 3 + [HOURLY] * 2)
    site.expect(day)
    running = {pod.name for pod in site.pods if pod.pool}
    site.kubectl("apply", "--filename=kubernetes.yaml")
    site.apply()
    assert {pod.name for pod in site.pods if pod.pool and pod.is_ready} == running
    the_budget_keeps(site, 7)
    run_the_job(site, "clock--budgets-level-0-1")
    the_budget_keeps(site, 6)
    follow_the_clock(site, NIGHT)
    site.expect([*night, {}, {}])
    eventually(lambda: not [pod for pod in site.pods if pod.node in site.nodes[3:]])
    run_the_job(site, "clock--budgets-level-1-1")
    the_budget_keeps(site, 4)
    the_jobs_change_the_routes(site)


def the_budget_keeps(site, replicas):
    path = f"/apis/policy/v1/namespaces/{site.name}/poddisruptionbudgets/a"
    eventually(lambda: site.cluster.call("GET", path)["status"]["desiredHealthy"] == replicas)


def run_the_job(site, name):
    """With its exported arguments and its own account, which may do nothing else."""
    job = site.cluster.call("GET", f"/apis/batch/v1/namespaces/{site.name}/cronjobs/{name}")
    pod = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    token = site.kubectl("create", "token", pod["serviceAccountName"]).strip()
    account = site.cluster.environment(site.name, token)
    assert not site.run("kubectl", *pod["containers"][0]["args"], **account).stderr
    assert "forbidden" in site.run("kubectl", "get", "pods", **account).stderr


def the_jobs_change_the_routes(site):
    """They are applied by the README's own command."""
    command = re.search(r"(?s)kubectl apply -f .gateway.*?HTTPRoute", readme(site))[0]
    assert site.run("bash", "-c", command).returncode == 0

    def has_routes_of(level):
        [route] = json.loads(site.kubectl("get", "httproutes", "--output=json"))["items"]
        planned = yaml.safe_load((site.folder / f"gateway/level-{level}.yaml").read_text())
        return route["spec"] == planned["spec"]

    assert has_routes_of(1)
    run_the_job(site, "clock--routes-level-0-1")
    assert has_routes_of(0) and len(site.names("cronjobs")) == 4


def a_running_fleet_moves_to_a_day_and_on_to_the_next(site):
    day = [{"a": 3}] * 2
    site.deploy(laid_out(day))
    site.expect(day)
    fewest = site.watch()
    set_clock(site, DAY)
    for night in ({"a": 1}, {"a": 2}):
        site.label(site.export(a_day([(OFFICE, day), (None, [night] * 2)])))
        site.apply()
        site.expect(day)
        assert len(site.names("scaledobjects")) == 1
    assert fewest("a") >= 3  # what the loss of a node leaves
    follow_the_clock(site, NIGHT)
    eventually(lambda: site.placed() == [Counter(a=2)] * 2)


DAY_STORIES = [
    a_day_is_placed_as_planned_at_each_level,
    a_running_fleet_moves_to_a_day_and_on_to_the_next,
]

"""What KEDA accepts and does, restated from its source (github.com/kedacore/keda, Apache-2.0).

The fields are those of apis/keda/v1alpha1/scaledobject_types.go, and the further rules those of
scaledobject_webhook.go, pkg/scalers/cron_scaler.go and pkg/scaling/executor/scale_scaledobjects.go.
"""

from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import jsonschema
import numpy as np

WEEK = 7 * 24 * 60
LONGEST_NAME = 63


def record(required=(), **fields):
    return {"type": "object", "properties": fields} | (
        {"required": [*required]} if required else {}
    )


TEXT, NUMBER = {"type": "string"}, {"type": "integer", "format": "int32"}
TRIGGER = record(
    ["type", "metadata"],
    type=TEXT,
    name=TEXT,
    metricType=TEXT,
    metadata={"type": "object", "additionalProperties": TEXT},
)
SPEC = record(
    ["scaleTargetRef", "triggers"],
    scaleTargetRef=record(["name"], name=TEXT, apiVersion=TEXT, kind=TEXT),
    pollingInterval=NUMBER,
    cooldownPeriod=NUMBER,
    idleReplicaCount=NUMBER,
    minReplicaCount=NUMBER,
    maxReplicaCount=NUMBER,
    advanced=record(horizontalPodAutoscalerConfig=record(name=TEXT)),
    triggers={"type": "array", "items": TRIGGER},
)


def closed(schema):
    """The API server refuses a field that it does not know."""
    if "items" in schema:
        return schema | {"items": closed(schema["items"])}
    if "properties" not in schema:
        return schema
    fields = {name: closed(part) for name, part in schema["properties"].items()}
    return schema | {"properties": fields, "additionalProperties": False}


VALIDATOR = jsonschema.Draft4Validator(closed(SPEC))


def assert_accepted(scaled):
    assert (scaled["apiVersion"], scaled["kind"]) == ("keda.sh/v1alpha1", "ScaledObject")
    VALIDATOR.validate(spec := scaled["spec"])
    assert spec["idleReplicaCount"] < spec["minReplicaCount"] <= spec["maxReplicaCount"]
    names = scaled["metadata"]["name"], spec["advanced"]["horizontalPodAutoscalerConfig"]["name"]
    assert max(map(len, names)) <= LONGEST_NAME and spec["triggers"]
    for trigger in spec["triggers"]:
        cron = trigger["metadata"]
        assert trigger["type"] == "cron" and cron["start"] != cron["end"]
        assert cron.keys() == {"timezone", "start", "end", "desiredReplicas"}
        assert int(cron["desiredReplicas"]) > 0 and ZoneInfo(cron["timezone"])


@cache
def wall_clock(zone, monday):
    """The minute, hour and day from Sunday, in each real minute of three weeks from that date."""
    start = datetime.fromisoformat(monday).replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
    times = [(start + timedelta(minutes=n)).astimezone(ZoneInfo(zone)) for n in range(3 * WEEK)]
    return np.array([(time.minute, time.hour, time.isoweekday() % 7) for time in times]).T


def hours_of_week(zone, monday):
    _, hours, days = wall_clock(zone, monday)[:, :WEEK]
    return (days - 1) % 7 * 24 + hours


def firings(cron, zone, monday):
    minute, hour, day_of_month, month, day = cron.split()
    assert day_of_month == month == "*"
    matches = np.ones(3 * WEEK, bool)
    for field, limit, values in zip(
        (minute, hour, day), (60, 24, 7), wall_clock(zone, monday), strict=True
    ):
        wanted = range(limit) if field == "*" else list(map(int, field.split(",")))
        assert max(wanted) < limit
        matches &= np.isin(values, wanted)
    return np.flatnonzero(matches)


def is_active(trigger, monday):
    """In each minute of the week. It is off only while its next start is before its next end."""
    cron = trigger["metadata"]
    starts, ends = (firings(cron[key], cron["timezone"], monday) for key in ("start", "end"))
    start, end = (
        times[np.searchsorted(times, np.arange(WEEK), "right")] for times in (starts, ends)
    )
    return ~(start < end)


def replicas_of(scaled, monday):
    """An active one is raised to its minimum, and no autoscaler may take it past its maximum."""
    spec = scaled["spec"]
    assert spec["minReplicaCount"] == spec["maxReplicaCount"] and not spec["cooldownPeriod"]
    active = np.any([is_active(trigger, monday) for trigger in spec["triggers"]], axis=0)
    return np.where(active, spec["minReplicaCount"], spec["idleReplicaCount"])

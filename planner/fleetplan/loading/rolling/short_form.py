"""A scenario's values as a person would write them: no defaults, and shorthands where they fit."""

from contextlib import suppress
from decimal import Decimal
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from fleetplan.catalog import Engine, Precision
from fleetplan.inputs.quantities import read_growth, read_share
from fleetplan.scenario import Band, Lengths, Offer, Slo
from fleetplan.scenario.trace_source import TraceSource
from fleetplan.scenario.users import Session

LEADING_KEYS = (
    "name",
    "count",
    "offer",
    "kind",
    "period",
    "band",
    "future",
    "file",
    "ordered",
    "first_period",
    "last_period",
)


def short_form(value: Any, is_a_share: bool = False) -> Any:
    match value:
        case TraceSource():
            return _bare("file", _keys(value.model_copy(update={"sha256": None, "facts": None})))
        case Precision():
            return _bare("name", _precision(value))
        case Offer():
            return {
                key: written for key, written in _keys(value).items() if key in value.model_dump()
            }
        case Engine():
            return _bare("name", {"name": value.name} | _keys(value))
        case Lengths(cv=0, max=None, mean=float(mean)) if mean.is_integer():
            return int(mean)
        case Band(session=Session(), prefix_hit_rate=0):
            return _keys(value) | {"prefix_hit_rate": 0}
        case BaseModel():
            return _keys(value)
        case (Slo() as only,):
            return short_form(only)
        case tuple():
            return [short_form(each) for each in value]
        case float() | int() if is_a_share:
            return f"{(Decimal(repr(value)) * 100).normalize():f}%"
        case float() if value.is_integer():
            return int(value)
    return value


def _keys(section: BaseModel) -> dict[str, Any]:
    fields = type(section).model_fields
    leading = [key for key in LEADING_KEYS if key in fields]
    return {
        key: short_form(getattr(section, key), _takes_shares(fields[key]))
        for key in dict.fromkeys([*leading, *fields])
        if getattr(section, key) != fields[key].get_default(call_default_factory=True)
    }


def _precision(precision: Precision) -> dict[str, Any]:
    """Its keys, without those that follow from its name."""
    values = _keys(precision) | {"kv_cache": precision.kv_cache}
    for key in list(values)[1:]:
        rest = {other: value for other, value in values.items() if other != key}
        with suppress(ValidationError):
            values = rest if Precision.model_validate(rest) == precision else values
    return values


def _bare(key: str, values: dict[str, Any]) -> Any:
    return values[key] if values.keys() == {key} else values


def _takes_shares(field: FieldInfo) -> bool:
    parts = [field.rebuild_annotation()]
    while parts:
        part = parts.pop()
        if getattr(part, "func", None) in (read_share, read_growth):
            return True
        parts += get_args(part)
    return False

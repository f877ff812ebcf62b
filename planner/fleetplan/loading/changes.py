"""`--set KEY=+30%`: an amount changed by a share of its present value."""

from decimal import ROUND_HALF_UP, Decimal
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from fleetplan.catalog.rentals import is_usd
from fleetplan.errors import Problem
from fleetplan.inputs.complaints import section_at
from fleetplan.inputs.documents import Document
from fleetplan.inputs.quantities import read_growth
from fleetplan.inputs.refusal import BadValueError, KeyPath, raise_problems
from fleetplan.loading.key_paths import LENGTH_KEYS, path_of, steps_to, with_rivals
from fleetplan.scenario import Scenario, electricity
from fleetplan.scenario.demand import MEAN_UNITS, PEAK_UNITS, UNITS
from fleetplan.scenario.policy import USUAL_DETECTION_S

SIGNS = ("+", "-", "\N{MINUS SIGN}")
VALUE_FIX = "set the value itself"

Values = dict[Any, Any]


class Change(NamedTuple):
    key: str
    path: KeyPath
    factor: Decimal


def read_change(key: str, path: KeyPath, value: object) -> Change | None:
    """The change, or None for a plain value. On a key that takes shares, +30% is a value."""
    if not isinstance(value, str) or not value.startswith(SIGNS) or not value.endswith("%"):
        return None
    if _field(path) is None or _takes(path, "+50%"):
        return None
    if path[-1] == "percentile":
        raise BadValueError("is no amount that a share can change", VALUE_FIX)
    return Change(key, path, 1 + Decimal(repr(read_growth(value))))


def apply_changes(document: Document, scenario: Scenario, changes: list[Change]) -> None:
    """The document holds the resolved scenario, with its defaults, table and facts of traces."""
    problems = []
    for change in changes:
        try:
            steps = steps_to(change.key, document)
            path = path_of(steps)
            if steps[-1].is_new and (assumed := _assumed(scenario, path)):
                steps[-1].section[path[-1]] = assumed
            if path[0] == "bands" and path[2:3] and path[3:] in ((), ("mean",)):
                _change_band(document.values, path, change.factor)
            else:
                _change(steps[-1].section, path, change.factor)
            document.overridden.add(path)
        except BadValueError as bad:
            problems.append(Problem(bad.message, "--set", field=change.key, fix=bad.fix))
    raise_problems(problems)


def _assumed(scenario: Scenario, path: KeyPath) -> float | None:
    """What the plan takes for a key that is left out, and that the document does not fill in."""
    match path:
        case "site", "pue":
            return electricity.pue(scenario)
        case "site", "price_per_kwh" if is_usd(scenario.currency):
            return electricity.price_per_kwh(scenario)
        case "node_types", int(index), "power_kw":
            return electricity.usual_node_kw(scenario, scenario.node_types[index])
        case "node_types", int(index), "rack_units":
            return scenario.height_units(scenario.node_types[index])
        case "gpus", int(index), str(key):
            return scenario.gpus[index].borrowed.get(key)
        case "resilience", "detection_s":
            return USUAL_DETECTION_S
    return None


def _change_band(scenario: Values, path: KeyPath, factor: Decimal) -> None:
    """A forecast's rows stand in for the band's own figures, so they change too."""
    band, key = scenario["bands"][path[1]], path[2]
    table = scenario.get("forecast", {}).get("table", [])
    rows = [row for row in table if row["band"] == band["name"]]
    if rows and key in UNITS:
        for row in rows:
            if not (unit := _stating_key(row, key)):
                raise _in_another_unit(row, "the forecast's table")
            row[unit] = _times(row[unit], factor)
        return
    row_key = f"mean_{key}" if key in LENGTH_KEYS else key
    rows = [row for row in rows if row_key in row]
    for row in rows:
        row[row_key] = _times(row[row_key], factor)
    if key == "peak_rps" and "trace" in band and not _stating_key(band, key):
        band[key] = band["trace"]["facts"]["peak_rps"]
    if key in UNITS and not _stating_key(band, key):
        raise _in_another_unit(band, "the band")
    if key in band or not rows:
        _change(band[key] if path[3:] else band, path, factor)


def _change(section: Any, path: KeyPath, factor: Decimal) -> None:
    key = path[-1] if isinstance(section, list) else _stating_key(section, path[-1])
    if key is None:
        raise BadValueError("has no present value to change", VALUE_FIX)
    if key in LENGTH_KEYS or (key == "think_time_s" and isinstance(section[key], dict)):
        for figure in section[key].keys() - {"cv"}:
            section[key][figure] = _scaled(section[key][figure], (*path, figure), factor)
        return
    present = section[key]
    if isinstance(present, bool) or not isinstance(present, int | float):
        raise BadValueError("holds no single amount to change", VALUE_FIX)
    section[key] = _scaled(present, path, factor)
    if section[key] == present and factor != 1:
        raise BadValueError(f"is {present:g}, and the change would leave it so", VALUE_FIX)


def _stating_key(section: Values, key: str | int) -> str | int | None:
    """The key itself, or another that it is in proportion to."""
    keys = with_rivals(key)
    if key in PEAK_UNITS and ("peak_to_mean" in section or "trace" not in section):
        keys += MEAN_UNITS
    return next((each for each in keys if each in section), None)


def _in_another_unit(demand: Values, source: str) -> BadValueError:
    unit = next((unit for unit in UNITS if unit in demand), "peak_rps")
    message = f"has no present value to change, since {source} gives the demand as {unit}"
    return BadValueError(message, f"change {unit} instead")


def _scaled(present: float, path: KeyPath, factor: Decimal) -> float:
    """A count goes to the nearest whole number."""
    if _takes(path, "1.5"):
        return _times(present, factor)
    return int((Decimal(present) * factor).to_integral_value(ROUND_HALF_UP))


def _times(present: float, factor: Decimal) -> float:
    """Multiplies in decimals, so that a tenth more than 3 is 3.3 and not 3.3000000000000003."""
    return float(Decimal(repr(present)) * factor)


def _field(path: KeyPath) -> FieldInfo | None:
    *sections, key = (step for step in path if isinstance(step, str))
    return section_at(Scenario, tuple(sections)).model_fields.get(key)


def _takes(path: KeyPath, text: str) -> bool:
    """Asking the key's own reader keeps this true of keys that are added later."""
    field = _field(path)
    assert field
    try:
        TypeAdapter(field.rebuild_annotation()).validate_python(text)
    except ValidationError:
        return False
    return True

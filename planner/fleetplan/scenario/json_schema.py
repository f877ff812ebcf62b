"""The scenario's JSON Schema, for editors: the model's own, widened to what people may write."""

from typing import Any

from fleetplan.catalog.uniform_layers import UniformLayers
from fleetplan.scenario.defaults import KEYS_FILLED_IF_LONE
from fleetplan.scenario.schema import Scenario

Schema = dict[str, Any]

NUMBER_AS_TEXT = {"type": "string", "pattern": r"^[-+$€£ ]*[0-9.]"}
BARE_FORMS = {
    **dict.fromkeys(("Model", "Engine", "Precision", "Profile"), ({"type": "string"},)),
    **dict.fromkeys(("TraceSource", "Forecast", "Actuals", "Resilience"), ({"type": "string"},)),
    "Lengths": ({"type": "integer", "minimum": 1}, NUMBER_AS_TEXT),
}
"""What may stand for a whole section."""
ONE_OR_MORE = (
    *("precisions", "tp", "pp", "ep", "slo", "discounts"),
    *("draft_tokens", "split_at_input_tokens", "products"),
)
# `loading` puts the file's rates in its place, so the model knows only the list.
PROFILE_FILE = [{"type": "string"}, {"type": "object", "required": ["file"]}]
WITH_SYNONYMS = ("name", "engine", "weights", "kv_cache", "time_unit", "method")
BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def json_schema() -> Schema:
    schema = Scenario.model_json_schema()
    schema["$defs"]["Precision"]["required"] = ["name"]  # which implies the weights
    model = schema["$defs"]["Model"]
    model["properties"] |= UniformLayers.model_json_schema()["properties"]
    model["required"].remove("stack")
    schema["$defs"]["Band"]["required"].remove("slo")  # which a deadline implies
    for title, keys in KEYS_FILLED_IF_LONE.items():
        section = schema["$defs"][title]
        section["required"] = [key for key in section["required"] if key not in keys]
    for section in (schema, *schema["$defs"].values()):
        section["properties"] = {key: _widen(key, s) for key, s in section["properties"].items()}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _widen(key: str, schema: Schema) -> Schema:
    notes = {word: schema[word] for word in ("description", "default") if word in schema}
    forms = [form for each in schema.get("anyOf", [schema]) for form in _forms(key, each)]
    return notes | (forms[0] if len(forms) == 1 else {"anyOf": forms})


def _forms(key: str, schema: Schema) -> list[Schema]:
    notes = ("title", "description", "default")
    form = {BOUNDS.get(word, word): value for word, value in schema.items() if word not in notes}
    if "$ref" in form:
        return [form, *BARE_FORMS.get(form["$ref"].rpartition("/")[2], ())]
    if "items" in form:
        item = _widen(key, form["items"])
        others = [item] if key in ONE_OR_MORE else PROFILE_FILE if key == "profile" else []
        return [form | {"items": item}, *others]
    if choices := form.get("enum") or ([form["const"]] if "const" in form else None):
        pattern = "" if key in WITH_SYNONYMS else f"^({'|'.join(map(_any_case, choices))})$"
        return [form, {"type": "string", "pattern": pattern}]
    if form.get("type") in ("number", "integer"):
        return [form, {"type": "string"} if key == "percentile" else NUMBER_AS_TEXT]
    # To an editor, a name such as 2027 and a version such as 0.20 are numbers.
    return [form, {"type": "number"}] if form.get("type") == "string" else [form]


def _any_case(word: object) -> str:
    return "".join(f"[{letter}{letter.upper()}]" for letter in str(word))

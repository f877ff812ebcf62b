"""Whether the engine, in its planned version, can do what a scenario asks of it."""

from collections.abc import Iterator

from fleetplan.catalog import Engine
from fleetplan.catalog.features import FIRST_VERSIONS, Feature, has_feature
from fleetplan.catalog.profile import Setting
from fleetplan.catalog.support import engine_fault
from fleetplan.inputs.refusal import Finding, KeyPath
from fleetplan.scenario.policy import CACHE_AWARE_ENGINE
from fleetplan.scenario.schema import Scenario

FEATURE_WORDS = {
    Feature.PRIORITIES: "has no priority scheduling",
    Feature.PIPELINE_STAGES: "has no pipeline stages",
    Feature.PREFILL_CAP: "does not cap one prompt's share of a step",
    Feature.HOST_CACHE: "cannot keep its cache in host memory",
    Feature.HOST_CACHE_WITH_WINDOWS: "cannot keep a cache with sliding windows in host memory",
}


def lacking_features(scenario: Scenario) -> Iterator[Finding]:
    """Release 1.0.0 did not ask for the version, so a stored plan need not pass this."""
    name, version = scenario.engine.name, scenario.engine.planned_version
    for keys, feature in dict.fromkeys(_asked(scenario)):
        if (first := FIRST_VERSIONS[name].get(feature)) and not has_feature(name, version, feature):
            message = f"{name} {version} {FEATURE_WORDS[feature]}"
            yield keys, message, f"set engine.version to {first} or later, or leave this out"


def unusable_cards(scenario: Scenario) -> Iterator[Finding]:
    for index, node_type in enumerate(scenario.node_types):
        if fault := engine_fault(scenario.gpu_of(node_type), scenario.engine):
            yield ("node_types", index, "gpu"), fault, "change the engine, or the GPU"


def unusable_policy(scenario: Scenario, policy: str | None, keys: KeyPath) -> Iterator[Finding]:
    if policy == "cache-aware" and (name := scenario.engine.name) != CACHE_AWARE_ENGINE:
        message = (
            f"cache-aware needs each prompt's tokens, which vllm-router cannot get from {name}"
        )
        yield keys, message, "use session-hash, or auto"


def _asked(scenario: Scenario) -> Iterator[tuple[KeyPath, Feature]]:
    if scenario.pp and max(scenario.pp) > 1:
        yield ("pp",), Feature.PIPELINE_STAGES
    if scenario.engine.long_prefill_token_threshold:
        yield ("engine", "long_prefill_token_threshold"), Feature.PREFILL_CAP
    if len({band.priority for band in scenario.bands}) > 1:
        first = next(index for index, band in enumerate(scenario.bands) if band.priority)
        yield ("bands", first, "priority"), Feature.PRIORITIES
    models = [scenario.model_of(band) for band in scenario.bands if band.simulates_cache]
    has_windows = any(model.window_layers for model in models)
    feature = Feature.HOST_CACHE_WITH_WINDOWS if has_windows else Feature.HOST_CACHE
    for index, node_type in enumerate(scenario.node_types):
        if models and node_type.host_cache_gib:
            yield ("node_types", index, "host_cache_gib"), feature


def has_the_settings(scenario: Scenario) -> Iterator[Finding]:
    asked: list[tuple[KeyPath, Setting]] = []
    if scenario.pp and max(scenario.pp) > 1:
        asked.append((("pp",), "pipeline_stages"))
    ranked = len({band.priority for band in scenario.bands}) > 1
    for index, band in enumerate(scenario.bands):
        if ranked and band.priority:
            asked.append((("bands", index, "priority"), "priority_scheduling"))
        for key in ("prefix_hit_rate", "shared_prefix_tokens"):
            if getattr(band, key):
                asked.append((("bands", index, key), "prefix_caching"))
    yield from missing_settings(scenario.engine, asked)


def missing_settings(engine: Engine, asked: list[tuple[KeyPath, Setting]]) -> Iterator[Finding]:
    for keys, setting in asked:
        if not engine.has(setting):
            message = f"{engine.name} has no {setting.replace('_', ' ')}"
            yield keys, message, "leave it out, or choose an engine that has it"


def ep_has_experts(scenario: Scenario) -> Iterator[Finding]:
    models = [scenario.model_of(band) for band in scenario.bands]
    if scenario.ep and 1 not in scenario.ep and not any(model.experts for model in models):
        yield ("ep",), f"{models[0].name} has no experts to deal out", "leave it out, or use pp"


def samples_run_together(scenario: Scenario) -> Iterator[Finding]:
    for key in ("max_num_seqs", "max_num_batched_tokens"):
        most = getattr(scenario.engine, key)
        for index, band in enumerate(scenario.bands):
            if most and band.sequences > most:
                band_key, noun = (
                    ("beam_width", "beams") if band.searches_beams else ("samples", "replies")
                )
                message = f"{band.sequences} {noun} cannot run together with engine.{key} of {most}"
                yield ("bands", index, band_key), message, f"raise {key}, or leave it out"


def prefixes_of_hybrids(scenario: Scenario) -> Iterator[Finding]:
    """A recurrent state can be resumed only where it was saved, so hits follow other rules."""
    for index, band in enumerate(scenario.bands):
        if not (model := scenario.model_of(band)).recurrent:
            continue
        asked = {
            "prefix_hit_rate": (band.prefix_hit_rate, "set it to 0, which errs on the large side"),
            "shared_prefix_tokens": (band.shared_prefix_tokens, "remove it"),
            "samples": (band.samples > 1, "remove it, and count each reply as a request"),
        }
        message = f"needs prefix caching, which is not modelled with {model.name}'s recurrent state"
        yield from ((("bands", index, key), message, fix) for key, (on, fix) in asked.items() if on)

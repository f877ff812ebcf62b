"""What speculation needs of a scenario, and what it cannot be combined with."""

from collections.abc import Iterator

from fleetplan.catalog import Engine, Model
from fleetplan.catalog.speculation import FIRST_VERSIONS, Method, Speculative
from fleetplan.catalog.versions import release
from fleetplan.inputs.refusal import Finding, KeyPath
from fleetplan.scenario.schema import Scenario

KEYS = ("engine", "speculative")
_EAGLE_HINT = (
    "with 3 drafts, SpecForge's drafter for Llama-3.3-70B reached 2.96 on chat, 2.93 on code and "
    "2.19 on science, and an earlier one as little as 1.28 (sgl-project/SpecForge)"
)
HINTS: dict[Method, str] = {
    "eagle3": _EAGLE_HINT,
    "mtp": "with 3 drafts on code, DeepSeek-V4 reached 2.49 and Qwen3.5-397B 3.39 (InferenceX)",
    "ngram": "lookups average 1.5 to 1.75, and next to 1 on translation (hemingkx/Spec-Bench)",
    "draft-model": f"no figure for a draft model is known. For eagle3 {_EAGLE_HINT}",
}


def speculation_findings(scenario: Scenario) -> Iterator[Finding]:
    speculative = scenario.engine.speculative
    if speculative and max(speculative.draft_tokens):
        yield from drafting_findings(scenario, speculative)
        yield from _search_clashes(scenario, speculative)
    for index, band in enumerate(scenario.bands):
        if band.acceptance_length and not speculative:
            fix = (
                "add engine.speculative, or remove it; draft_tokens: 0 there turns speculation off"
            )
            yield ("bands", index, "acceptance_length"), "applies only to speculation", fix


def drafting_findings(scenario: Scenario, speculative: Speculative) -> Iterator[Finding]:
    """Why no pool of this scenario can make drafts."""
    yield from _acceptance_findings(scenario, speculative)
    yield from _engine_findings(scenario.engine, speculative.method)
    models = {(served := scenario.model_of(band)).name: served for band in scenario.bands}
    if len(models) > 1 and speculative.has_checkpoint:
        message = f"a drafter suits one model, and the bands have {len(models)} models"
        yield (*KEYS, "method"), message, "plan each model in a scenario of its own"
    for model in models.values():
        yield from model_findings(model, speculative)


def _acceptance_findings(scenario: Scenario, speculative: Speculative) -> Iterator[Finding]:
    if not speculative.acceptance_length and not all(b.acceptance_length for b in scenario.bands):
        fix = (
            "measure it on your own prompts: `vllm bench serve` prints it. "
            f"As a hint, {HINTS[speculative.method]}"
        )
        yield (*KEYS, "acceptance_length"), "is missing", fix
    stated: list[tuple[KeyPath, float | None]] = [(KEYS, speculative.acceptance_length)]
    stated += [(("bands", n), band.acceptance_length) for n, band in enumerate(scenario.bands)]
    drafts = speculative.measured_draft_tokens
    for keys, length in stated:
        if length and length > 1 + drafts:
            message = f"{length:g} is more than a step can yield with a draft length of {drafts}"
            fix = "set engine.speculative.acceptance_draft_tokens to the length that you measured"
            yield (*keys, "acceptance_length"), message, fix


def _engine_findings(engine: Engine, method: Method) -> Iterator[Finding]:
    if not (first := FIRST_VERSIONS[engine.name].get(method)):
        yield (*KEYS, "method"), f"{method} is not modelled for {engine.name}", "plan it for vllm"
    elif release(engine.planned_version) < release(first):
        message = f"{method} is not modelled for {engine.name} {engine.planned_version}"
        yield (*KEYS, "method"), message, f"set engine.version to {first} or later"


def model_findings(model: Model, speculative: Speculative) -> Iterator[Finding]:
    if speculative.method == "mtp" and not model.mtp_layers:
        message = f"{model.name} has no layers for multi-token prediction"
        yield (*KEYS, "method"), message, "use eagle3, draft-model or ngram"
    if not (drafter := speculative.model):
        return
    if drafter.vocab != model.vocab:
        message = f"has a vocabulary of {drafter.vocab:,}, and {model.name} one of {model.vocab:,}"
        yield (*KEYS, "checkpoint"), message, "the engine needs them equal: choose another"
    if drafter.recurrent or drafter.window_tokens not in (0, model.window_tokens):
        message = "a draft model with recurrent layers or windows of its own is not modelled"
        yield (*KEYS, "checkpoint"), message, "choose one with full attention"


def _search_clashes(scenario: Scenario, speculative: Speculative) -> Iterator[Finding]:
    if max(scenario.pp or (1,)) > 1:
        message = "speculative decoding with pipeline stages is not modelled"
        yield ("pp",), message, "leave out pp or engine.speculative"
    if speculative.method == "draft-model" and max(scenario.ep or (1,)) > 1:
        message = "a draft model with expert parallelism is not modelled"
        yield ("ep",), message, "set ep: 1, or use eagle3 or mtp"
    budget, drafts = scenario.engine.max_num_batched_tokens, min(speculative.draft_tokens)
    each = speculative.budget_per_decode(drafts)
    for index, band in enumerate(scenario.bands):
        if budget and drafts and band.samples * each > budget:
            message = f"a request of {band.name} takes {band.samples * each} with its drafts"
            fix = "raise it, or list a shorter draft length"
            yield ("engine", "max_num_batched_tokens"), message, fix
        if band.measured and len(speculative.draft_tokens) > 1:
            message = "holds for one draft length, and engine.speculative lists several"
            yield ("bands", index, "measured"), message, "list only the one that you measured"

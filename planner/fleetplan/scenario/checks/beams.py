"""What beam search cannot go with. See docs/controls.md."""

from collections.abc import Iterator

from fleetplan.inputs.refusal import Finding
from fleetplan.scenario.bands import Band
from fleetplan.scenario.schema import Scenario

BEAM_ENGINE = "vllm"


def beam_findings(scenario: Scenario) -> Iterator[Finding]:
    for index, band in enumerate(scenario.bands):
        if band.searches_beams:
            of_service = (
                (("beam_width",), *clash) for clash in _clashes_with_the_service(scenario, band)
            )
            for keys, message, fix in (*of_service, *_clashes_in_the_band(band)):
                yield ("bands", index, *keys), message, fix


def _clashes_with_the_service(scenario: Scenario, band: Band) -> Iterator[tuple[str, str]]:
    engine = scenario.engine
    if engine.name != BEAM_ENGINE:
        yield f"beam search is modelled only as vllm runs it, not for {engine.name}", "use vllm"
    elif not engine.has("prefix_caching"):
        yield "beam search needs prefix caching, which the profile lacks", "use another profile"
    if scenario.model_of(band).recurrent:
        message = "beam search is not modelled with recurrent layers, whose state is seldom cached"
        yield message, "use samples, or a model with attention alone"
    if engine.speculative and 0 not in engine.speculative.draft_tokens:
        message = "beam search asks for one token at a time, so speculative decoding cannot help it"
        yield message, "add 0 to engine.speculative.draft_tokens, which its pools then take"
    if scenario.routing.max_queued_requests:
        message = (
            "beam search queues again for every token, "
            "so routing.max_queued_requests would cut its replies short"
        )
        yield message, "remove one of the two"


def _clashes_in_the_band(band: Band) -> Iterator[Finding]:
    if band.samples > 1:
        yield ("samples",), "does not go with beam search, which returns its beams", "remove one"
    for number, slo in enumerate(band.slo):
        for key in (key for key in ("tpot_ms", "itl_ms") if getattr(slo, key)):
            message = "beam search does not stream, so there is no gap between tokens to limit"
            yield ("slo", number, key), message, "limit the whole reply with e2e_ms instead"
    if band.think_time_s and not any(slo.e2e_ms for slo in band.slo):
        yield ("slo",), "users of beam search wait for the whole reply", "limit it with e2e_ms"

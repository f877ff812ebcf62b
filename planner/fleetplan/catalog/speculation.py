"""Speculative decoding, as a scenario asks for it. See docs/speculation.md."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from fleetplan.catalog.model import Model
from fleetplan.inputs.quantities import Amount, Count, Name, OneOrMore, PositiveCount
from fleetplan.inputs.refusal import Finding, FindingsError
from fleetplan.inputs.section import Section

MOST_DRAFT_TOKENS = 15  # twice the longest chain of drafts in any published run
MOST_DRAFT_LENGTHS = 6  # The search tries each on every pool.

Method = Literal["eagle3", "mtp", "ngram", "draft-model"]
# As read in their releases. Before these, vLLM stopped scheduling ahead in order to speculate.
FIRST_VERSIONS: dict[str, dict[Method, str]] = {
    "vllm": {"eagle3": "0.14", "mtp": "0.14", "draft-model": "0.16", "ngram": "0.18"},
    "sglang": {"eagle3": "0.5.10", "mtp": "0.5.10", "draft-model": "0.5.10"},
    "trtllm": {},
}
_SPELLINGS = {"eagle-3": "eagle3", "n-gram": "ngram", "draft_model": "draft-model"}


def read_method(given: object) -> object:
    if not isinstance(given, str):
        return given
    name = given.strip().lower()
    return _SPELLINGS.get(name, name)


NamedMethod = Annotated[Method, BeforeValidator(read_method)]
DraftTokens = Annotated[Count, Field(le=MOST_DRAFT_TOKENS)]
MeasuredTokens = Annotated[PositiveCount, Field(le=MOST_DRAFT_TOKENS)]
AcceptanceLength = Annotated[Amount, Field(ge=1, le=MOST_DRAFT_TOKENS + 1)]


class Speculative(Section):
    """A cheap drafter proposes tokens, and the model checks them all in one step."""

    method: NamedMethod
    """eagle3, mtp, ngram or draft-model."""
    draft_tokens: Annotated[
        tuple[DraftTokens, ...],
        Field(min_length=1, max_length=MOST_DRAFT_LENGTHS),
        OneOrMore,
        AfterValidator(lambda lengths: tuple(sorted(set(lengths)))),
    ]
    """Drafts in a step. Given a list, the planner chooses for each pool; 0 is off."""
    acceptance_length: AcceptanceLength | None = None
    """The mean tokens that a step yields on your traffic, the model's own included: 1 if no draft
    is ever accepted. It is needed unless every band has its own."""
    acceptance_draft_tokens: Annotated[MeasuredTokens | None, Field(validate_default=True)] = None
    """The draft length at which acceptance was measured. Left out, the longest `draft_tokens`."""
    checkpoint: Name | None = None
    """The drafter that the engine loads, for eagle3 and draft-model."""
    model: Model | None = None
    """The shape of a draft-model, named as the scenario's `model` is. Left out, `checkpoint`."""

    @property
    def measured_draft_tokens(self) -> int:
        return self.acceptance_draft_tokens or 0

    @property
    def has_checkpoint(self) -> bool:
        """Whether the method's drafter is stored apart from the model."""
        return self.method in ("eagle3", "draft-model")

    def budget_per_decode(self, draft_tokens: int) -> int:
        """Its own token and its drafts. vLLM keeps one more slot for a separate draft model."""
        return draft_tokens + (2 if draft_tokens and self.method == "draft-model" else 1)

    def acceptance_at(self, draft_tokens: int, band_length: float | None = None) -> float:
        """The tokens that a step yields, from the engine's acceptance length or from a band's."""
        stated = band_length or self.acceptance_length or 1
        return 1 + (stated - 1) * credited_share(draft_tokens, self.measured_draft_tokens)

    @field_validator("acceptance_draft_tokens")
    @classmethod
    def _fill_in_the_longest(cls, given: int | None, info: ValidationInfo) -> int | None:
        """Stores the length now, so that a later override of `draft_tokens` does not move it."""
        return given or max(info.data.get("draft_tokens", (0,))) or None

    @model_validator(mode="after")
    def _has_the_drafter_of_its_method(self) -> Self:
        if findings := list(self._drafter_findings()):
            raise FindingsError(findings)
        return self

    def _drafter_findings(self) -> Iterator[Finding]:
        if self.checkpoint and not self.has_checkpoint:
            yield ("checkpoint",), f"{self.method} loads no drafter of its own", "remove it"
        if self.model and self.method != "draft-model":
            yield ("model",), f"is for draft-model, and not for {self.method}", "remove it"
        if self.method == "draft-model" and not self.model:
            fix = "name the small model, as in checkpoint: meta-llama/Llama-3.2-1B-Instruct"
            yield ("checkpoint",), "is missing", fix


def credited_share(draft_tokens: int, measured_draft_tokens: int) -> float:
    """The share of the measured accepted drafts that this draft length is sure to get.

    A draft counts only if all before it did, so the first few have at least their share. Further
    drafts than were measured may add nothing.
    """
    return min(draft_tokens / max(measured_draft_tokens, 1), 1.0)

"""The token budget and the number of sequences that an engine takes when it is given none."""

from pydantic import NonNegativeInt, PositiveInt

from fleetplan.catalog.gpu import Gpu
from fleetplan.catalog.versions import Version
from fleetplan.inputs.section import Section

LEAST_UNCHUNKED_BUDGET = 2048  # in vLLM's SchedulerConfig


class EarlierLimits(Section):
    """The engine's defaults, on any GPU, before one version."""

    before: Version
    max_num_batched_tokens: PositiveInt
    max_num_seqs: PositiveInt
    unchunked_context_tokens: NonNegativeInt = 0
    """Up to this context, prompts are not split, so a step has room for the whole context."""

    def budget(self, context_tokens: int) -> int:
        if context_tokens <= self.unchunked_context_tokens:
            return max(context_tokens, LEAST_UNCHUNKED_BUDGET)
        return self.max_num_batched_tokens


class SmallerLimits(Section):
    """The engine's defaults on lesser GPUs."""

    chips: tuple[str, ...]
    under_gib: NonNegativeInt = 0
    """A GPU with less memory is lesser too, whatever its chip."""
    max_num_batched_tokens: PositiveInt
    max_num_seqs: PositiveInt

    def hold_on(self, gpu: Gpu) -> bool:
        return gpu.chip in self.chips or gpu.memory_gib < self.under_gib


class LargerLimits(Section):
    """The engine's defaults on the GPUs with the most memory."""

    since: Version
    from_gib: PositiveInt
    max_num_batched_tokens: PositiveInt
    max_num_seqs: PositiveInt

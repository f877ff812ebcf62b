"""How long a step takes with speculation: the model checks the drafts, and then more are made."""

import numpy as np

from fleetplan.replica.drafter import drafter_of, projection_parameters
from fleetplan.replica.replica import Replica
from fleetplan.replica.step import StepTime, logits_s, matrix_s, slowed, step_time
from fleetplan.units import S_PER_US

# Rejection sampling, and gathering the drafter's inputs. With it, SpecBundle's runs of a 70B with
# three drafts are met. See docs/speculation.md.
VERIFYING_US = 1000


def drafted_step_time(replica: Replica, max_tokens: int, slowdown: float = 0.0) -> StepTime:
    """`by_tokens_s` counts the drafts among a step's tokens."""
    time = step_time(replica, max_tokens)
    if drafts := replica.draft_tokens:
        time = time._replace(
            by_tokens_s=time.by_tokens_s + VERIFYING_US * S_PER_US,
            per_sequence_s=time.per_sequence_s + drafts * logits_s(replica) / replica.ranks,
        )
    if drafter := drafter_of(replica):
        time = _with_passes(time, replica, drafter, max_tokens)
    return slowed(time, slowdown)


def _with_passes(time: StepTime, replica: Replica, drafter: Replica, max_tokens: int) -> StepTime:
    """The first pass takes all the step's tokens. A later one takes one for each sequence."""
    pass_time, drafts = step_time(drafter, max_tokens), replica.draft_tokens
    tokens = np.arange(len(pass_time.by_tokens_s))
    most_sequences = -(-tokens // (1 + drafts))
    passes_s = pass_time.by_tokens_s + (drafts - 1) * pass_time.by_tokens_s[most_sequences]
    projecting_s = matrix_s(drafter, projection_parameters(replica), tokens / replica.ranks)
    return time._replace(
        by_tokens_s=time.by_tokens_s + passes_s + projecting_s,
        per_sequence_s=time.per_sequence_s + drafts * logits_s(drafter) / replica.ranks,
        per_context_token_s=time.per_context_token_s + drafts * pass_time.per_context_token_s,
        per_window_token_s=time.per_window_token_s + drafts * pass_time.per_window_token_s,
        per_pair_s=time.per_pair_s + pass_time.per_pair_s,
        per_window_pair_s=time.per_window_pair_s + pass_time.per_window_pair_s,
        prefill_floor_s=time.prefill_floor_s + pass_time.prefill_floor_s,
        per_rank_token_s=time.per_rank_token_s + pass_time.per_rank_token_s,
    )

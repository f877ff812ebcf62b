"""From a replica and its memory to the `Server` that the scheduler runs."""

from fleetplan.catalog.speculation import credited_share
from fleetplan.replica import MemoryFit, Replica
from fleetplan.replica.drafter import budget_per_decode, cache_beyond_context
from fleetplan.replica.speculative_step import drafted_step_time
from fleetplan.replica.step import spread
from fleetplan.simulation.kernel.server import NO_DRAFTS, Drafts, Server
from fleetplan.simulation.kernel.state import MOST_SEQUENCES

# The release of vLLM, the one engine with a cap on long prefills, that lifts it for a lone request.
LONE_PREFILL_UNCAPPED_IN = "0.31"

# The share of drafts accepted varies between requests as much as it does between data sets.
# These are that variance, as a share of the most that it could be.
DRAFTER_CORRELATION = 0.06  # over SpecForge's six data sets, for a 70B
LOOKUP_CORRELATION = 0.2  # over four of Spec-Bench's


def build_server(
    replica: Replica,
    fit: MemoryFit,
    max_num_batched_tokens: int,
    max_num_seqs: int,
    slowdown: float = 0.0,
) -> Server:
    """The fit and the limits are each rank's."""
    layers, ranks = fit.full_layers + fit.window_layers, replica.ranks
    max_num_seqs = min(max_num_seqs, fit.most_sequences or max_num_seqs)
    drafts = _drafts_of(replica)
    decodes = min(max_num_seqs, max_num_batched_tokens // drafts.budget_tokens)
    server = Server(
        time=drafted_step_time(replica, max_num_batched_tokens, slowdown),
        max_num_batched_tokens=ranks * max_num_batched_tokens,
        max_num_seqs=min(ranks * decodes, MOST_SEQUENCES),
        kv_blocks=ranks * (fit.kv_tokens // fit.block_tokens) * layers,
        block_tokens=fit.block_tokens,
        full_layers=fit.full_layers,
        window_layers=fit.window_layers,
        window_tokens=fit.window_tokens,
        state_blocks=fit.state_blocks,
        ranks=ranks,
        largest_graph_tokens=replica.profile.largest_graph_tokens,
        reserves_output=replica.profile.reserves_output,
        mixes_prefill=replica.profile.mixes_prefill,
        schedules_ahead=replica.schedules_ahead,
        caps_lone_prefill=replica.predates(LONE_PREFILL_UNCAPPED_IN),
        drafts=drafts,
    )
    return _in_lock_step(server, replica.pp) if replica.pp > 1 else server


def _in_lock_step(pipeline: Server, stages: int) -> Server:
    """A batch cannot overtake the one before it, so all go round at the pace of the slowest.

    That makes them ranks, but for their one cache.
    """
    return pipeline._replace(
        time=spread(pipeline.time, stages),
        max_num_batched_tokens=stages * pipeline.max_num_batched_tokens,
        ranks=stages,
        shares_cache=True,
    )


def _drafts_of(replica: Replica) -> Drafts:
    tokens, speculative = replica.draft_tokens, replica.engine.speculative
    if not (tokens and speculative):
        return NO_DRAFTS
    return Drafts(
        tokens=tokens,
        budget_tokens=budget_per_decode(replica.engine, tokens),
        cache_tokens=cache_beyond_context(replica),
        stated_length=float(speculative.acceptance_length or 1),
        credited_share=credited_share(tokens, speculative.measured_draft_tokens),
        correlation=LOOKUP_CORRELATION if speculative.method == "ngram" else DRAFTER_CORRELATION,
    )

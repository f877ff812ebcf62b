"""A pool that could be run, and the engine arguments and routing policies that it may take."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product

from fleetplan.capacities.config import (
    MOST_CACHED,
    Config,
    bare_server,
    memory_fit,
    sized_replica,
    sizing_of,
)
from fleetplan.capacities.prefix_caches import (
    offloaded_gib,
    reuse_share,
)
from fleetplan.capacities.setup import Setup, with_arguments, with_routers
from fleetplan.plans.failures import cover_of
from fleetplan.plans.fleet import EngineArgs, pool_identity
from fleetplan.replica import Margin, MarginRule, MemoryFit, Replica, step_time
from fleetplan.replica.drafter import budget_per_decode
from fleetplan.replica.margin import LIGHTEST
from fleetplan.scenario import Scenario
from fleetplan.scenario.policy import CACHE_AWARE_ENGINE, RoutingPolicy
from fleetplan.simulation.beams import beam_block_tokens, with_beams
from fleetplan.simulation.ceiling import Ceiling, Ceilings
from fleetplan.simulation.kernel.server import UNLIMITED
from fleetplan.simulation.kernel.state import MOST_SEQUENCES
from fleetplan.simulation.pool import SimulatedPool, SimulatedReplica
from fleetplan.simulation.streams import Load, Stream
from fleetplan.units import MS_PER_S

# A small budget keeps decoding smooth, and a large one starts prompts sooner. Above 128 they are
# multiples of 256, where FP8 matrix products are quickest.
TOKEN_BUDGETS = (128, 256, 512, 768, 1024, 1536, 2048, 4096, 8192)
# These are for a GPU so slow that a step of 128 tokens takes much of the gap between tokens.
SMALL_TOKEN_BUDGETS = (64, 96)
SLOW_STEP_SHARE = 0.5  # of the limit on that gap
LEAST_GAIN_OF_A_SMALL_STEP = 0.1  # of its time; where reading the weights takes it all, none
FEWEST_SEQUENCES = 64
SEQUENCES_PER_FULL_CACHE = 2  # so the cap hardly binds, yet the sampler takes little memory
CONTEXT_STEP_TOKENS = 1024
# A tie goes to the first, since least-requests has every replica tokenise every prompt. Random and
# power-of-two were never found to beat both by more than 1%: see docs/routing.md.
BALANCING_POLICIES: tuple[RoutingPolicy, ...] = ("round-robin", "least-requests")


@dataclass(frozen=True, eq=False)
class Candidate:
    """Streams that share a pool of any size on one configuration. `Candidates` makes each once."""

    scenario: Scenario
    config: Config
    streams: tuple[Stream, ...]
    has_longest_band: bool

    @cached_property
    def node_type(self) -> str:
        return self.config.node_type.name

    @cached_property
    def gpus(self) -> int:
        """Of one replica."""
        return self.config.replica.gpus

    @cached_property
    def stream_names(self) -> tuple[str, ...]:
        return tuple(stream.name for stream in self.streams)

    @cached_property
    def identity(self) -> object:
        replica, bands = self.config.replica, [stream.band.name for stream in self.streams]
        return pool_identity(self.node_type, self.config.precision, replica.parallelism, bands)

    @cached_property
    def least_margin(self) -> Margin:
        """With nothing running, the largest token budget, the shortest draft and the most cache."""
        return self._least_margin_at(self.draft_lengths[0])

    @cached_property
    def stated_rps(self) -> float | None:
        """What the user measured one replica to carry."""
        stream, *others = self.streams
        return None if others or stream.input_range else self.config.stated_rps(stream.band)

    @cached_property
    def max_model_len(self) -> int:
        """The context promised, in the pool of the longest band; else room for its own requests."""
        promised = self.scenario.engine.max_model_len
        if promised and self.has_longest_band:
            return promised
        longest = max(stream.longest_tokens for stream in self.streams)
        rounded = math.ceil(longest / CONTEXT_STEP_TOKENS) * CONTEXT_STEP_TOKENS
        return min(rounded, promised or self.config.replica.max_context_tokens)

    @cached_property
    def smallest_fit(self) -> MemoryFit:
        """With the smallest token budget and the shortest draft."""
        return self.fit(self._args_for(self._budgets[0], self.draft_lengths[0]))

    @property
    def draft_lengths(self) -> tuple[int | None, ...]:
        """From the shortest up. None where the scenario does not speculate."""
        speculative = self.scenario.engine.speculative
        if not speculative:
            return (None,)
        return (0,) if self._narrowest_beam else speculative.draft_tokens

    @cached_property
    def policies(self) -> tuple[RoutingPolicy, ...]:
        """The scenario's, or those that `auto` weighs, the likeliest first."""
        if (asked := self.scenario.routing.policy) != "auto":
            return (asked,)
        affinities: list[RoutingPolicy] = []
        if cached := [stream for stream in self.streams if stream.band.simulates_cache]:
            if all(stream.has_session_ids for stream in cached):
                affinities.append("session-hash")
            if self.scenario.engine.name == CACHE_AWARE_ENGINE:
                affinities.append("cache-aware")
        return *affinities, *BALANCING_POLICIES

    @cached_property
    def fitting_setups(self) -> list[Setup]:
        """One for each draft length and token budget that fits in memory."""
        return self.setups_within(EngineArgs())

    @cached_property
    def setups(self) -> list[Setup]:
        """Those, under each policy in turn."""
        return [own.routed_by(policy) for policy in self.policies for own in self.fitting_setups]

    @cached_property
    def fits(self) -> bool:
        return self.smallest_fit.fits

    @cached_property
    def ceiling(self) -> Ceilings:
        return Ceilings(list(filter(None, map(self._ceiling_at, self.draft_lengths))))

    @cached_property
    def leanest_fit(self) -> MemoryFit:
        """With the arguments that leave the most cache."""
        engine = self.scenario.engine
        args = EngineArgs(
            max_num_batched_tokens=engine.max_num_batched_tokens or min(TOKEN_BUDGETS),
            max_num_seqs=engine.max_num_seqs or FEWEST_SEQUENCES,
            gpu_memory_utilization=self.config.replica.gpu_memory_utilization,
            num_speculative_tokens=self.draft_lengths[0],
        )
        return self.fit(args)

    def simulated(self, replicas: int, load: Load) -> list[SimulatedPool]:
        """With each of its setups."""
        return [setup.pool(replicas, load) for setup in self.setups]

    def setups_within(self, given: EngineArgs) -> list[Setup]:
        """Those that fit, with the token budget and the draft length that are given, if any."""
        budget, drafts = given.max_num_batched_tokens, given.num_speculative_tokens
        lengths = self.draft_lengths if drafts is None else (drafts,)
        choices = product(lengths, (budget,) if budget else self._budgets)
        all_args = (self._args_for(tokens, length) for length, tokens in choices)
        return [self.setup(args) for args in all_args if self.fit(args).fits]

    def completed(self, args: EngineArgs) -> EngineArgs:
        """With what it leaves out taken from the scenario, or chosen."""
        replica, bands = self.config.replica, [stream.band for stream in self.streams]
        budget = args.max_num_batched_tokens or replica.max_num_batched_tokens
        given = args.num_speculative_tokens
        drafts = self.draft_lengths[0] if given is None else given
        # With no more sequences than this, the engine never has to cut their drafts short.
        decodes = max(budget // budget_per_decode(replica.engine, drafts or 0), 1)
        defaults = EngineArgs(
            max_num_batched_tokens=budget,
            max_num_seqs=min(replica.engine.max_num_seqs or self._useful_sequences, decodes),
            num_speculative_tokens=drafts,
            max_model_len=self.max_model_len,
            gpu_memory_utilization=replica.gpu_memory_utilization,
            long_prefill_token_threshold=replica.engine.long_prefill_token_threshold,
            scheduling_policy="priority" if len({b.priority for b in bands}) > 1 else "fcfs",
            enable_prefix_caching=any(
                band.simulates_cache
                or band.stated_hit_rate
                or band.shared_prefix_tokens
                or band.sequences > 1
                for band in bands
            ),
        )
        own = defaults.model_copy(update=args.model_dump(exclude_none=True))
        if (own.long_prefill_token_threshold or 0) > (own.max_model_len or UNLIMITED):
            # Such a cap never binds, and vLLM refuses it.
            own = own.model_copy(update={"long_prefill_token_threshold": own.max_model_len})
        if self._simulates_cache and own.enable_prefix_caching and not own.kv_offloading_size:
            host_gib = offloaded_gib(self.config.node_type, replica, self.fit(own))
            own = own.model_copy(update={"kv_offloading_size": host_gib})
        return own

    def fit(self, args: EngineArgs) -> MemoryFit:
        fit = memory_fit(self.config, sizing_of(args), args.max_model_len or self.max_model_len)
        if self._narrowest_beam:
            return fit.model_copy(
                update={"block_tokens": beam_block_tokens(self.config.replica.model)}
            )
        return fit

    def setup(self, args: EngineArgs, slowdown: float | None = None) -> Setup:
        """Under its first policy; with this slow-down in place of the margin, if one is given."""
        replica, fit = sized_replica(self.config, sizing_of(args)), self.fit(args)
        server = bare_server(self.config, sizing_of(args), fit.max_model_len)
        if self._narrowest_beam:
            server = with_beams(server, fit.block_tokens, self._narrowest_beam)
        server = with_arguments(server, replica, args, [stream.band for stream in self.streams])
        server = with_routers(server, self.scenario, self.policies[0])
        simulated = SimulatedReplica(server, self._margins(replica, fit, slowdown))
        cover = cover_of(self.scenario.resilience)
        replicas_per_node = max(self.config.node_type.gpus // self.gpus, 1)
        return Setup(args, self.policies[0], replica, fit, simulated, cover, replicas_per_node)

    @cached_property
    def _narrowest_beam(self) -> int | None:
        return min((s.band.beam_width for s in self.streams if s.band.searches_beams), default=None)

    @cached_property
    def _simulates_cache(self) -> bool:
        return any(stream.band.simulates_cache for stream in self.streams)

    def _margins(self, replica: Replica, fit: MemoryFit, fixed: float | None = None) -> MarginRule:
        if fixed is None and (asked := self.scenario.headroom.performance) != "auto":
            fixed = float(asked)
        lengths = [stream.high_lengths for stream in self.streams]
        rule = MarginRule.of(replica, fit.kv_gib, lengths, fixed, reuse_share(self.streams))
        return replace(rule, searches_beams=True) if self._narrowest_beam else rule

    @cached_property
    def _budgets(self) -> tuple[int, ...]:
        if fixed := self.scenario.engine.max_num_batched_tokens:
            return (fixed,)
        slos = [slo for stream in self.streams for slo in stream.band.slo]
        gaps_ms = [ms for slo in slos for ms in (slo.tpot_ms, slo.itl_ms) if ms]
        small_s, usual_s = _small_steps_s(self.config, self.least_margin.slowdown)
        is_slow = usual_s * MS_PER_S > SLOW_STEP_SHARE * min(gaps_ms, default=math.inf)
        if is_slow and small_s < usual_s * (1 - LEAST_GAIN_OF_A_SMALL_STEP):
            return (*SMALL_TOKEN_BUDGETS, *TOKEN_BUDGETS)
        return TOKEN_BUDGETS

    def _args_for(self, budget: int, drafts: int | None) -> EngineArgs:
        return self.completed(
            EngineArgs(max_num_batched_tokens=budget, num_speculative_tokens=drafts)
        )

    def _least_margin_at(self, drafts: int | None) -> Margin:
        budget = self.scenario.engine.max_num_batched_tokens or max(TOKEN_BUDGETS)
        args = EngineArgs(max_num_batched_tokens=budget, num_speculative_tokens=drafts)
        replica = sized_replica(self.config, sizing_of(args))
        return self._margins(replica, self.leanest_fit).at(LIGHTEST)

    def _ceiling_at(self, drafts: int | None) -> Ceiling | None:
        """With the most cache, and the largest budget that fits. Most need no other figure."""
        downwards = (self._args_for(budget, drafts) for budget in reversed(self._budgets))
        if not (largest := next((args for args in downwards if self.fit(args).fits), None)):
            return None
        ends = self._args_for(self._budgets[0], drafts), largest
        servers = [self.setup(args).simulated.bare for args in ends]
        return Ceiling(servers, self._least_margin_at(drafts).slowdown)

    @cached_property
    def _useful_sequences(self) -> int:
        fit = self.leanest_fit
        window_share = fit.window_layers / (fit.full_layers + fit.window_layers)
        own_tokens = min(
            max(s.mean_input_tokens - s.band.shared_prefix_tokens, 1) / s.band.sequences
            + s.mean_output_tokens / 2
            for s in self.streams
        )
        held_tokens = own_tokens - window_share * max(own_tokens - fit.window_tokens, 0)
        wanted = max(SEQUENCES_PER_FULL_CACHE * fit.kv_tokens / held_tokens, FEWEST_SEQUENCES)
        most = min(self.config.replica.max_num_seqs, MOST_SEQUENCES)
        if fit.sequence_state_gib:
            return min(fit.sequences_with_state(own_tokens), most)
        return int(min(2 ** math.ceil(math.log2(wanted)), most))


@lru_cache(maxsize=MOST_CACHED)
def _small_steps_s(config: Config, slowdown: float) -> tuple[float, float]:
    """At the smallest budget of all, and at the smallest usual one."""
    by_tokens_s = step_time(config.replica, TOKEN_BUDGETS[0], slowdown).by_tokens_s
    ranks = config.replica.ranks  # The table counts the tokens of them all.
    small_s, usual_s = by_tokens_s[[SMALL_TOKEN_BUDGETS[0] * ranks, TOKEN_BUDGETS[0] * ranks]]
    return float(small_s), float(usual_s)

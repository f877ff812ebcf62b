"""A pool that could be run, and the engine arguments and routing policies that it may take."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from fleetplan.capacities.config import (
    Config,
    bare_server,
    memory_fit,
    sized_replica,
    sizing_of,
)
from fleetplan.capacities.engine_arguments import (
    FEWEST_SEQUENCES,
    TOKEN_BUDGETS,
    token_budgets,
    useful_sequences,
    with_defaults,
)
from fleetplan.capacities.prefix_caches import offloaded_gib, reuse_share
from fleetplan.capacities.setup import Setup, policies_for, with_arguments, with_routers
from fleetplan.plans.failures import cover_of
from fleetplan.plans.fleet import EngineArgs, pool_identity
from fleetplan.replica import Margin, MarginRule, MemoryFit, Replica
from fleetplan.replica.margin import LIGHTEST
from fleetplan.scenario import Band, Scenario
from fleetplan.scenario.policy import RoutingPolicy
from fleetplan.simulation.beams import beam_block_tokens, with_beams
from fleetplan.simulation.ceiling import Ceiling, Ceilings
from fleetplan.simulation.pool import SimulatedPool, SimulatedReplica
from fleetplan.simulation.streams import Load, Stream

CONTEXT_STEP_TOKENS = 1024  # A context is rounded up to this, so that quarters share their setups.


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
        """The GPUs of one replica."""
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
        """The margin when idle, at the largest budget, the shortest draft and the most cache."""
        return self._least_margin_at(self.draft_lengths[0])

    @cached_property
    def stated_rps(self) -> float | None:
        """What the user measured one replica to carry."""
        stream, *others = self.streams
        return None if others or stream.input_range else self.config.stated_rps(stream.band)

    @cached_property
    def max_model_len(self) -> int:
        """The context promised, in the pool of the longest band; or else room for its requests."""
        promised = self.scenario.engine.max_model_len
        if promised and self.has_longest_band:
            return promised
        longest = max(stream.longest_tokens for stream in self.streams)
        rounded = math.ceil(longest / CONTEXT_STEP_TOKENS) * CONTEXT_STEP_TOKENS
        return min(rounded, promised or self.config.replica.max_context_tokens)

    @cached_property
    def smallest_fit(self) -> MemoryFit:
        """Its memory at the smallest token budget and the shortest draft."""
        return self.fit(self._args_for(self._budgets[0], self.draft_lengths[0]))

    @property
    def draft_lengths(self) -> tuple[int | None, ...]:
        """The lengths to try, from the shortest up. None stands for no speculation."""
        speculative = self.scenario.engine.speculative
        if not speculative:
            return (None,)
        return (0,) if self._narrowest_beam else speculative.draft_tokens

    @cached_property
    def policies(self) -> tuple[RoutingPolicy, ...]:
        return policies_for(self.scenario, self.streams)

    @cached_property
    def fitting_setups(self) -> list[Setup]:
        """One for each draft length and token budget that fits in memory."""
        return self.setups_within(EngineArgs())

    @cached_property
    def setups(self) -> list[Setup]:
        """The fitting setups, under each policy in turn."""
        return [
            setup.routed_by(policy) for policy in self.policies for setup in self.fitting_setups
        ]

    @cached_property
    def fits(self) -> bool:
        return self.smallest_fit.fits

    @cached_property
    def ceiling(self) -> Ceilings:
        return Ceilings(list(filter(None, map(self._ceiling_at, self.draft_lengths))))

    @cached_property
    def leanest_fit(self) -> MemoryFit:
        """Its memory with the arguments that leave the most cache."""
        engine = self.scenario.engine
        args = EngineArgs(
            max_num_batched_tokens=engine.max_num_batched_tokens or min(TOKEN_BUDGETS),
            max_num_seqs=engine.max_num_seqs or FEWEST_SEQUENCES,
            gpu_memory_utilization=self.config.replica.gpu_memory_utilization,
            num_speculative_tokens=self.draft_lengths[0],
        )
        return self.fit(args)

    def simulated(self, replicas: int, load: Load) -> list[SimulatedPool]:
        """The pool once for each of its setups."""
        return [setup.pool(replicas, load) for setup in self.setups]

    def setups_within(self, given: EngineArgs) -> list[Setup]:
        """The setups that fit, keeping any token budget and draft length that are given."""
        budget, drafts = given.max_num_batched_tokens, given.num_speculative_tokens
        lengths = self.draft_lengths if drafts is None else (drafts,)
        choices = product(lengths, (budget,) if budget else self._budgets)
        all_args = (self._args_for(tokens, length) for length, tokens in choices)
        return [self.setup(args) for args in all_args if self.fit(args).fits]

    def completed(self, args: EngineArgs) -> EngineArgs:
        """The arguments, with what they leave out taken from the scenario or chosen."""
        replica, shortest_draft = self.config.replica, self.draft_lengths[0]
        full = with_defaults(
            args, replica, self._bands, self.max_model_len, self._most_sequences, shortest_draft
        )
        if self._simulates_cache and full.enable_prefix_caching and not full.kv_offloading_size:
            host_gib = offloaded_gib(self.config.node_type, replica, self.fit(full))
            full = full.model_copy(update={"kv_offloading_size": host_gib})
        return full

    def fit(self, args: EngineArgs) -> MemoryFit:
        fit = memory_fit(self.config, sizing_of(args), args.max_model_len or self.max_model_len)
        if self._narrowest_beam:
            return fit.model_copy(
                update={"block_tokens": beam_block_tokens(self.config.replica.model)}
            )
        return fit

    def setup(self, args: EngineArgs, slowdown: float | None = None) -> Setup:
        """The setup under the first policy. A `slowdown` takes the place of the margin."""
        replica, fit = sized_replica(self.config, sizing_of(args)), self.fit(args)
        server = bare_server(self.config, sizing_of(args), fit.max_model_len)
        if self._narrowest_beam:
            server = with_beams(server, fit.block_tokens, self._narrowest_beam)
        server = with_arguments(server, replica, args, self._bands)
        server = with_routers(server, self.scenario, self.policies[0])
        simulated = SimulatedReplica(server, self._margins(replica, fit, slowdown))
        cover = cover_of(self.scenario.resilience)
        replicas_per_node = max(self.config.node_type.gpus // self.gpus, 1)
        return Setup(args, self.policies[0], replica, fit, simulated, cover, replicas_per_node)

    @cached_property
    def _bands(self) -> list[Band]:
        return [stream.band for stream in self.streams]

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
        return token_budgets(self.config, self._bands, self.least_margin.slowdown)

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
        """The ceiling with the most cache and the largest budget that fits."""
        downwards = (self._args_for(budget, drafts) for budget in reversed(self._budgets))
        if not (largest := next((args for args in downwards if self.fit(args).fits), None)):
            return None
        ends = self._args_for(self._budgets[0], drafts), largest
        servers = [self.setup(args).simulated.bare for args in ends]
        return Ceiling(servers, self._least_margin_at(drafts).slowdown)

    @cached_property
    def _most_sequences(self) -> int:
        replica = self.config.replica
        return replica.engine.max_num_seqs or useful_sequences(
            replica, self.leanest_fit, self.streams
        )

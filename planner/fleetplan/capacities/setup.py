"""A replica with all its arguments chosen, behind its routers, as it is simulated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fleetplan.capacities.prefix_caches import lost_share, with_host_cache
from fleetplan.plans.failures import routers_per_pool
from fleetplan.plans.fleet import EngineArgs
from fleetplan.replica import MemoryFit, Replica
from fleetplan.scenario import Band, Scenario
from fleetplan.scenario.policy import CACHE_AWARE_ENGINE, RoutingPolicy
from fleetplan.simulation import Server
from fleetplan.simulation.kernel.server import POLICY_CODES, UNLIMITED
from fleetplan.simulation.pool import SimulatedPool, SimulatedReplica
from fleetplan.simulation.streams import Load, Stream
from fleetplan.simulation.user_streams import simulates_cache
from fleetplan_solvers.fleet import Cover

# A tie goes to the first, since least-requests has every replica tokenise every prompt. Random and
# power-of-two were never found to beat both by more than 1%: see docs/routing.md.
BALANCING_POLICIES: tuple[RoutingPolicy, ...] = ("round-robin", "least-requests")


@dataclass(frozen=True, eq=False)
class Setup:
    args: EngineArgs
    policy: RoutingPolicy
    replica: Replica
    fit: MemoryFit
    simulated: SimulatedReplica
    cover: Cover
    replicas_per_node: int

    @property
    def settings(self) -> tuple[EngineArgs, RoutingPolicy]:
        """A pool cannot change these without a restart."""
        return self.args, self.policy

    def routed_by(self, policy: RoutingPolicy) -> "Setup":
        server = self.simulated.bare._replace(policy=POLICY_CODES[policy])
        return replace(self, policy=policy, simulated=replace(self.simulated, bare=server))

    def pool(self, replicas: int, load: Load, is_healthy: bool = False) -> SimulatedPool:
        """Unless it is healthy, these replicas have just outlived the worst failure."""
        if is_healthy or not simulates_cache(load):
            return SimulatedPool(self.simulated, replicas, load)
        lost = lost_share(self.cover, self.replicas_per_node, replicas)
        return SimulatedPool(self.simulated, replicas, load, lost)


def policies_for(scenario: Scenario, streams: Sequence[Stream]) -> tuple[RoutingPolicy, ...]:
    """The scenario's policy, or those that `auto` weighs, the likeliest first."""
    if (asked := scenario.routing.policy) != "auto":
        return (asked,)
    affinities: list[RoutingPolicy] = []
    if cached := [stream for stream in streams if stream.band.simulates_cache]:
        if all(stream.has_session_ids for stream in cached):
            affinities.append("session-hash")
        if scenario.engine.name == CACHE_AWARE_ENGINE:
            affinities.append("cache-aware")
    return *affinities, *BALANCING_POLICIES


def with_arguments(server: Server, replica: Replica, args: EngineArgs, bands: list[Band]) -> Server:
    """Unless the cache is simulated, each band's shared prefix is set aside in it for good."""
    stated = {band.name: band.shared_prefix_tokens for band in bands if not band.simulates_cache}
    prefixes = stated.values() if args.enable_prefix_caching else ()
    prefix_blocks = sum(tokens // server.block_tokens for tokens in prefixes)
    server = server._replace(
        kv_blocks=server.kv_blocks - prefix_blocks * server.full_layers * replica.ranks,
        long_prefill_token_threshold=args.long_prefill_token_threshold or UNLIMITED,
    )
    if args.kv_offloading_size:
        return with_host_cache(server, replica, args.kv_offloading_size)
    return server


def with_routers(server: Server, scenario: Scenario, policy: RoutingPolicy) -> Server:
    routing = scenario.routing
    return server._replace(
        policy=POLICY_CODES[policy],
        routers=routers_per_pool(scenario.resilience),
        max_queued_requests=routing.max_queued_requests or UNLIMITED,
        long_request_tokens=routing.long_request_tokens or UNLIMITED,
        max_long_requests=routing.max_long_requests or UNLIMITED,
    )

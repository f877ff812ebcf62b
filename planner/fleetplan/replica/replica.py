"""One copy of a model on its GPUs, in one node or across several."""

from dataclasses import dataclass, replace
from functools import cached_property

from fleetplan.catalog import Engine, Gpu, Link, Model, Precision, Profile, shipped_profile
from fleetplan.catalog.behaviour import Behaviour, behaviour
from fleetplan.catalog.limits import EarlierLimits, LargerLimits, SmallerLimits
from fleetplan.catalog.memory_rules import MemoryRules
from fleetplan.catalog.model import Quantization
from fleetplan.catalog.quantization import NVFP4_GROUP_SIZE, USUAL_GROUP_SIZE
from fleetplan.catalog.sglang_share import sglang_share
from fleetplan.catalog.speculation import Method
from fleetplan.catalog.timing import Timing
from fleetplan.catalog.versions import release
from fleetplan.replica.parallelism import Fabric, Parallelism


@dataclass(frozen=True)
class Replica:
    """See `Parallelism` for `tp`, `pp` and `ep`. The properties fill in the engine's defaults."""

    model: Model
    gpu: Gpu
    link: Link
    precision: Precision
    tp: int
    engine: Engine
    pp: int = 1
    ep: int = 1
    node_gpus: int | None = None
    """Left out, one node holds the whole replica."""
    fabric: Fabric | None = None
    draft_tokens: int = 0
    """In each step, by the method of `engine.speculative`."""

    @property
    def parallelism(self) -> Parallelism:
        return Parallelism(self.tp, self.pp, self.ep)

    @property
    def ranks(self) -> int:
        return self.parallelism.ranks

    @property
    def expert_slices(self) -> int:
        """Into how many each expert is cut. Expert parallelism leaves them whole."""
        return self.tp if self.ep == 1 else 1

    @property
    def gpus(self) -> int:
        return self.parallelism.gpus

    @property
    def nodes(self) -> int:
        return self.parallelism.nodes(self.node_gpus or self.gpus)

    @property
    def draft_method(self) -> Method | None:
        speculative = self.engine.speculative
        return speculative.method if speculative and self.draft_tokens else None

    @property
    def profile(self) -> Profile:
        return self.engine.profile or shipped_profile(self.engine.name)

    @cached_property
    def timing(self) -> Timing:
        profile, timing = self.profile, self.profile.timing
        measured = (runs.parameters for runs in profile.calibrated if not runs.speculation)
        if profile.other_models_timing and self.model.total_parameters not in measured:
            timing = profile.other_models_timing
        return timing.on(self.gpu.chip)

    @property
    def engine_version(self) -> str:
        return self.engine.planned_version

    def predates(self, version: str | None) -> bool:
        return version is not None and release(self.engine_version) < release(version)

    @property
    def schedules_ahead(self) -> bool:
        since = self.profile.asynchronous_since
        return since is not None and not self.predates(since)

    @cached_property
    def memory_rules(self) -> MemoryRules:
        return self.profile.memory_rules(self.engine_version)

    @property
    def behaviour(self) -> Behaviour:
        return behaviour(self.engine.name, self.engine_version)

    @property
    def max_context_tokens(self) -> int:
        """The longest context that this engine accepts for the model."""
        if not (yarn := self.model.yarn):
            return self.model.max_context_tokens
        return yarn.stretched_tokens if self.behaviour.stretches_context else yarn.position_tokens

    @cached_property
    def gpu_memory_utilization(self) -> float:
        """Left out, the share that a plan pins. See `unpinned` for a start that is given none."""
        if given := self.engine.gpu_memory_utilization:
            return given
        if not self.memory_rules.derives_utilization:
            return self.memory_rules.utilization
        return sglang_share(
            self.engine_version,
            self.gpu.memory_gib,
            self.tp,
            self.pp,
            self.max_num_batched_tokens,
            self.model.vision_parameters,
        )

    @property
    def unpinned(self) -> "Replica":
        """As it starts by hand: given no share, some versions take more than a plan pins."""
        if self.engine.gpu_memory_utilization or not self.behaviour.sizes_cache_after_warm_up:
            return self
        return replace(self, engine=self.engine.model_copy(update={"gpu_memory_utilization": 1.0}))

    @property
    def takes_all_memory(self) -> bool:
        """Its cache is then set by the engine's margin, and not by a share."""
        return self.behaviour.sizes_cache_after_warm_up and self.gpu_memory_utilization == 1

    @cached_property
    def max_num_batched_tokens(self) -> int:
        if given := self.engine.max_num_batched_tokens:
            return given
        if isinstance(limits := self._limits, EarlierLimits):
            return limits.budget(self.engine.max_model_len or self.max_context_tokens)
        return limits.max_num_batched_tokens

    @property
    def max_num_seqs(self) -> int:
        return self.engine.max_num_seqs or self._limits.max_num_seqs

    @property
    def _limits(self) -> Profile | SmallerLimits | LargerLimits | EarlierLimits:
        earlier = [limits for limits in self.profile.earlier_limits if self.predates(limits.before)]
        if earlier:
            return min(earlier, key=lambda limits: release(limits.before))
        smaller, larger = self.profile.smaller_limits, self.profile.larger_limits
        if larger and self.gpu.memory_gib >= larger.from_gib and not self.predates(larger.since):
            return larger
        return smaller if smaller and smaller.hold_on(self.gpu) else self.profile

    @property
    def quantization(self) -> Quantization:
        """The checkpoint's own where it has this precision, and otherwise the usual one."""
        stored, weights = self.model.quantization, self.precision.weights
        if stored and stored.weights == weights:
            return stored
        group_size = {"int4": USUAL_GROUP_SIZE, "nvfp4": NVFP4_GROUP_SIZE}.get(weights)
        return Quantization(weights=weights, group_size=group_size)

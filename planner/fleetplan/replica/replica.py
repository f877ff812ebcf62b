"""One copy of a model on the GPUs of one node."""

from dataclasses import dataclass
from functools import cached_property

from fleetplan.catalog import Engine, Gpu, Link, Model, Precision, Profile, shipped_profile
from fleetplan.catalog.model import Quantization
from fleetplan.catalog.profile import MemoryRules, SmallerLimits, release
from fleetplan.catalog.quantization import USUAL_GROUP_SIZE
from fleetplan.catalog.timing import Timing


@dataclass(frozen=True)
class Replica:
    """`pp` pipeline stages of `tp` GPUs each. The properties fill in the engine's defaults."""

    model: Model
    gpu: Gpu
    link: Link
    precision: Precision
    tp: int
    engine: Engine
    pp: int = 1

    @property
    def gpus(self) -> int:
        return self.tp * self.pp

    @property
    def profile(self) -> Profile:
        return self.engine.profile or shipped_profile(self.engine.name)

    @property
    def timing(self) -> Timing:
        profile = self.profile
        if profile.other_models_timing is None:
            return profile.timing
        measured = self.model.total_parameters in (runs.parameters for runs in profile.calibrated)
        return profile.timing if measured else profile.other_models_timing

    @property
    def engine_version(self) -> str:
        return self.engine.version or self.profile.version

    def predates(self, version: str | None) -> bool:
        return version is not None and release(self.engine_version) < release(version)

    @cached_property
    def memory_rules(self) -> MemoryRules:
        return self.profile.memory_rules(self.engine_version)

    @property
    def gpu_memory_utilization(self) -> float:
        return self.engine.gpu_memory_utilization or self.memory_rules.utilization

    @property
    def max_num_batched_tokens(self) -> int:
        return self.engine.max_num_batched_tokens or self._limits.max_num_batched_tokens

    @property
    def max_num_seqs(self) -> int:
        return self.engine.max_num_seqs or self._limits.max_num_seqs

    @property
    def _limits(self) -> Profile | SmallerLimits:
        smaller = self.profile.smaller_limits
        return smaller if smaller and self.gpu.chip in smaller.chips else self.profile

    @property
    def quantization(self) -> Quantization:
        """The checkpoint's own where it has this precision, and otherwise the usual one."""
        own, weights = self.model.quantization, self.precision.weights
        if own and own.weights == weights:
            return own
        group_size = USUAL_GROUP_SIZE if weights == "int4" else None
        return Quantization(weights=weights, group_size=group_size)

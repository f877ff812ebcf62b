"""An engine profile: how an engine uses memory, schedules, and how long its steps take."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from fleetplan.catalog.coverage import Coverage, SharedMargin
from fleetplan.catalog.gpu import DATA
from fleetplan.catalog.limits import EarlierLimits, LargerLimits, SmallerLimits
from fleetplan.catalog.memory_rules import MemoryRules
from fleetplan.catalog.speculation import Speculative
from fleetplan.catalog.timing import Timing
from fleetplan.catalog.versions import Version, release
from fleetplan.errors import suggest
from fleetplan.inputs.documents import load_document
from fleetplan.inputs.quantities import PositiveCount, Share
from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.inputs.section import Section

ENGINES = ("vllm", "trtllm", "sglang")


def _engine_name(given: Any) -> str:
    name = re.sub(r"[-_ ]", "", str(given).lower()).replace("tensorrt", "trt")
    if name not in ENGINES:
        raise BadValueError(
            f"{quote(given)} is not an engine with a profile", suggest(name, ENGINES)
        )
    return name


EngineName = Annotated[Literal["vllm", "trtllm", "sglang"], BeforeValidator(_engine_name)]
Setting = Literal[
    "priority_scheduling", "long_prefill_token_threshold", "prefix_caching", "pipeline_stages"
]


class Profile(Section):
    """Self-contained, so that a plan can carry it."""

    format: Literal["fleetplan.profile/1"] = "fleetplan.profile/1"
    engine: EngineName
    version: Version
    """The version assumed where a scenario names none."""
    max_num_batched_tokens: PositiveInt
    max_num_seqs: PositiveInt
    smaller_limits: SmallerLimits | None = None
    larger_limits: LargerLimits | None = None
    earlier_limits: tuple[EarlierLimits, ...] = ()
    reserves_output: bool
    """Admits a request only if its prompt and output fit, and so never preempts."""
    mixes_prefill: bool
    """Whether a step that holds prefill also decodes."""
    settings: tuple[Setting, ...]
    """Those that the engine has."""
    fp8_cache_tuned_in: Version | None = None
    """Before this version, decoding from an FP8 cache was no faster than from a 16-bit one."""
    fine_experts_tuned_in: Version | None = None
    """Before this version, layers of many small 8-bit experts were slower."""
    scheduler_rewritten_in: Version | None = None
    """Before this version, the GPU stood idle for longer between steps."""
    asynchronous_since: Version | None = None
    """From this version, a step is scheduled while the one before it runs."""
    largest_graph_tokens: NonNegativeInt = 0
    """Steps up to this size are padded to that of a CUDA graph."""
    memory: tuple[MemoryRules, ...] = Field(min_length=1)
    timing: Timing
    other_models_timing: Timing | None = None
    """In a calibrated profile, for the models that were not among the runs."""
    shared_margin: SharedMargin = SharedMargin()
    published: tuple[Coverage, ...] = ()
    """What the shipped coefficients were fitted to."""
    published_later: tuple[Coverage, ...] = ()
    """Runs of newer cards and models. They speak for their own classes, and for no other."""
    calibrated: tuple[Coverage, ...] = ()
    """What your own runs covered."""

    def memory_rules(self, version: str) -> MemoryRules:
        by_age = sorted(self.memory, key=lambda rules: release(rules.since))
        reached = [rules for rules in by_age if release(rules.since) <= release(version)]
        return reached[-1] if reached else by_age[0]


class Engine(Section):
    """The serving engine. The planner chooses the arguments that are left out."""

    name: EngineName = "vllm"
    """vllm, trtllm or sglang."""
    version: Version | None = None
    """Decides the memory rules; left out, the profile's."""
    profile: Profile | None = None
    """One that `fleetplan calibrate` wrote; left out, the shipped one."""
    gpu_memory_utilization: Annotated[Share, Field(gt=0)] | None = None
    """As the engine means it; left out, the plan pins that version's usual share."""
    max_model_len: PositiveCount | None = None
    """The context that the service promises: one such request must fit."""
    max_num_batched_tokens: PositiveCount | None = None
    """The most tokens in one step."""
    max_num_seqs: PositiveCount | None = None
    """The most sequences that run at once."""
    long_prefill_token_threshold: PositiveCount | None = None
    """The most of one prompt that a step takes."""
    speculative: Speculative | None = None
    """Speculative decoding. Left out, there is none."""
    trust_remote_code: bool = False
    """Lets the exported commands run the code that comes with a checkpoint. It changes no plan."""

    @model_validator(mode="before")
    @classmethod
    def _accept_a_bare_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _profile_is_for_this_engine(self) -> Self:
        if self.profile and self.profile.engine != self.name:
            message = f"the profile is for {self.profile.engine}, not for {self.name}"
            raise BadValueError(message, f"set the engine's name to {self.profile.engine}")
        if self.long_prefill_token_threshold and not self.has("long_prefill_token_threshold"):
            message = f"{self.name} has no such setting"
            raise BadValueError(message, "leave it out", at=("long_prefill_token_threshold",))
        return self

    @property
    def planned_version(self) -> str:
        return self.version or (self.profile or shipped_profile(self.name)).version

    def has(self, setting: Setting) -> bool:
        return setting in (self.profile or shipped_profile(self.name)).settings


@cache
def shipped_profile(engine: str) -> Profile:
    return load_profile(DATA / f"{engine}.yaml")


def load_profile(path: Path) -> Profile:
    return load_document(path, Profile)


def as_profile(profile: Profile | Path | str | None) -> Profile | None:
    return load_profile(Path(profile)) if isinstance(profile, Path | str) else profile


def profile_text(profile: Profile, command: str) -> str:
    values = profile.model_dump(mode="json", exclude_none=True)
    heading = f"# Written by `fleetplan {command}`. docs/accuracy.md explains the coefficients.\n"
    return heading + yaml.safe_dump(values, sort_keys=False)

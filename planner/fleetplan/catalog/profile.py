"""An engine profile: how an engine uses memory, schedules, and how long its steps take."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, PositiveInt, StringConstraints, model_validator

from fleetplan.catalog.gpu import DATA
from fleetplan.catalog.timing import Timing
from fleetplan.inputs.section import Section


def _engine_name(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    return re.sub(r"[-_ ]", "", given.lower()).replace("tensorrt", "trt")


EngineName = Annotated[Literal["vllm", "trtllm", "sglang"], BeforeValidator(_engine_name)]
Version = Annotated[str, StringConstraints(pattern=r"^v?\d+\.\d+[\w.+-]*$")]


def release(version: str) -> tuple[int, ...]:
    """Major and minor number, for comparing."""
    return tuple(int(part) for part in re.findall(r"\d+", version)[:2])


class MemoryRules(Section):
    """What an engine sets aside on each GPU, from one version on."""

    since: Version
    budget: Literal["everything", "weights-and-cache", "cache"]
    """What the memory utilisation is a limit on. `cache` takes it of what is free after loading."""
    utilization: float = Field(gt=0, le=1)
    block_tokens: PositiveInt
    sampler_bytes: float = Field(ge=0)
    """Peak for each sequence and vocabulary entry."""
    non_torch_gib: float = Field(ge=0)
    non_torch_parallel_gib: float = Field(ge=0)
    """From TP2 on, with the communication buffers."""
    graphs_in_budget: bool
    correction_gib: float = 0
    """What your start-up logs show beyond these rules."""


class Profile(Section):
    """Self-contained, so that a plan can carry it."""

    format: Literal["fleetplan.profile/1"] = "fleetplan.profile/1"
    engine: EngineName
    version: Version
    """The version assumed where a scenario names none."""
    max_num_batched_tokens: PositiveInt
    max_num_seqs: PositiveInt
    reserves_output: bool
    """Admits a request only if its prompt and output fit, and so never preempts."""
    mixes_prefill: bool
    """Whether a step that holds prefill also decodes."""
    memory: tuple[MemoryRules, ...] = Field(min_length=1)
    timing: Timing

    def memory_rules(self, version: str) -> MemoryRules:
        by_age = sorted(self.memory, key=lambda rules: release(rules.since))
        reached = [rules for rules in by_age if release(rules.since) <= release(version)]
        return reached[-1] if reached else by_age[0]


class Engine(Section):
    """The serving engine. The planner chooses the arguments that are left out."""

    name: EngineName = "vllm"
    version: Version | None = None
    profile: Profile | None = None
    """One that `fleetplan calibrate` wrote; left out, the shipped one."""
    gpu_memory_utilization: float | None = Field(default=None, gt=0, le=1)
    max_model_len: PositiveInt | None = None
    max_num_batched_tokens: PositiveInt | None = None
    max_num_seqs: PositiveInt | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_a_bare_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _profile_is_for_this_engine(self) -> Self:
        if self.profile and self.profile.engine != self.name:
            raise ValueError(f"the profile is for {self.profile.engine}, not for {self.name}")
        return self


@cache
def shipped_profile(engine: str) -> Profile:
    return load_profile(DATA / f"{engine}.yaml")


def load_profile(path: Path) -> Profile:
    return Profile.model_validate(yaml.safe_load(path.read_text(encoding="utf-8")))

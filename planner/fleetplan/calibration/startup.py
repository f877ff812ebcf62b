"""A start of vLLM, whose log says how much cache the engine really had."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from fleetplan.calibration.startup_log import logged_settings
from fleetplan.calibration.trial import with_engine
from fleetplan.catalog import Engine, Model, Precision, Profile, all_gpus, find_model
from fleetplan.catalog.memory_rules import MemoryRules
from fleetplan.catalog.model_names import unquantized_name
from fleetplan.catalog.own_gpus import named_gpu
from fleetplan.catalog.precision import CACHE_SUFFIX
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.documents import Document
from fleetplan.inputs.refusal import raise_problems
from fleetplan.replica import MemoryFit, Replica, fit_memory
from fleetplan.replica.memory import token_gib

WEIGHTS_TOLERANCE = 0.12  # beyond it, the log is of another model or precision
LARGEST_CORRECTION_GIB = 8  # Beyond it, something else is more likely wrong.
RULES_TOLERANCE_GIB = 0.3  # the shipped rules miss no published log of vLLM 0.19 by more
SAME_CARD_GIB = 0.3  # A log's total memory this near a card's is taken to be that card's.
DIGITS = 3

_LIMITS = ("max_num_batched_tokens", "max_num_seqs")
_ENGINE_KEYS = ("version", "gpu_memory_utilization", "max_model_len", *_LIMITS)
_ASKED_FOR = {
    "model": ("the model", "--model"),
    "version": ("the version of vLLM", "--engine-version"),
    "tp": ("the tensor-parallel size", "--tp"),
    "gpu_memory_utilization": ("the memory utilisation", "--gpu-memory-utilization"),
}


@dataclass(frozen=True)
class Startup:
    file: str
    replica: Replica
    kv_gib: float
    """On one GPU."""
    kv_tokens: int
    """That can be held in every layer at once."""
    notes: tuple[str, ...] = ()

    def fit(self, profile: Profile) -> MemoryFit:
        return fit_memory(with_engine(self.replica, profile=profile), 1)

    def shortfall_gib(self, profile: Profile) -> float:
        """How much less cache a GPU had than the profile expects."""
        return self.fit(profile).kv_gib - self.kv_gib


def read_startup(text: str, file: str, given: Mapping[str, Any]) -> Startup:
    """Read the log's last start. What it states outranks what is given, except for the model."""
    logged = logged_settings(text, file)
    known = {**given, "version": given.get("engine_version"), **logged}
    _ask_for_the_rest(known, file)
    model = find_model(given.get("model") or unquantized_name(logged["model"]), Path())
    replica = _replica(model, known, file)
    if "enforce_eager" in logged and replica.memory_rules.graphs_in_budget:
        message = "is of a start with enforce_eager, whose cache takes the CUDA graphs' memory"
        raise InputError(Problem(message, file, fix="use the log of a start without it"))
    startup = Startup(file, replica, *_cache(replica, logged, file))
    _check(startup, float(logged["weights_gib"]))
    return replace(startup, notes=_notes(startup, known))


def with_startups(profile: Profile, startups: Sequence[Startup]) -> Profile:
    """Each version's rules are corrected by the mean shortfall of its logs."""
    pinned = [log for log in startups if not log.replica.takes_all_memory]
    memory = []
    for rules in profile.memory:
        logs = [log for log in pinned if profile.memory_rules(log.replica.engine_version) == rules]
        memory.append(_corrected(rules, logs, profile) if logs else rules)
    return profile.model_copy(update={"memory": tuple(memory)})


def _corrected(rules: MemoryRules, logs: Sequence[Startup], profile: Profile) -> MemoryRules:
    """Only TP has buffers large enough to hold a gain, so no other replica is credited with one."""
    shortfall = fmean(log.shortfall_gib(profile) for log in logs)
    if shortfall > 0:
        correction = round(rules.correction_gib + shortfall, DIGITS)
        return rules.model_copy(update={"correction_gib": correction})
    if all(log.replica.tp > 1 for log in logs):
        buffers = round(max(0, rules.non_torch_parallel_gib + shortfall), DIGITS)
        return rules.model_copy(update={"non_torch_parallel_gib": buffers})
    return rules


def _ask_for_the_rest(known: Mapping[str, Any], file: str) -> None:
    """A log that lists its arguments shows that the others had their defaults."""
    by_default = ("tp", "gpu_memory_utilization") if "arguments" in known else ()
    raise_problems(
        [
            Problem(f"does not record {what}", file, fix=f"give {flag}")
            for key, (what, flag) in _ASKED_FOR.items()
            if not known.get(key) and key not in by_default
        ]
    )


def _replica(model: Model, known: Mapping[str, Any], file: str) -> Replica:
    """A log does not name its precision plainly, but the size of the weights shows it."""
    total_gib = float(known.get("total_gib", 0))
    alike = (gpu for gpu in all_gpus() if abs(gpu.memory_gib - total_gib) < SAME_CARD_GIB)
    if not (gpu := named_gpu(known["gpu"]) if "gpu" in known else next(alike, None)):
        raise InputError(Problem("does not record the GPU", file, fix="give --gpu"))
    engine = Document({key: known.get(key) for key in _ENGINE_KEYS}, file).validate(Engine)
    stored, cache = model.quantization, known.get("kv_cache", "auto")
    if stored and cache == "auto":
        cache = stored.kv_cache
    suffix = CACHE_SUFFIX if cache.startswith("fp8") else ""
    formats = [stored.weights] if stored else ["bf16", "fp8", "int4"]
    tp, pp = (max(1, int(known.get(key, 1))) for key in ("tp", "pp"))
    first = Replica(model, gpu, gpu.default_link, Precision.model_validate("bf16"), tp, engine, pp)
    return min(
        (replace(first, precision=Precision.model_validate(name + suffix)) for name in formats),
        key=lambda replica: abs(fit_memory(replica, 1).weights_gib - float(known["weights_gib"])),
    ).unpinned


def _cache(replica: Replica, logged: Mapping[str, str], file: str) -> tuple[float, int]:
    """The cache's GiB and tokens. Under PP the logged GiB may be any stage's, so tokens decide."""
    tokens, length = int(logged["kv_tokens"]), replica.engine.max_model_len
    gib = float(logged.get("extended_gib") or logged.get("available_gib") or 0)
    if replica.model.recurrent:
        return _cache_with_states(replica, gib, file)
    if not (replica.model.window_layers and replica.behaviour.logs_whole_requests):
        return gib if gib and replica.pp == 1 else tokens * token_gib(replica), tokens
    if length and (replica.pp > 1 or not gib):
        gib = tokens / length * fit_memory(replica, length).request_kv_gib
    if not gib:
        message = "gives neither `Available KV cache memory` nor `max_seq_len`"
        raise InputError(Problem(message, file, fix="use the whole log"))
    return gib, int(gib / token_gib(replica))


def _cache_with_states(replica: Replica, gib: float, file: str) -> tuple[float, int]:
    """Its logged tokens leave out the states' share, by a rule that has changed several times."""
    if not gib or replica.pp > 1:
        message = "of a model with recurrent state needs `Available KV cache memory`, of one stage"
        raise InputError(Problem(f"a log {message}", file, fix="use the whole log, without PP"))
    return gib, int(gib / token_gib(replica))


def _check(startup: Startup, weights_gib: float) -> None:
    replica = startup.replica
    fit, fix = startup.fit(replica.profile), "check --model and --gpu"
    needed_gib, shortfall = weights_gib + startup.kv_gib, startup.shortfall_gib(replica.profile)
    buffers_gib = fit.non_torch_gib + shortfall
    if abs(weights_gib / fit.weights_gib - 1) > WEIGHTS_TOLERANCE:
        message = f"its {weights_gib:g} GiB of weights suit no precision of {replica.model.name}"
    elif needed_gib > replica.gpu.memory_gib:
        message = (
            f"is physically impossible: its weights and cache take {needed_gib:.1f} GiB, "
            f"and {replica.gpu.name} has {replica.gpu.memory_gib:g}"
        )
    elif buffers_gib < -RULES_TOLERANCE_GIB and not replica.takes_all_memory:
        message = (
            f"its cache is {-shortfall:.1f} GiB more than its settings give, which would take a "
            f"negative overhead: buffers of {buffers_gib:.1f} GiB"
        )
        fix = "check --gpu, --gpu-memory-utilization, --max-num-seqs and --max-num-batched-tokens"
    elif abs(shortfall) > LARGEST_CORRECTION_GIB:
        message = f"its cache is {abs(shortfall):.1f} GiB from what its settings give"
        fix = "check --gpu and --gpu-memory-utilization, and that nothing else used the GPU"
    else:
        return
    raise InputError(Problem(message, startup.file, fix=fix))


def _notes(startup: Startup, known: Mapping[str, Any]) -> tuple[str, ...]:
    replica = startup.replica
    if replica.takes_all_memory:
        share = replica.memory_rules.utilization
        return (
            f"{startup.file}: this start took all memory but a margin, and plans pin {share:g}, "
            f"so it corrects nothing; start with --gpu-memory-utilization {share:g}",
        )
    return tuple(
        f"{startup.file}: does not record {key}, so took the default of {getattr(replica, key):,}; "
        f"see --{key.replace('_', '-')}"
        for key in _LIMITS
        if not known.get(key) and "arguments" not in known
    )

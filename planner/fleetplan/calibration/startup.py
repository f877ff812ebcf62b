"""A vLLM start-up log, which says how much cache the engine really had."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fleetplan.calibration.trial import with_engine
from fleetplan.catalog import Engine, Model, Precision, Profile, all_gpus, find_gpu, find_model
from fleetplan.catalog.lookup import unquantized_name
from fleetplan.catalog.precision import CACHE_SUFFIX
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.documents import Document
from fleetplan.replica import MemoryFit, Replica, fit_memory

WEIGHTS_TOLERANCE = 0.12  # beyond it, the log is of another model or precision
LARGEST_CORRECTION_GIB = 8
SAME_CARD_GIB = 0.3

_NUMBER = r"(-?\d+(?:\.\d+)?)"
_PATTERNS = {
    "version": r"LLM engine \(v(\d+\.\d+[\w.]*)",
    "model": r"\bmodel='([^']+)'",
    "tp": r"tensor_parallel_size=(\d+)",
    "pp": r"pipeline_parallel_size=(\d+)",
    "kv_cache": r"kv_cache_dtype=(\w+)",
    "gpu_memory_utilization": rf"gpu_memory_utilization'?[=:] ?{_NUMBER}",
    "max_num_batched_tokens": r"max_num_batched_tokens'?[=:] ?(\d+)",
    "max_num_seqs": r"max_num_seqs'?[=:] ?(\d+)",
    "total_gib": rf"(?:total_memory=|on device \([\d.]+/){_NUMBER}",
    "weights_gib": rf"(?:Model loading|Loading model weights) took {_NUMBER} ?Gi?B",
    "kv_tokens": r"GPU KV cache size: ([\d,]+) tokens",
}
_ENGINE_KEYS = ("version", "gpu_memory_utilization", "max_num_batched_tokens", "max_num_seqs")


@dataclass(frozen=True)
class Startup:
    file: str
    replica: Replica
    kv_tokens: int

    def fit(self, profile: Profile) -> MemoryFit:
        return fit_memory(with_engine(self.replica, profile=profile), 1)

    def shortfall_gib(self, profile: Profile) -> float:
        """How much less cache a GPU had than the profile expects."""
        fit = self.fit(profile)
        return fit.kv_gib - self.kv_tokens * fit.request_kv_gib  # of a request of one token


def is_startup_log(text: str) -> bool:
    return any(re.search(_PATTERNS[key], text) for key in ("version", "kv_tokens"))


def read_startup(text: str, file: str, given: Mapping[str, Any]) -> Startup:
    """Of the last start in the log."""
    text = text[max(0, text.rfind("non-default args")) :]
    logged = {key: found[-1] for key, p in _PATTERNS.items() if (found := re.findall(p, text))}
    if "kv_tokens" not in logged or "weights_gib" not in logged:
        message = "does not reach `Model loading took` and `GPU KV cache size`"
        raise InputError(Problem(message, file, fix="use the log of a start that succeeded"))
    known = {**given, "version": given.get("engine_version"), **logged}
    if not (name := given.get("model") or logged.get("model")):
        raise InputError(Problem("does not record the model", file, fix="give --model"))
    model = find_model(unquantized_name(name) if "model" not in given else name, Path())
    startup = Startup(file, _replica(model, known, file), int(logged["kv_tokens"].replace(",", "")))
    _check(startup, float(logged["weights_gib"]))
    return startup


def with_startups(profile: Profile, startups: list[Startup]) -> Profile:
    """Each version's rules are corrected by the mean shortfall of its logs."""
    memory = []
    for rules in profile.memory:
        logs = [s for s in startups if profile.memory_rules(s.replica.engine_version) == rules]
        shortfall = sum(log.shortfall_gib(profile) / len(logs) for log in logs)
        correction = round(rules.correction_gib + shortfall, 3)
        memory.append(rules.model_copy(update={"correction_gib": correction}))
    return profile.model_copy(update={"memory": tuple(memory)})


def _replica(model: Model, known: Mapping[str, Any], file: str) -> Replica:
    """A log does not name its precision plainly, but the size of the weights shows it."""
    total_gib = float(known.get("total_gib", 0))
    alike = (gpu for gpu in all_gpus() if abs(gpu.memory_gib - total_gib) < SAME_CARD_GIB)
    if not (gpu := find_gpu(known["gpu"]) if "gpu" in known else next(alike, None)):
        raise InputError(Problem("does not record the GPU", file, fix="give --gpu"))
    engine = Document({key: known.get(key) for key in _ENGINE_KEYS}, file).validate(Engine)
    suffix = CACHE_SUFFIX if known.get("kv_cache", "").startswith("fp8") else ""
    formats = [model.quantization.weights] if model.quantization else ["bf16", "fp8", "int4"]
    tp, pp = (max(1, int(known.get(key, 1))) for key in ("tp", "pp"))
    first = Replica(model, gpu, gpu.default_link, Precision.model_validate("bf16"), tp, engine, pp)
    return min(
        (replace(first, precision=Precision.model_validate(name + suffix)) for name in formats),
        key=lambda replica: abs(fit_memory(replica, 1).weights_gib - float(known["weights_gib"])),
    )


def _check(startup: Startup, weights_gib: float) -> None:
    replica = startup.replica
    fit, fix = startup.fit(replica.profile), "check --model and --gpu"
    needed_gib = weights_gib + startup.kv_tokens * fit.request_kv_gib
    if abs(weights_gib / fit.weights_gib - 1) > WEIGHTS_TOLERANCE:
        message = f"its {weights_gib:g} GiB of weights suit no precision of {replica.model.name}"
    elif needed_gib > replica.gpu.memory_gib:
        message = (
            f"is physically impossible: its weights and cache take {needed_gib:.1f} GiB, "
            f"and {replica.gpu.name} has {replica.gpu.memory_gib:g}"
        )
    elif abs(shortfall := startup.shortfall_gib(replica.profile)) > LARGEST_CORRECTION_GIB:
        message = f"its cache is {abs(shortfall):.1f} GiB from what its settings give"
        fix = "check --gpu and --gpu-memory-utilization, and that nothing else used the GPU"
    else:
        return
    raise InputError(Problem(message, startup.file, fix=fix))

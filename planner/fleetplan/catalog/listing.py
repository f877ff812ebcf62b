"""The catalogue as plain tables."""

from collections.abc import Sequence
from typing import Any

from fleetplan.catalog.gpu import Gpu, all_gpus
from fleetplan.catalog.model import Model
from fleetplan.catalog.model_names import all_models
from fleetplan.catalog.precision import PRECISION_NAMES, Precision
from fleetplan.catalog.profile import ENGINES, Profile, shipped_profile
from fleetplan.errors import InputError, Problem, suggest
from fleetplan.text_tables import table_text

Entry = Gpu | Model | Precision | Profile

KINDS = ("gpus", "models", "precisions", "engines")


def entries(kind: str) -> Sequence[Entry]:
    match kind:
        case "gpus":
            return all_gpus()
        case "models":
            return all_models()
        case "precisions":
            return [Precision.model_validate(name) for name in PRECISION_NAMES]
        case "engines":
            return [shipped_profile(name) for name in ENGINES]
    raise InputError(Problem(f"the catalogue has no {kind!r}", fix=suggest(kind, KINDS)))


def facts(item: Entry) -> dict[str, Any]:
    """Its fields, and for a model the counts that follow from them."""
    fields = item.model_dump(mode="json")
    if isinstance(item, Model):
        derived = ("architecture", "total_parameters", "active_parameters")
        fields |= {name: getattr(item, name) for name in derived}
    return fields


def listing(items: Sequence[Entry]) -> str:
    return table_text([_row(item) for item in items])


def _row(item: Entry) -> dict[str, str]:
    match item:
        case Gpu():
            return {
                "GPU": item.name,
                ">GiB": f"{item.memory_gib:.2f}",
                ">TB/s": f"{item.bandwidth_tb_s:.2f}",
                ">dense BF16 TFLOPS": f"{item.bf16_tflops:g}",
                ">FP8": f"{item.fp8_tflops:g}" if item.fp8_tflops else "-",
                ">FP4": f"{item.fp4_tflops:g}" if item.fp4_tflops else "-",
                ">INT8": f"{item.int8_tops:g}" if item.int8_tops else "-",
                ">W": f"{item.power_w:g}",
                "link": item.default_link,
            }
        case Model():
            return {
                "model": item.name,
                ">parameters": f"{item.total_parameters / 1e9:.1f}B",
                ">context": f"{item.max_context_tokens:,}",
                "kind": _kind(item),
            }
        case Precision():
            return {"precision": item.name, "weights": item.weights, "cache": item.kv_cache}
        case Profile():
            return {
                "engine": item.engine,
                "version": item.version,
                ">memory utilisation": f"{item.memory_rules(item.version).utilization:.2f}",
                ">max_num_batched_tokens": str(item.max_num_batched_tokens),
                ">max_num_seqs": str(item.max_num_seqs),
            }


def _kind(model: Model) -> str:
    traits = [
        model.architecture,
        "windows" if model.window_layers else "",
        model.quantization.weights if model.quantization else "",
    ]
    return ", ".join(filter(None, traits))

"""Replicas for tests, named briefly."""

from pathlib import Path

from fleetplan.catalog import Engine, Precision, find_gpu, find_model
from fleetplan.replica import Replica

LLAMA_70B = "Llama-3.3-70B-Instruct"
LLAMA_8B = "Llama-3.1-8B-Instruct"


def replica_of(model=LLAMA_70B, precision="fp16", tp=1, gpu="h100-sxm", link=None, pp=1, **engine):
    card = find_gpu(gpu)
    return Replica(
        model=find_model(model, Path()) if isinstance(model, str) else model,
        gpu=card,
        link=link or card.default_link,
        precision=Precision.model_validate(precision),
        tp=tp,
        engine=Engine(**engine),
        pp=pp,
    )

"""Sets up the replica that an operating point ran on, assuming what the point leaves unsaid."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from fleetplan.calibration.points import Point
from fleetplan.calibration.trial import Trial, with_engine
from fleetplan.catalog import Engine, Gpu, Model, Precision, Profile, find_model
from fleetplan.catalog.own_gpus import named_gpu
from fleetplan.catalog.rentals import usual_node_gpus
from fleetplan.catalog.speculation import Speculative
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.documents import Document
from fleetplan.replica import Replica, fit_memory
from fleetplan.replica.parallelism import USUAL_NODE_GPUS, Fabric, Parallelism
from fleetplan.scenario.checks.speculation import model_findings

RAISED_UTILIZATIONS = (0.95, 0.98, 1.0)  # tried in turn for a run that started and does not fit
USUAL_FABRIC: Fabric = "infiniband"


class Arrangement(NamedTuple):
    """How a point's replica lay on its GPUs, and what had to be assumed about that."""

    parallelism: Parallelism
    node_gpus: int | None
    fabric: Fabric | None
    assumed: list[str]


def arrangement_of(point: Point, gpu: Gpu) -> Arrangement:
    parallelism, assumed = _parallelism(point), []
    if parallelism.ep != point.ep:
        assumed.append(f"experts taken to be dealt out whole, as with EP{parallelism.ep}")
    usual = usual_node_gpus(gpu) if point.fabric else USUAL_NODE_GPUS
    node_gpus = point.node_gpus or max(usual, parallelism.tp)
    if parallelism.gpus <= node_gpus:
        return Arrangement(parallelism, None, None, assumed)
    if point.fabric is None:
        assumed.append(f"nodes of {node_gpus} GPUs taken to be joined by {USUAL_FABRIC}")
    return Arrangement(parallelism, node_gpus, point.fabric or USUAL_FABRIC, assumed)


def _parallelism(point: Point) -> Parallelism:
    """Published tables count all the ranks' GPUs in `tp`, where vLLM and plans count one rank's."""
    tp, ranks = point.tp, point.attention_dp
    if ranks == 1:
        return Parallelism(tp, point.pp, 1 if point.ep == 1 else max(point.ep, tp))
    if point.ep == tp * ranks:
        return Parallelism(tp, point.pp, point.ep)
    if tp % ranks or point.ep > tp:
        message = f"{ranks} attention ranks do not go with a tp of {tp} and an ep of {point.ep}"
        raise InputError(Problem(message, fix="give an ep of tp times attention_dp"))
    return Parallelism(tp // ranks, point.pp, tp)


@dataclass
class TrialBuilder:
    """Makes points into trials, and finds each model only once."""

    folder: Path
    profile: Profile | None = None
    own_gpus: tuple[Gpu, ...] = ()
    """Those that a point may name, beside the catalogue's."""
    _models: dict[str, Model | InputError] = field(default_factory=dict)

    def trial(self, point: Point) -> Trial:
        """Raises InputError with the reason why the point cannot be run."""
        if point.mode == "disagg":
            raise InputError(Problem("disaggregated prefill is not modelled"))
        gpu = named_gpu(point.gpu, self.folder, self.own_gpus)
        arrangement = arrangement_of(point, gpu)
        replica = self._replica(point, gpu, arrangement)
        if point.prefix_hit_rate and replica.model.recurrent:
            raise InputError(Problem("prefix caching with recurrent state is not modelled"))
        if point.speculates:
            replica = replace(replica, draft_tokens=point.draft_tokens or 0)
        if replica.engine.version:  # It was started by hand, so no plan pinned its share.
            replica = replica.unpinned
        context = round(point.input_tokens) + round(point.output_tokens)
        for started, assumed in _ways_to_start(replica, point):
            if (fit := fit_memory(started, context)).fits:
                return Trial(point, started, fit, "; ".join(arrangement.assumed + assumed))
        raise InputError(Problem(f"does not fit: {fit_memory(replica, context).reason}"))

    def _replica(self, point: Point, gpu: Gpu, arrangement: Arrangement) -> Replica:
        version = re.match(r"v?\d{1,4}\.\d{1,4}[\w.]*", point.engine_version)
        engine = Engine(
            name=point.engine,
            version=version and version[0],
            profile=self.profile if self.profile and self.profile.engine == point.engine else None,
            gpu_memory_utilization=point.gpu_memory_utilization,
            max_num_batched_tokens=point.max_num_batched_tokens,
            max_num_seqs=point.max_num_seqs,
            speculative=self._speculative(point),
        )
        link = point.link or gpu.default_link
        model, precision = self._model(point.model), _precision(point, gpu)
        (tp, pp, ep), node_gpus, fabric, _ = arrangement
        return Replica(model, gpu, link, precision, tp, engine, pp, ep, node_gpus, fabric)

    def _speculative(self, point: Point) -> Speculative | None:
        if not point.speculates:
            return None
        keys = ("draft_tokens", "acceptance_length")
        if missing := [key for key in keys if not getattr(point, key)]:
            raise InputError(Problem(f"speculative decoding needs its {' and '.join(missing)}"))
        values = {"method": point.spec_method, **point.model_dump(include=set(keys))}
        values |= {"model": self._model(point.draft_model)} if point.draft_model else {}
        speculative = Document(values).validate(Speculative)
        if (speculative.acceptance_length or 1) > 1 + speculative.measured_draft_tokens:
            raise InputError(Problem("acceptance_length is more than one above draft_tokens"))
        for _, message, _ in model_findings(self._model(point.model), speculative):
            raise InputError(Problem(message))
        return speculative

    def _model(self, name: str) -> Model:
        if name not in self._models:
            try:
                self._models[name] = find_model(name, self.folder)
            except InputError as error:
                self._models[name] = error
        if isinstance(found := self._models[name], InputError):
            raise found
        return found


def _ways_to_start(replica: Replica, point: Point) -> Iterator[tuple[Replica, list[str]]]:
    """As the point says, and then with what it may have left unsaid, since the run did start."""
    yield replica, []
    usual = replica.gpu_memory_utilization
    for share in () if point.gpu_memory_utilization else RAISED_UTILIZATIONS:
        note = f"memory utilisation raised from {usual:g} to {share:g}"
        yield with_engine(replica, gpu_memory_utilization=share), [note]
    if replica.model.experts and replica.ep == 1:
        note = f"EP{replica.tp} assumed, since TP{replica.tp} cannot slice its experts"
        yield replace(replica, ep=replica.tp), [note]


def _precision(point: Point, gpu: Gpu) -> Precision:
    values = {"name": point.weights}
    if point.kv_cache and point.kv_cache.lower() != "auto":
        values["kv_cache"] = point.kv_cache
    elif point.engine == "trtllm" and point.weights.lower() == "fp8":
        values["kv_cache"] = "fp8"  # its FP8 checkpoints normally carry one
    elif gpu.multiplies_in("nvfp4") and point.weights.lower() in ("fp8", "nvfp4"):
        values["kv_cache"] = "fp8"  # as NVIDIA's checkpoints and vLLM's recipes for Blackwell have
    return Document(values).validate(Precision)

"""The user's own cards: an entry under a scenario's `gpus`, or in a file of its own."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from fleetplan.catalog.gpu import Gpu, Link, catalogued_gpu, find_gpu
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.documents import Document
from fleetplan.inputs.quantities import Amount, Keyword, Name, OneOrMore
from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.inputs.section import Section
from fleetplan.inputs.syntax import parse
from fleetplan.inputs.text import read_text

FILE_SUFFIXES = (".yaml", ".yml", ".json")
CAUTIOUS_GPU = "h100-pcie"  # It has no NVLink by default, and sustains the least of its peak.
BASIC_FIGURES = ("bf16_tflops", "bandwidth_tb_s", "memory_gib", "power_w")
# The peaks below 16 bits, and the format of weights that each is for.
NARROW_PEAKS = {"fp8_tflops": "fp8", "fp4_tflops": "nvfp4", "int8_tops": "int8"}
# Each range is far wider than the cards that are made, and refuses a figure in another unit.
MOST_TFLOPS = 200_000
LEAST_TB_S = 0.02
MOST_TB_S = 60
MOST_GIB = 2048
LEAST_W = 10
MOST_W = 10_000
MOST_PRODUCTS = 20

Peak = Annotated[Amount, Field(le=MOST_TFLOPS)]
LabelValue = Annotated[Name, Field(pattern=r"^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$")]


def gpu_name(name: str, own_cards: Iterable[Gpu] = ()) -> str:
    """The GPU's own spelling, for a validator."""
    try:
        return find_gpu(name, own_cards).name
    except InputError as error:
        problem = error.problems[0]
        raise BadValueError(problem.message, problem.fix) from None


def _new_name(name: str) -> str:
    if catalogued := catalogued_gpu(name):
        fix = f"give yours a name of its own, and like: {catalogued.name}"
        raise BadValueError(f"{quote(name)} is a GPU in the catalogue already", fix)
    return name


class OwnGpu(Section):
    """A card that the catalogue lacks. Peaks are dense, never "with sparsity"."""

    name: Annotated[Name, AfterValidator(_new_name)]
    """What a node type calls it, as its `gpu`."""
    like: Annotated[Name, AfterValidator(gpu_name)] | None = None
    """The nearest GPU in the catalogue. It lends its maker, the share of a peak that it
    sustains and any figure that is left out, but none of its evidence."""
    bf16_tflops: Annotated[Peak, Field(ge=1)] | None = None
    """Its dense peak in 16 bits."""
    fp8_tflops: Peak | None = None
    """0 if it has no such products. Left out, in the same ratio to `bf16_tflops` as `like` has."""
    fp4_tflops: Peak | None = None
    """Likewise."""
    int8_tops: Peak | None = None
    """Likewise."""
    bandwidth_tb_s: Annotated[Amount, Field(ge=LEAST_TB_S, le=MOST_TB_S)] | None = None
    """Of its memory, in terabytes a second."""
    memory_gib: Annotated[Amount, Field(ge=1, le=MOST_GIB)] | None = None
    """What the engine sees, which is a little less than the name plate's."""
    power_w: Annotated[Amount, Field(ge=LEAST_W, le=MOST_W)] | None = None
    """One card's rating, in watts."""
    link: Annotated[Link, Keyword] | None = None
    """How such cards are joined in a node. Left out, as those of `like` are, or by PCIe if its
    memory is slower than theirs."""
    products: Annotated[tuple[LabelValue, ...], Field(max_length=MOST_PRODUCTS), OneOrMore] = ()
    """Its product labels on Kubernetes, to which `export` then holds the pods."""

    @model_validator(mode="after")
    def _is_described(self) -> Self:
        if not self.like and (missing := [key for key in BASIC_FIGURES if not getattr(self, key)]):
            fix = "give them, or the nearest GPU in the catalogue as `like`"
            raise BadValueError(f"has no {', '.join(missing)}", fix)
        return self

    @classmethod
    def of(cls, gpu: Gpu) -> Self:
        """The entry that stands for a resolved card, with no figure left out."""
        figures = {key: getattr(gpu, key) or 0 for key in (*BASIC_FIGURES, *NARROW_PEAKS)}
        identity = {"name": gpu.name, "like": gpu.like, "link": gpu.default_link}
        return cls.model_validate(identity | figures)

    @property
    def resolved(self) -> Gpu:
        base = find_gpu(self.like or CAUTIOUS_GPU)
        stated = self.model_dump(include={*BASIC_FIGURES, *NARROW_PEAKS}, exclude_none=True)
        figures = dict.fromkeys(NARROW_PEAKS) | self.borrowed | stated
        identity = {"name": self.name, "like": base.name, "aliases": (), "products": self.products}
        card = base.model_copy(
            update={key: figure or None for key, figure in figures.items()} | identity
        )
        # Only the quickest cards come with NVLink, and to assume it wrongly leaves a fleet short.
        usual_link = base.default_link if card.bandwidth_tb_s >= base.bandwidth_tb_s else "pcie"
        return card.model_copy(update={"default_link": self.link or usual_link})

    @property
    def borrowed(self) -> dict[str, float]:
        """The figures that are left out, and that `like` lends."""
        if not self.like:
            return {}
        base = find_gpu(self.like)
        scale = (self.bf16_tflops or base.bf16_tflops) / base.bf16_tflops
        lent = {key: getattr(base, key) for key in BASIC_FIGURES}
        lent |= {key: round((getattr(base, key) or 0) * scale, 1) for key in NARROW_PEAKS}
        return {
            key: figure for key, figure in lent.items() if figure and getattr(self, key) is None
        }


def described_gpu(text: str, folder: Path = Path()) -> OwnGpu | None:
    """The entry in the file that the text names, or in the text itself. None for a bare name."""
    text = text.strip()
    if text.startswith("{"):
        return _only_entry(text, None)
    if text.lower().endswith(FILE_SUFFIXES):
        path = Document({}, folder=folder).locate(text)
        return _only_entry(read_text(path), str(path))
    return None


def named_gpu(text: str, folder: Path = Path(), own_cards: Iterable[Gpu] = ()) -> Gpu:
    """The card that `--gpu` names or describes."""
    entry = described_gpu(text, folder)
    return entry.resolved if entry else find_gpu(text, own_cards)


def own_gpus_in(text: str | None) -> tuple[Gpu, ...]:
    """The card that `--gpu` describes, if it describes one, so that a table's rows can name it."""
    return (entry.resolved,) if text and (entry := described_gpu(text)) else ()


def _only_entry(text: str, file: str | None) -> OwnGpu:
    values, lines, problems = parse(text, file or "--gpu")
    path: tuple[Any, ...]
    match values:
        case {"gpus": [dict() as entry]}:
            path = ("gpus", 0)
        case [dict() as entry]:
            path = (0,)
        case dict() as entry if "gpus" not in entry:
            path = ()
        case _:
            fix = "write one entry, as in {name: my-card, like: l40s, memory_gib: 23.5}"
            raise InputError(Problem("does not hold exactly one GPU", file, fix=fix))
    entry_lines = {keys[len(path) :]: n for keys, n in lines.items() if keys[: len(path)] == path}
    return Document(entry, file, entry_lines if file else {}, problems=problems).validate(OwnGpu)

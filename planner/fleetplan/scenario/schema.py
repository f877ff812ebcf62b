"""The keys of a scenario. The files that they name are read by `loading`."""

from math import ceil
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from fleetplan.catalog import Engine, Gpu, Link, Model, Precision, find_gpu
from fleetplan.catalog.features import Feature, has_feature
from fleetplan.catalog.gpu import GpuCount
from fleetplan.catalog.model_names import NamedModel
from fleetplan.catalog.own_gpus import OwnGpu, gpu_name
from fleetplan.catalog.precision import known_precision
from fleetplan.catalog.rentals import is_usd
from fleetplan.inputs.quantities import Name, OneOrMore, PositiveCount, Quarter, Ratio, read_count
from fleetplan.inputs.refusal import BadValueError, Finding, FindingsError
from fleetplan.inputs.section import Section
from fleetplan.inputs.text import known_name, name_key
from fleetplan.scenario import limits
from fleetplan.scenario.bands import WAITING_PRIORITY, Band
from fleetplan.scenario.defaults import PRICE, Defaults, has_supply, with_defaults
from fleetplan.scenario.forecast import Forecast
from fleetplan.scenario.futures import Future
from fleetplan.scenario.nodes import MOST_GPUS_PER_NODE, NodeType
from fleetplan.scenario.policy import Finance, Headroom, Resilience, Routing
from fleetplan.scenario.profiles import Day
from fleetplan.scenario.providers import ApiPrice
from fleetplan.scenario.quality import with_16_bit_score
from fleetplan.scenario.refused_keys import REFUSED_KEYS, SEVERAL_SITES
from fleetplan.scenario.site import Site

VERSION = 1


def _read_version(given: object) -> int:
    if read_count(given) != VERSION:
        message = f"this fleetplan reads version {VERSION} only"
        raise BadValueError(message, f"write version: {VERSION}, or upgrade fleetplan")
    return VERSION


def _accept_a_failure(given: object) -> object:
    resilience = {"lose": given} if isinstance(given, str) and given else given
    lose = resilience.get("lose") if isinstance(resilience, dict) else None
    if str(lose).lower() in ("site", "region"):
        raise BadValueError(f"{SEVERAL_SITES} is not modelled", "use lose: zone", ("lose",))
    return resilience


def _one_site(given: object) -> object:
    if isinstance(given, list) and len(given) > 1:
        raise BadValueError(f"{SEVERAL_SITES} is not modelled", "write a scenario for each")
    return given


Sizes = Annotated[
    tuple[Annotated[PositiveCount, Field(le=MOST_GPUS_PER_NODE)], ...],
    Field(min_length=1),
    OneOrMore,
]
ExpertSizes = Annotated[
    tuple[GpuCount, ...],
    Field(min_length=1, max_length=MOST_GPUS_PER_NODE),
    OneOrMore,
]


class Scenario(Section):
    """What to serve, on what, and inside which limits."""

    refused_keys: ClassVar = REFUSED_KEYS

    version: Annotated[int, BeforeValidator(_read_version)] = VERSION
    """The version of this format: 1."""
    name: Name = "Fleet plan"
    """The title of the reports."""
    currency: Name = "USD"
    """A label. All prices are in it."""
    model: NamedModel
    """A catalogue name, a Hugging Face id, or a config file or its folder."""
    engine: Engine = Field(default_factory=Engine)
    """The serving engine: its name, or its name with settings."""
    precisions: Annotated[
        tuple[Precision, ...], Field(min_length=1, max_length=limits.MOST_PRECISIONS), OneOrMore
    ] = ()
    """The options to compare, such as `[fp16, fp8, fp8-kv8, int4]`. Left out: `[fp16, fp8]`, or
    the precision of a checkpoint that is quantised already."""
    mix_precisions: bool = False
    """Whether bands may differ freely in precision."""
    tp: Sizes | None = None
    """The only tensor-parallel sizes to try."""
    pp: Sizes | None = (1,)
    """The only numbers of pipeline stages to try. Left out, a `fabric` adds more for a model
    that one node cannot hold."""
    ep: ExpertSizes | None = None
    """The only numbers of GPUs to deal a model's experts out to: 1 for off, or else a multiple of
    `tp`. Left out: 1, and with a `fabric` more for a model that one node cannot hold."""
    gpus: Annotated[tuple[OwnGpu, ...], Field(max_length=limits.MOST_OWN_GPUS)] = ()
    """Your own cards, which node types may name beside those of the catalogue."""
    node_types: Annotated[
        tuple[NodeType, ...], Field(min_length=1, max_length=limits.MOST_NODE_TYPES)
    ] = ()
    """The servers that can be had, with their prices. Left out: rented nodes of 8 H100 SXM. A lone
    one may leave out its name, GPU, size and, in USD, its price."""
    bands: Annotated[tuple[Band, ...], Field(min_length=1, max_length=limits.MOST_BANDS)]
    """The classes of traffic. A lone one needs no name."""
    demand_factor: Annotated[Ratio, Field(gt=0)] = 1
    """Scales every band's peak and mean, logs and forecast tables included."""
    day: Day = Field(default_factory=Day)
    """How the bands' profiles are planned."""
    finance: Finance = Field(default_factory=Finance)
    """Discounting, the fiscal year and budgets."""
    forecast: Forecast | None = None
    """Demand over time. Left out: one quarter."""
    futures: Annotated[tuple[Future, ...], Field(max_length=limits.MOST_FUTURES)] = ()
    """Ways in which the forecast may turn out."""
    resilience: Annotated[Resilience, BeforeValidator(_accept_a_failure)] = Field(
        default_factory=Resilience
    )
    """What may fail. Left out: any one node."""
    headroom: Headroom = Field(default_factory=Headroom)
    """Margins on speed and on demand."""
    routing: Routing = Field(default_factory=Routing)
    """Routing and admission within a pool."""
    site: Annotated[Site, BeforeValidator(_one_site)] = Field(default_factory=Site)
    """Power and room for owned and bought nodes."""
    api_prices: Annotated[tuple[ApiPrice, ...], Field(max_length=limits.MOST_PROVIDERS)] = ()
    """Providers' prices, to set beside the fleet's cost."""
    current_fleet: str | None = None
    """A fleet file or plan that runs today. Among equally cheap plans, the nearest to it wins.
    What such a plan ordered before this one's first quarter is taken to be in hand."""
    holdings_as_of: Quarter | None = None
    """The holdings already include every order placed before this quarter, so none of those is
    taken from `current_fleet`. `roll` fills it in."""
    placeholders: tuple[Name, ...] = ()
    """What is still made up. Every plan warns of these until you remove them from the list."""
    assumed: Defaults | None = None
    """Filled in on loading: the defaults that were taken, which reports show as assumed."""

    @property
    def has_hourly_offers(self) -> bool:
        return any(node_type.has_hourly_offers for node_type in self.node_types)

    def model_of(self, band: Band) -> Model:
        return band.model or self.model

    def gpu_of(self, node_type: NodeType) -> Gpu:
        return find_gpu(node_type.gpu, (card.resolved for card in self.gpus))

    def height_units(self, node_type: NodeType) -> int:
        return node_type.rack_units or ceil(node_type.gpus * self.gpu_of(node_type).rack_units)

    def link_of(self, node_type: NodeType) -> Link:
        return node_type.link or self.gpu_of(node_type).default_link

    @model_validator(mode="before")
    @classmethod
    def _fill_in_defaults(cls, given: Any) -> Any:
        return with_defaults(given) if isinstance(given, dict) else given

    @field_validator("node_types", mode="before")
    @classmethod
    def _say_why_no_price_is_assumed(cls, given: Any, info: ValidationInfo) -> Any:
        match given, info.data.get("currency"):
            case [dict() as lone], str(currency) if not has_supply(lone) and not is_usd(currency):
                message = f"has no price, and one is assumed only in USD, not in {currency}"
                fix = f"write your own, as in node_types: [{{gpu: {lone['gpu']}, {PRICE}: ...}}]"
                raise BadValueError(message, fix)
        return given

    @field_validator("gpus")
    @classmethod
    def _cards_differ(cls, cards: tuple[OwnGpu, ...]) -> tuple[OwnGpu, ...]:
        _refuse_repeats([name_key(card.name) for card in cards])
        return cards

    @field_validator("node_types")
    @classmethod
    def _resolve_gpus(cls, given: tuple[NodeType, ...], info: ValidationInfo) -> Any:
        """Where the user's own cards could not be read, their faults are the only complaint."""
        return _with_known_gpus(given, info.data["gpus"]) if "gpus" in info.data else given

    @field_validator("precisions")
    @classmethod
    def _count_against_16_bits(cls, precisions: tuple[Precision, ...]) -> tuple[Precision, ...]:
        return with_16_bit_score(precisions)

    @field_validator("precisions", "node_types", "bands", "futures", "api_prices")
    @classmethod
    def _names_differ(cls, entries: tuple[Any, ...]) -> tuple[Any, ...]:
        _refuse_repeats([entry.name.casefold() for entry in entries])
        return entries

    @field_validator("bands")
    @classmethod
    def _spell_names_alike(cls, bands: tuple[Band, ...], info: ValidationInfo) -> tuple[Band, ...]:
        precisions = [each.name for each in info.data.get("precisions", ())]
        node_types = [each.name for each in info.data.get("node_types", ())]
        return tuple(_respelled(band, precisions, node_types) for band in bands)

    @field_validator("bands")
    @classmethod
    def _wait_unranked(cls, bands: tuple[Band, ...], info: ValidationInfo) -> tuple[Band, ...]:
        """The priority that a deadline implies gives way to an engine that has none."""
        engine = info.data.get("engine")
        if not engine or has_feature(engine.name, engine.planned_version, Feature.PRIORITIES):
            return bands
        return tuple(
            band.model_copy(update={"priority": 0})
            if band.deadline_hours and band.priority == WAITING_PRIORITY
            else band
            for band in bands
        )


def _refuse_repeats(names: list[str]) -> None:
    if repeats := [index for index, name in enumerate(names) if name in names[:index]]:
        raise FindingsError([((n,), "is named twice", "rename or remove one") for n in repeats])


def _with_known_gpus(
    node_types: tuple[NodeType, ...], entries: tuple[OwnGpu, ...]
) -> tuple[NodeType, ...]:
    cards = [entry.resolved for entry in entries]
    known, findings = [], list[Finding]()
    for index, node_type in enumerate(node_types):
        try:
            known.append(node_type.model_copy(update={"gpu": gpu_name(node_type.gpu, cards)}))
        except BadValueError as bad:
            findings.append(((index, "gpu"), bad.message, bad.fix))
    if findings:
        raise FindingsError(findings)
    return tuple(known)


def _respelled(band: Band, precisions: list[str], node_types: list[str]) -> Band:
    measured = tuple(
        each.model_copy(
            update={
                "precision": known_precision(each.precision, precisions),
                "node_type": known_name(each.node_type, node_types),
            }
        )
        for each in band.measured
    )
    allowed = band.precisions and tuple(
        known_precision(name, precisions) for name in band.precisions
    )
    return band.model_copy(update={"precisions": allowed, "measured": measured})

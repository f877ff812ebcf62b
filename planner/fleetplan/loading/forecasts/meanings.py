"""What each figure of a forecast means, given every text in its file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fleetplan.inputs.refusal import quote
from fleetplan.inputs.text import name_key
from fleetplan.loading.forecasts.claims import Claim, Text, claims_of
from fleetplan.loading.forecasts.figures import Figure
from fleetplan.loading.forecasts.headings import DEMAND_HEADINGS, FIELD_OF_HEADING
from fleetplan.loading.forecasts.number_formats import Shown, shown_by
from fleetplan.loading.forecasts.sheet import Sheet
from fleetplan.loading.forecasts.terms import Kind
from fleetplan.loading.forecasts.units import Reading, WordingError, read_field, read_unit
from fleetplan.scenario.demand_file import DemandFile


@dataclass
class Meanings:
    sheet: Sheet
    figures: Sequence[Figure]
    shared_texts: Sequence[Text]
    options: DemandFile
    rhythm: str

    def readings(self) -> list[Reading]:
        by_figure = [self._own_claims(figure) for figure in self.figures]
        labelled = {claim[:2] for claims in by_figure for claim in claims if claim.is_applied}
        pairs = zip(self.figures, by_figure, strict=True)
        readings = [self._scaled_once(f, self._reading(f, claims, labelled)) for f, claims in pairs]
        _refuse_a_scale_on_two_units(readings)
        return readings

    def _reading(
        self, figure: Figure, of_figure: list[Claim], labelled: set[tuple[Kind, str | int]]
    ) -> Reading:
        """A title that names the units of several columns contradicts none of them."""
        labels = [text for text in figure.texts if text.role == "label"]
        for label in labels:
            if key := FIELD_OF_HEADING.get(name_key(label.words)):
                return read_field(key, [other for other in labels if other is not label])
        kinds = {claim.kind for claim in of_figure if claim.is_applied}
        shared = [c for c in self._shared_claims if c[:2] not in labelled or not _is_said(c, kinds)]
        return read_unit(of_figure, shared, self.options, self.rhythm)

    @cached_property
    def _bands(self) -> set[str]:
        return {name_key(figure.band) for figure in self.figures}

    @cached_property
    def _band_words(self) -> frozenset[str]:
        return frozenset(word for band in self._bands for word in band.split("_"))

    @cached_property
    def _shared_claims(self) -> list[Claim]:
        """A text that names some of the bands may be about those alone."""
        claims: list[Claim] = []
        for text in self.shared_texts:
            named = {band for band in self._bands if f"_{band}_" in f"_{name_key(text.words)}_"}
            is_partial = bool(named) and named != self._bands
            of_text = claims_of(text, self._band_words)
            claims += (
                [claim._replace(is_applied=False) for claim in of_text] if is_partial else of_text
            )
        return list(dict.fromkeys(claims))

    def _own_claims(self, figure: Figure) -> list[Claim]:
        texts = [*figure.texts, Text(self._shown(figure).words, figure.row.line, "label")]
        claims = [claim for text in texts for claim in claims_of(text, self._band_words)]
        # A column headed peak_rps keeps its name when a column of units gives it another time.
        times = [c for c in claims if c.kind == "per" and c.source.role == "label"]
        if len(times) == 2 and name_key(times[1].source.words) in DEMAND_HEADINGS:
            claims.remove(times[1])
        return claims

    def _shown(self, figure: Figure) -> Shown:
        if not self.sheet.number_formats:
            return Shown("", 1)
        place = figure.row.line, list(self.sheet.table.headings).index(figure.column)
        return shown_by(self.sheet.number_formats.get(place, ""))

    def _scaled_once(self, figure: Figure, reading: Reading) -> Reading:
        """A cell may hold its figure in full, though its heading says how it is shown."""
        cell, divisor = figure.row.cells[figure.column], self._shown(figure).divisor
        if not reading.scale:
            return reading
        if reading.scale.value == divisor:
            return reading._replace(scale=None)
        if divisor > 1 or re.search(r"\d ?([kmb]|bn|[km]i)$", cell, re.IGNORECASE):
            message = f"scales {quote(cell)} on line {figure.row.line}, which is scaled already"
            raise WordingError(reading.scale.source, message, "keep one of the two")
        return reading


def _is_said(claim: Claim, kinds: set[Kind]) -> bool:
    """Whether a figure's own texts, which claim these kinds, have settled what the claim says."""
    return claim.kind in kinds or (claim.kind == "level" and "per" in kinds)


def _refuse_a_scale_on_two_units(readings: list[Reading]) -> None:
    keys: dict[Claim, str] = {}
    for key, scale, *_ in readings:
        if scale and keys.setdefault(scale, key) != key:
            message = f"does not say whether it scales {keys[scale]} or {key}"
            raise WordingError(scale.source, message, "put it in the heading that it is for")

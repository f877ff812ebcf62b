"""Putting a forecast file's rows into the scenario, which then stands without the file."""

from contextlib import suppress

from pydantic import ValidationError

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.documents import Document, SectionT
from fleetplan.inputs.refusal import raise_problems
from fleetplan.loading.forecasts.future_names import FutureNames
from fleetplan.loading.forecasts.reader import ForecastFile, read_forecast
from fleetplan.loading.references import written_bands
from fleetplan.scenario import Band, Finance, Forecast
from fleetplan.scenario.demand_file import READING_OPTIONS
from fleetplan.scenario.forecast_table import table_findings
from fleetplan.scenario.futures import BASE
from fleetplan.scenario.limits import MOST_FUTURES


def inline_forecast(document: Document) -> None:
    """The file is read even where other sections are faulty, so that problems come together."""
    forecast = _if_sound(Forecast, document.values.get("forecast"))
    if forecast is None or forecast.file is None:
        return
    finance = _if_sound(Finance, document.values.get("finance", {}))
    start_month = (finance or Finance()).fiscal_year_start_month
    written = [band for _, band in written_bands(document)]
    bands = [band for band in (_if_sound(Band, each) for each in written) if band]
    all_sound = bands and len(bands) == len(written)
    names = [band.name for band in bands] if all_sound else [str(b.get("name")) for b in written]
    futures = FutureNames(_future_names(document), names)
    with document.reading(("forecast",)):
        read = read_forecast(document.locate(forecast.file), forecast, futures, start_month)
        if not all_sound or not finance:
            return
        _require_few_futures(read)
        if not futures.futures and ("futures",) not in document.overridden:
            _refuse_unlisted_futures(read)
        raise_problems(
            Problem(message, read.file, read.lines[index], fix=fix)
            for index, message, fix in table_findings(read.rows, bands, start_month)
        )
        rows = sorted(
            read.rows, key=lambda r: (r.month(start_month), r.period, names.index(r.band))
        )
        kept = forecast.model_dump(
            mode="json", exclude={"file", *READING_OPTIONS}, exclude_unset=True
        )
        document.values["forecast"] = kept | {"table": rows, "notes": read.notes}


def _future_names(document: Document) -> list[str]:
    futures = document.values.get("futures")
    listed = futures if isinstance(futures, list) else []
    return [
        str(each["name"]).strip() for each in listed if isinstance(each, dict) and each.get("name")
    ]


def _require_few_futures(read: ForecastFile) -> None:
    if (count := len({row.future or BASE for row in read.rows})) > MOST_FUTURES:
        message = f"holds {count:,} futures, over the limit of {MOST_FUTURES}"
        raise InputError(Problem(message, read.file, fix="keep those that the plan should weigh"))


def _refuse_unlisted_futures(read: ForecastFile) -> None:
    """No probability is guessed. `--set futures=null` asks for the base alone."""
    if any(row.future for row in read.rows):
        names = dict.fromkeys(row.future or BASE for row in read.rows)
        message = f"holds the futures {', '.join(names)}, and the scenario has no futures"
        fix = f"list each under futures, as in {{name: {BASE}, probability: 50%}}"
        raise InputError(Problem(message, read.file, fix=fix))


def _if_sound(section: type[SectionT], values: object) -> SectionT | None:
    """A faulty one is reported when the whole scenario is checked."""
    with suppress(ValidationError):
        return section.model_validate(values)
    return None

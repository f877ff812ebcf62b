"""The period of each figure in a forecast."""

from calendar import monthrange
from fractions import Fraction
from functools import cache

from fleetplan.inputs.dates import day_comes_first, month_starts_order
from fleetplan.inputs.quarters import first_month, is_fiscal
from fleetplan.inputs.refusal import BadValueError, quote, raise_problems
from fleetplan.loading.forecasts.claims import Text
from fleetplan.loading.forecasts.figures import Figure, Layout
from fleetplan.loading.forecasts.fiscal import calendar_periods
from fleetplan.loading.forecasts.headings import says_fiscal
from fleetplan.loading.forecasts.units import WordingError
from fleetplan.scenario.forecast import read_period
from fleetplan.units import MONTHS_PER_QUARTER, MONTHS_PER_YEAR


def dated_figures(layout: Layout, shared: list[Text], start_month: int) -> list[Figure]:
    """The figures, with each period under the name that the scenario knows it by."""
    figures = _with_periods_read(layout, list(layout.figures()))
    # What is said of one row or column cannot settle the calendar of all.
    of_figures = (
        text for figure in figures for text in figure.texts if not _is_a_dated_comment(text)
    )
    texts = dict.fromkeys(text._replace(role="aside") for text in of_figures)
    texts |= dict.fromkeys(_years(layout, figures))
    names = calendar_periods({f.period for f in figures}, [*shared, *texts], start_month)
    return [figure._replace(period=names[figure.period]) for figure in figures]


@cache
def days_per_month(period: str, start_month: int) -> Fraction:
    if "Q" not in period:
        return Fraction(monthrange(int(period[:4]), int(period[5:7]))[1])
    first = first_month(period, start_month)
    months = (divmod(first + n, MONTHS_PER_YEAR) for n in range(MONTHS_PER_QUARTER))
    return Fraction(sum(monthrange(year, n + 1)[1] for year, n in months), MONTHS_PER_QUARTER)


def _is_a_dated_comment(text: Text) -> bool:
    """A note such as "in the FY28 budget" says nothing of how the periods are named."""
    return text.role == "remark" and any(map(str.isdigit, text.words))


def _with_periods_read(layout: Layout, figures: list[Figure]) -> list[Figure]:
    table, column = layout.sheet.table, layout.columns.period
    rows = {figure.period: figure.row for figure in reversed(figures)}
    if (day_first := day_comes_first(rows)) is None:
        day_first = month_starts_order(rows)
    periods, problems = {}, []
    for text, row in reversed(rows.items()):
        try:
            periods[text] = read_period(text, day_first)
        except BadValueError as bad:
            problems.append(table.problem(row if column else None, "period", bad.message, bad.fix))
    raise_problems(sorted(problems, key=lambda problem: problem.line or 0))
    return [figure._replace(period=periods[figure.period]) for figure in figures]


def _years(layout: Layout, figures: list[Figure]) -> list[Text]:
    """What a column of years says, beside periods that have a year of their own."""
    if not (column := layout.columns.year):
        return []
    texts = {}
    for figure in (figure for figure in figures if figure.row.cells[column]):
        year = figure.row.cells[column]
        text = Text(f"{layout.sheet.table.headings[column]} {year}", figure.row.line, "aside")
        is_plain = year.isdigit() and not says_fiscal(column) and not is_fiscal(figure.period)
        if is_plain and not figure.period[:4].endswith(year):
            raise WordingError(text, f"disagrees with {quote(figure.period)}", "mend either")
        texts[year] = text
    return list(texts.values())

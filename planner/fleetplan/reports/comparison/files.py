"""The files that a comparison is written as."""

import shlex
from pathlib import Path

from fleetplan.questions.comparison import Comparison
from fleetplan.reports.comparison.cases import HEADINGS, case_rows, risk_sources
from fleetplan.reports.comparison.charts import charts_of, figures_of
from fleetplan.reports.comparison.sheets import comparison_sheets
from fleetplan.reports.comparison.table import comparison_rows
from fleetplan.reports.comparison.text import comparison_text, comparison_warnings, with_keys_named
from fleetplan.reports.formats import sentence
from fleetplan.reports.phrases import model_names
from fleetplan.reports.rendering import render
from fleetplan.reports.workbook.xlsx import as_xlsx
from fleetplan.saving import kinds
from fleetplan.saving.guard import save
from fleetplan.text_tables import visible


def save_comparison(result: Comparison, folder: Path) -> list[Path]:
    """The page and the workbook, both or neither."""
    contents: dict[str, str | bytes] = {
        "comparison.html": comparison_page(result),
        "comparison.xlsx": as_xlsx(comparison_sheets(result)),
    }
    save(folder, {name: (kinds.COMPARISON[name], content) for name, content in contents.items()})
    return [folder / name for name in contents]


def comparison_page(result: Comparison) -> str:
    named, text = with_keys_named(result), comparison_text(result)
    starts_with_a_name = text.headline.startswith(tuple(option.name for option in named.options))
    scenarios = [option.plan.scenario for option in result.options if option.plan]
    context: dict[str, object] = {
        "result": result,
        "text": text,
        "headline": text.headline if starts_with_a_name else sentence(text.headline),
        "models": sorted({name for scenario in scenarios for name in model_names(scenario)}),
        "figures": list(figures_of(named)),
        "charts": list(charts_of(named)),
        "warnings": [f"{warning}." for warning in comparison_warnings(result)],
    }
    if result.is_of_cases:
        sources = [(name, why, shlex.quote(case)) for name, why, case in risk_sources(result)]
        context |= {"headings": HEADINGS, "rows": list(case_rows(result)), "sources": sources}
    else:
        context["rows"] = [row for row in comparison_rows(result, result.options) if any(row[1:])]
    return visible(render("fleetplan.reports", "comparison.html", context))

"""Filling in a package's templates. HTML is escaped by default; other forms name their filter."""

import shlex
from collections.abc import Mapping
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from fleetplan.plans import words
from fleetplan.reports import formats, phrases
from fleetplan.text_tables import RIGHT

TEMPLATE_SUFFIX = ".jinja"


def render(package: str | None, name: str, context: Mapping[str, object]) -> str:
    return _environment(package).get_template(name + TEMPLATE_SUFFIX).render(context)


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=lambda name: ".html" in (name or ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "md": formats.markdown_text,
        "shell": shlex.quote,
        "around_amounts": formats.around_amounts,
        "whole": formats.whole,
        "figure": formats.figure,
        "percent": formats.percent,
    }
    environment.globals |= {
        "RIGHT": RIGHT,
        "counted": words.counted,
        "failure_words": words.failure_words,
        "board_words": phrases.board_words,
        "precision_words": phrases.precision_words,
    }
    return environment

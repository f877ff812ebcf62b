"""The scenario that a survey gives."""

import hashlib
import math
import os
from pathlib import Path
from typing import Any

from fleetplan.logs import template
from fleetplan.logs.statistics import BandStatistics
from fleetplan.logs.summary import is_long, summary_of
from fleetplan.logs.survey import Survey
from fleetplan.saving.guard import require_file_replaceable, save, unused_name
from fleetplan.saving.kinds import TRAFFIC, Kind

DIGEST_LENGTHS = (8, 64)  # of the digest in a summary's name: the long one if the short is taken


def check_target(target: Path, source: Path | None, force: bool) -> None:
    """Refuse to overwrite the file that is read, or work that someone has done."""
    require_file_replaceable(target, template.draft_kind(force), [source] if source else [])


def write_scenario(
    survey: Survey, target: Path, summary: bool = False, force: bool = False
) -> list[Path]:
    """Write the draft, and return the paths with the scenario last.

    A long log always gets a summary.
    """
    files: dict[str, tuple[Kind, str | bytes]] = {}
    if summary or is_long(survey):
        content = summary_of(survey)
        name = _summary_path(target, content).name
        files[name] = TRAFFIC, content
        trace = {"file": name, "tick_s": 0}
    else:
        trace = {
            "file": _relative(survey.path, target),
            **survey.options.model_dump(exclude_none=True),
        }
    longest = max(band.total_tokens["max"] for band in survey.bands)
    text = template.scenario_text(
        survey.path.name,
        template.placeholder_model(longest),
        (_band(survey, band, trace) for band in survey.bands),
        template.day_text(survey.hours_from, survey.time_zone) if survey.profiles else "",
    )
    files[target.name] = template.draft_kind(force), text
    save(target.parent, files, [survey.path])
    return [target.parent / name for name in files]


def _band(survey: Survey, band: BandStatistics, trace: dict[str, Any]) -> str:
    lines = [
        f"# {band.request_share:.0%} of the requests and {band.token_share:.0%} of the tokens; "
        f"{band.peak_rps:.3g} requests/s in the busiest 60 s",
        f"trace: {template.flow(trace if len(trace) > 1 else trace['file'])}",
    ]
    if band.edges:
        lines.append(f"edges: {template.flow(band.edges.model_dump(exclude_none=True))}")
    if profile := survey.profiles.get(band.name):
        lines += profile.lines
    if survey.sessions:
        lines.append(f"prefix_hit_rate: auto  # simulated; at most {band.prefix_reuse:.0%}")
    elif band.prefix_reuse:
        share = math.floor(band.prefix_reuse * 100)
        lines.append(f"# prefix_hit_rate: {share}%  # as in the log; a fleet's caches may hit less")
    return template.band_text(band.name, lines, band.input_tokens["p99"])


def _summary_path(target: Path, content: bytes) -> Path:
    """A name that holds no other traffic, since a copy of an earlier draft may still use it."""
    digest = hashlib.sha256(content).hexdigest()
    tags = ("", *(f"-{digest[:length]}" for length in DIGEST_LENGTHS))
    return unused_name((target.parent / f"{target.stem}-traffic{t}.csv.gz" for t in tags), content)


def _relative(log_path: Path, target: Path) -> str:
    """The log's path, made relative where it shares a folder with the draft, so both can move."""
    log_path, folder = log_path.resolve(), target.parent.resolve()
    shared = set(log_path.parents) & {folder, *folder.parents}
    return Path(os.path.relpath(log_path, folder) if len(shared) > 1 else log_path).as_posix()

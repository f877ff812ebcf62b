"""The kinds of file that fleetplan writes, and how each is told from a user's file of its name."""

import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

PLAN_FILE = "plan.json"
NO_FLEET_FILE = "infeasible.json"
SEAL = "# Written by `fleetplan {}`, which replaces it only while it is unedited ({}).\n"
SEAL_DIGITS = 8


@dataclass(frozen=True)
class Kind:
    name: str
    recognises: Callable[[bytes], bool]
    """By content alone, for a file with no receipt: one that was copied, or that 1.0.0 wrote."""
    has_receipt: bool = True
    """Whether its digest is noted beside it, which is how a later edit is told."""
    fix: str = "move it away, or choose another place with -o"


def sealed(text: str, command: str = "bands") -> str:
    """The text under a first line that shows whether the rest has been edited."""
    return SEAL.format(command, hashlib.sha256(text.encode()).hexdigest()[:SEAL_DIGITS]) + text


def _sealed_by(command: str) -> Callable[[bytes], bool]:
    def is_sealed(content: bytes) -> bool:
        text = content.decode(errors="replace")
        return text == sealed(text.partition("\n")[2], command)

    return is_sealed


def _holds(pattern: str) -> Callable[[bytes], bool]:
    return lambda content: bool(re.search(pattern.encode(), content))


def _table(headings: str) -> Kind:
    """A table with no rows has no headings either."""
    return Kind("a plan's table", _holds(f"\\A\ufeff({headings}|\n\\Z)"))


def _is_workbook_with(sheet: str, content: bytes) -> bool:
    """Ours has a fixed date, which any program that saves it again changes."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as book:
            dates, titles = book.read("docProps/core.xml"), book.read("docProps/app.xml")
    except (zipfile.BadZipFile, zlib.error, KeyError):
        return False
    return b">2000-01-01T00:00:00Z</dcterms:modified>" in dates and f">{sheet}<".encode() in titles


def _is_manifests(content: bytes) -> bool:
    """Ours hold no comment, and no object without our label."""
    has_comment = re.search(rb"(^|\s)#", content)
    documents = content.split(b"\n---\n")
    return not has_comment and all(
        b"/managed-by: fleetplan\n" in document for document in documents
    )


# An edited plan may be replaced like any other, because it is kept in earlier/.
PLAN = Kind("a plan", _holds(r'"format"\s*:\s*"fleetplan\.plan/'), has_receipt=False)
NO_FLEET = Kind(
    "a plan with no fleet",
    _holds(r'"format": "fleetplan\.plan/1",\n "status": "infeasible"'),
    has_receipt=False,
)
MODEL = Kind(
    "a model for a solver",
    _holds(r"\A[\\*] .The fleet of \S+ The objective is its cost for the quarter"),
    fix="move it away, or name another file",
)
REPORTS = {
    "report.html": Kind("a report", _holds(r"<p>Made by fleetplan from the plan\.json whose")),
    "plan.xlsx": Kind("a plan's workbook", partial(_is_workbook_with, "Assumptions")),
    "summary.md": Kind(
        "a plan's summary",
        _holds(
            r"(?s)\A# [^\n]*\n\n\*\*(No fleet can do it\.\*\*|.*?\n## Fleet and cost\n)"
            r"(\n(## (Precisions|Futures|Notes)|[|-][^\n]*|))*\Z"
        ),
    ),
    "quarters.csv": _table("period,fiscal_year,nodes_.*,gpus_used,gpus_free,utilisation,"),
    "fiscal_years.csv": _table("fiscal_year,cost_discounted,cost_amortised,"),
    "levels.csv": _table("period,level,hours_per_week,when,nodes_"),
    "orders.csv": _table(
        "period,ready,node_type,offer,count,kind,last_period,cash_per_node(,(payment|hourly)_\\w+)*\n"
    ),
    "pools.csv": _table("period,(level,)?name,node_type,precision,tp,pp,replicas,bands,"),
    "placement.csv": _table("period,(level,)?node_type,count,replicas,zone(,nodes_per_replica)?\n"),
    "checks.csv": _table("period,(level,)?state,band,pool,metric,percentile,value,limit,"),
    "band_costs.csv": _table("period,band,cost,rate,requests,tokens,"),
    "precisions.csv": _table("name,status,chosen,total,lower_bound,"),
    "options.csv": _table("option,total,cash,extra_cost,gap\n"),
    "limits.csv": _table("key,unit,period,stated,needed,price,"),
    "rejected.csv": _table("node_type,precision,tp,pp,model,bands,cause,reason(,ep)?\n"),
}
COMPARISON = {
    "comparison.html": Kind("a comparison", _holds(r"<p>Made by fleetplan compare\.")),
    "comparison.xlsx": Kind("a comparison's workbook", partial(_is_workbook_with, "In words")),
}
BUNDLE = {
    "README.md": Kind("an export's README", _holds(r"\A# .*\n\nWritten by `fleetplan export`")),
    "benchmark.sh": Kind("a benchmark", _holds(r"\A#!.*\n# The acceptance benchmark of one pool")),
    "serve.sh": Kind("a script that serves", _holds(r"\A#!.*\n# .* as fleetplan simulated it")),
    "kubernetes.yaml": Kind("manifests", _is_manifests),
    "apply.sh": Kind("a script that applies", _holds(r"\A#!.*\n# Moves a cluster to kubernetes")),
    "route.sh": Kind("a script that routes", _holds(r"\A#!.*\n# Starts a pool's router in front")),
    "gateway.yaml": Kind("a gateway's routes", _holds(r"\A[^#]*\n  name: \S+--band\n[^#]*\Z")),
    "gateway": Kind("a level's routes", _is_manifests),
    "schedule.yaml": Kind("a schedule", _is_manifests),
    "alerts.yaml": Kind("alert rules", _holds(r"\A# Alert rules for Prometheus, written by `fl")),
    "routing.yaml": Kind("a routing table", _holds(r"\Aperiod: .*\nwithin_a_pool:\n")),
    "send_traffic.py": Kind("a benchmark's client", _holds(r"\A...Sends a band's requests as")),
    "scripts": Kind("a benchmark's script", _holds(r'\A\{"prompt_tokens":\d+,.*"path":\[')),
    "requests": Kind(
        "a benchmark's requests",
        _holds(r'\A\{"timestamp":[\d.]+,"input_length":\d+,"output_length":\d+,"hash_ids":\['),
    ),
}
PROFILE = Kind("a calibrated profile", _holds(r"\A# Written by `fleetplan calibrate`"))
REFITTED_PROFILE = Kind("a refitted profile", _holds(r"\A# Written by `fleetplan refit`"))
PLOT = Kind("a plot of errors", _holds(r"\A<svg .*Predicted \(up\) against measured \(across\)"))
PREDICTIONS = Kind(
    "predictions",
    _holds(r"\A.*,pred_ttft_mean_ms,((pred_\w+|safe_\w+|evidence|margin),)*pred_note\n"),
)
DRAFT = Kind(
    "an unedited draft",
    _sealed_by("bands"),
    has_receipt=False,
    fix="name another file, or add --force",
)
ROLLED = Kind("a rolled scenario", _sealed_by("roll"), has_receipt=False, fix="name another file")
ROLLED_PROFILE = Kind("a rolled plan's profile", lambda _: False, has_receipt=False)
"""Never replaced, since an earlier quarter's scenario may still name it."""
ANY_SCENARIO = Kind("a scenario", _holds(r"(?m)^bands\s*:"), has_receipt=False)
"""What `bands --force` may replace."""
SIZED = Kind("an unedited scenario", _sealed_by("size"), has_receipt=False, fix="name another file")
STARTER = Kind("a starter", lambda _: False, has_receipt=False, fix="name another folder")
TRAFFIC = Kind("a log's summary", lambda _: False, has_receipt=False)
"""Never replaced, since a copy of any draft may still name it."""

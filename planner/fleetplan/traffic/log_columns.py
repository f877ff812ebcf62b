"""The columns of one log that are read, and the part that each plays."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from fleetplan.errors import InputError, Problem, suggest
from fleetplan.inputs.refusal import quote, raise_problems
from fleetplan.inputs.streams import Stream
from fleetplan.scenario.trace_source import NO_COLUMN, LogOptions
from fleetplan.traffic import column_names
from fleetplan.traffic.column_names import Headings, first_named, named, squeezed, token_counts
from fleetplan.traffic.formats import (
    BAILIAN,
    LINK_COLUMNS,
    SESSION_COLUMN,
    SUMMARY_COLUMNS,
    SUMMARY_NAME,
    LogFormat,
    recognise,
)
from fleetplan.traffic.outcomes import Report
from fleetplan.traffic.usage import PART_WORDS, Part

USUAL_NAMES = {
    "time": column_names.TIME_NAMES,
    "input": column_names.INPUT_NAMES,
    "output": column_names.OUTPUT_NAMES,
}
REPORT_NAMES = {
    Report.STATUS: column_names.STATUS_NAMES,
    Report.SUCCESS: column_names.SUCCESS_NAMES,
    Report.ERROR: column_names.ERROR_NAMES,
    Report.CACHE_HIT: column_names.CACHE_HIT_NAMES,
    Report.KIND: column_names.KIND_NAMES,
}
MOST_HEADINGS_LISTED = 12


@dataclass(frozen=True)
class LogColumns:
    """Column keys, and what the format implies."""

    format: LogFormat
    headings: Headings
    time: str
    inputs: list[str]
    """A row's prompt is in the first of these that it fills, since a log may mix APIs."""
    outputs: list[str]
    label: str | None
    is_summary: bool = False
    """Whether `bands` wrote it, so that its rows are requests whatever their figures do."""
    parts: dict[str, Part] = field(default_factory=dict)
    reports: dict[str, Report] = field(default_factory=dict)
    total: str | None = None
    is_total_vague: bool = False
    """If so, it is believed only in rows whose parts add up to it."""
    holds_spans: bool = False
    """Whether its rows are a tracer's spans, of which only some call a model."""
    model: str | None = None
    count: str | None = None
    request_id: str | None = None
    session: str | None = None
    turn: str | None = None
    conversation: str | None = None
    """`session`, if its rows are the turns of one conversation, and not just one sender's."""
    hashes: str | None = None
    links: tuple[str, ...] = ()
    """A summary's columns that say what each request reuses."""

    @property
    def prefix_keys(self) -> list[str]:
        """Those that say which prompts repeat. They are read only to follow the prefixes."""
        return [key for key in (self.conversation, self.hashes, *self.links) if key]

    @property
    def keys(self) -> list[str]:
        lengths = (*self.inputs, *self.outputs, *self.parts, self.total, self.count)
        names = (self.label, *self.reports, self.model, self.request_id, self.session, self.turn)
        return list(dict.fromkeys(key for key in (self.time, *lengths, *names) if key))

    def is_named(self, key: str | None, names: tuple[str, ...]) -> bool:
        return key in named(self.headings, names)


def is_log_header(options: LogOptions, keys: list[str]) -> bool:
    names = [options.input_column] if options.input_column else column_names.INPUT_NAMES
    endings = tuple(map(squeezed, names))  # A nested column's key starts with its parent's.
    return len(keys) >= len(USUAL_NAMES) and any(squeezed(key).endswith(endings) for key in keys)


def find_columns(stream: Stream, options: LogOptions, label: str | None, file: str) -> LogColumns:
    headings = stream.headings
    if summary := _summary_columns(headings, options, label, file):
        return summary
    roles = (*USUAL_NAMES, "id", "session")
    stated = {role: getattr(options, f"{role}_column") for role in roles}
    stated = {role: name for role, name in stated.items() if name != NO_COLUMN} | {"label": label}
    found = {
        role: named(headings, [name])[:1] if name else named(headings, USUAL_NAMES.get(role, ()))
        for role, name in stated.items()
    }
    raise_problems(
        _no_column(role, name, headings, file)
        for role, name in stated.items()
        if not found[role] and (name or role in USUAL_NAMES)
    )
    main = tuple(found[role][0] for role in USUAL_NAMES)
    if len(set(main)) < len(USUAL_NAMES):
        raise InputError(Problem("one column is named for two things", file, fix="name three"))
    inputs, outputs = (
        [first, *(key for key in rest if "token" in key and key not in main)]
        for first, *rest in (found["input"], found["output"])
    )
    label_key = next(iter(found["label"]), None)
    log_format = recognise(main, headings, stream.first_row)
    columns = LogColumns(log_format, headings, main[0], inputs, outputs, label_key)
    columns = replace(columns, hashes=first_named(headings, column_names.HASH_NAMES))
    others = {
        key: text
        for key, text in headings.items()
        if key not in (main[0], *inputs, *outputs)
        and not isinstance(stream.first_row.get(key), list | dict)
    }
    return _with_others(columns, others, options)


def _summary_columns(
    headings: Headings, options: LogOptions, label: str | None, file: str
) -> LogColumns | None:
    """A summary's last column is only ever a label, though it be called `status`."""
    keys, width = tuple(headings), len(SUMMARY_COLUMNS)
    if options.model_dump(exclude_none=True) != {"tick_s": 0}:
        return None
    links = LINK_COLUMNS if keys[width : width + len(LINK_COLUMNS)] == LINK_COLUMNS else ()
    session = SESSION_COLUMN if links and SESSION_COLUMN in keys else None
    rest = tuple(key for key in keys[width:] if key not in (*links, session))
    label_keys = tuple(named(headings, [label])[-1:] if label else ())
    is_labelled = rest == label_keys or (not label and Path(file).match(SUMMARY_NAME))
    if keys[:width] != SUMMARY_COLUMNS or not is_labelled or (label and not label_keys):
        return None
    time, inputs, outputs = SUMMARY_COLUMNS
    log_format = recognise(SUMMARY_COLUMNS, headings, {})
    label_key = label_keys[0] if label_keys else None
    columns = LogColumns(
        log_format, headings, time, [inputs], [outputs], label_key, is_summary=True
    )
    return replace(columns, links=links, conversation=session)


def _with_others(columns: LogColumns, others: Headings, options: LogOptions) -> LogColumns:
    parts: dict[str, Part] = {}
    for part, words in PART_WORDS.items():
        keys = _nearest(token_counts(others, words), columns)
        parts |= {key: part for key in keys if key not in parts}
    reports = {
        key: kind
        for kind, names in REPORT_NAMES.items()
        for key in column_names.statuses(others, names)
    }
    at_top = {key: text for key, text in others.items() if "." not in text}
    request_ids = named(others, column_names.REQUEST_ID_NAMES) + named(
        at_top, column_names.VAGUE_ID_NAMES
    )
    totals = _nearest(named(others, column_names.TOTAL_NAMES), columns)
    vague_totals = named(at_top, column_names.VAGUE_TOTAL_NAMES) if parts else []
    holds_spans = bool(named(others, ["span_id"]))
    conversations = named(others, column_names.CONVERSATION_NAMES)
    # Bailian's `chat_id` is one turn's, so its hashes tell the sessions.
    chats = [] if columns.format.name == BAILIAN.name else conversations
    sessions = [
        *conversations,
        *named(others, column_names.SENDER_NAMES),
        *(key for key in at_top if key.endswith("_id") and key not in request_ids[:1]),
        *named(others, column_names.MODEL_NAMES),
    ]
    return replace(
        columns,
        parts=parts,
        reports=reports | dict.fromkeys(column_names.error_details(others), Report.ERROR),
        total=next(iter(totals + vague_totals), None),
        is_total_vague=not totals,
        holds_spans=holds_spans,
        model=first_named(others, column_names.MODEL_NAMES) if parts or holds_spans else None,
        count=None if options.counts else first_named(at_top, column_names.COUNT_NAMES),
        request_id=_chosen(options.id_column, request_ids, columns.headings),
        session=_chosen(options.session_column, sessions, columns.headings),
        conversation=_chosen(options.session_column, chats, columns.headings),
        turn=first_named(others, column_names.TURN_NAMES),
    )


def _chosen(stated: str | None, usual: list[str], headings: Headings) -> str | None:
    if stated == NO_COLUMN:
        return None
    return first_named(headings, [stated]) if stated else next(iter(usual), None)


def _nearest(keys: list[str], columns: LogColumns) -> list[str]:
    """Where a row holds several sets of counts, those of the set that is read, if it has any."""
    parents = {key: text.rpartition(".")[0] for key, text in columns.headings.items()}
    read_set = parents[columns.inputs[0]]
    sets = {parents[key] for key in named(columns.headings, column_names.INPUT_NAMES)}
    foreign = tuple(f"{parent}." for parent in sets if parent and not read_set.startswith(parent))
    return [key for key in keys if not columns.headings[key].startswith(foreign)] or keys


def _no_column(role: str, name: str | None, headings: Headings, file: str) -> Problem:
    if name:
        return Problem(f"has no column {quote(name)}", file, fix=suggest(name, headings.values()))
    listed = ", ".join(map(quote, list(headings.values())[:MOST_HEADINGS_LISTED]))
    return Problem(
        f"has no {role} column that is recognised, among {listed}",
        file,
        fix=f"name it with --{role}-column (in a scenario, the trace's {role}_column)",
    )

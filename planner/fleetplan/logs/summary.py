"""A log cut down to what sizes a fleet: every request's time, lengths and reuse."""

import gzip
import io

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from fleetplan.logs.survey import Survey
from fleetplan.traffic.formats import LINK_COLUMNS, SESSION_COLUMN, SUMMARY_COLUMNS
from fleetplan.traffic.prefix_tree import PrefixTree
from fleetplan.traffic.trace import CHUNK_REQUESTS, CLOCK_DECIMALS
from fleetplan.units import SECONDS_PER_HOUR

LONGEST_UNSUMMARISED_S = 3 * SECONDS_PER_HOUR
QUICKEST = 1  # The next levels of gzip take several times as long, to save a tenth.


def is_long(survey: Survey) -> bool:
    """Such a log is slow to read for every plan, and may soon be rotated away."""
    return bool(survey.windows) or survey.log.span_s > LONGEST_UNSUMMARISED_S


def summary_of(survey: Survey) -> bytes:
    """The log as gzipped CSV, with times from 0 and the column that it was split by."""
    log, content = survey.log, io.BytesIO()
    labels = pa.array(log.labels, pa.string())
    links = _links(log.tree) if log.tree and survey.sessions else {}
    names = [*SUMMARY_COLUMNS, *links, *filter(None, [survey.column])]
    with gzip.GzipFile(fileobj=content, mode="wb", compresslevel=QUICKEST, mtime=0) as file:
        for first in range(0, len(log.arrival_s), CHUNK_REQUESTS):
            rows = slice(first, first + CHUNK_REQUESTS)
            times_s = (log.arrival_s[rows] - log.arrival_s[0]).round(CLOCK_DECIMALS)
            columns = [times_s, log.input_tokens[rows], log.output_tokens[rows]]
            columns += [column[rows] for column in links.values()]
            if survey.column:
                columns.append(labels.take(log.label_codes[rows]))
            options = pyarrow.csv.WriteOptions(include_header=first == 0)
            pyarrow.csv.write_csv(pa.table(columns, names), file, options)
    return content.getvalue()


def _links(tree: PrefixTree) -> dict[str, NDArray[np.int32]]:
    """Rows and sessions are numbered from 1, so no hash or id of the log's is kept."""
    row, tokens = LINK_COLUMNS
    links = {row: tree.sources + 1, tokens: tree.turns["reused_tokens"]}
    return links | {SESSION_COLUMN: tree.turns["session"] + 1} if tree.has_session_ids else links

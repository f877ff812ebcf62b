"""CSV and its kin: where the table starts, what parts its cells, and which lines are rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetplan.inputs.grids import DELIMITERS, LINES_SNIFFED, csv_rows, guess_delimiter, split_lines
from fleetplan.inputs.refusal import raise_problems
from fleetplan.inputs.streams.blocks import Block, Stream, text_block
from fleetplan.inputs.streams.csv_batches import Batch, csv_batches
from fleetplan.inputs.streams.long_text import LONGEST_LINE, RUN_CHARACTERS, LongText
from fleetplan.inputs.tables import HeaderTest, column_keys, find_header, is_aside, too_wide
from fleetplan.inputs.text import name_key

SPACE = " "
LONGEST_HEADER_CHARACTERS = 20_000
CELLS_A_BLOCK = 1000  # Arrow needs room for a whole row, and reads 32 blocks ahead.
_PADDING = re.compile(r"^ +| +$|(?<= ) +", re.MULTILINE)
_DATE_AND_TIME = re.compile(r'(?<!")(\b\d{4}-\d\d-\d\d) (?=\d\d:\d\d)')


def csv_stream(text: LongText, is_header: HeaderTest, share: Callable[[], float]) -> Stream:
    delimiter = _delimiter(text.head, is_header)
    head = _unpadded(text.head, delimiter)
    head += '"' * (head.count('"') % 2)  # The head may end inside a quoted prompt.
    top = list(islice(split_lines(head, delimiter, text.file), LINES_SNIFFED)) or [(1, [""])]
    header_line, header = top[find_header(top, is_header)]
    keys = column_keys(header, text.file, header_line)
    below = head.split("\n", header_line - 1)[-1]
    widths = Counter(map(len, islice(csv_rows(below, delimiter), LINES_SNIFFED)))
    width = max((w for w in widths if w >= len(keys)), key=widths.__getitem__, default=len(keys))
    longest_cell = max(len(cell) for _, cells in top for cell in cells)
    size = min(max(CELLS_A_BLOCK * longest_cell, RUN_CHARACTERS), LONGEST_LINE)

    def blocks(wanted: list[str]) -> Iterator[Block]:
        pieces = (_unpadded(run, delimiter) for _, run in text.runs(size))
        for batch in csv_batches(pieces, delimiter, width, header_line, text.file):
            yield _block(batch, header, keys, wanted, text.file)

    return Stream(dict(zip(keys, header, strict=True)), {}, blocks, share, delimiter in ", ")


def _delimiter(head: str, is_header: HeaderTest) -> str:
    """A header that is known settles it, whatever the prompts and labels below it hold."""
    top = head.split("\n", LINES_SNIFFED)[:LINES_SNIFFED]
    lines = [line[:LONGEST_HEADER_CHARACTERS] for line in top]
    for delimiter in DELIMITERS + SPACE:
        if delimiter == SPACE:  # Headings between commas may hold spaces too.
            lines = [line for line in lines if set(DELIMITERS).isdisjoint(line)]
        split = (line.split(delimiter) for line in lines if delimiter in line)
        if any(is_header([name_key(cell) for cell in cells]) for cells in split):
            return delimiter
    return guess_delimiter(head, DELIMITERS + SPACE)


def _unpadded(text: str, delimiter: str) -> str:
    """Removes the spaces that line columns up, where Arrow would take them for content."""
    if delimiter == SPACE:
        return _DATE_AND_TIME.sub(r"\1T", _PADDING.sub("", text))
    if '"' in text and ' "' in text:
        return re.sub(f'{re.escape(delimiter)} +"', f'{delimiter}"', text)
    return text


def _block(batch: Batch, header: list[str], keys: list[str], wanted: list[str], file: str) -> Block:
    """The batch's rows in order of line, without totals, remarks and repeated headers."""
    leading = keys.index(wanted[0])
    # Texts that start with a digit sort from "0" up to ":". A regular expression is far slower.
    texts = batch.columns[leading]
    is_plain = pc.and_(pc.greater_equal(texts, "0"), pc.less(texts, ":"))
    for unnamed in batch.columns[len(keys) :]:
        is_plain = pc.and_(is_plain, pc.equal(unnamed, ""))
    columns = {key: batch.columns[keys.index(key)] for key in wanted}
    if not is_plain.false_count and not batch.misfits:
        return Block(columns, batch.lines)
    plain = is_plain.to_numpy(zero_copy_only=False)
    others = [*batch.misfits, *batch.rows(np.flatnonzero(~plain))]
    kept = [line for line in others if _is_row(line[1], header, leading)]
    raise_problems(too_wide(line, header, file) for line in kept if len(line[1]) > len(keys))
    rest = text_block([(n, dict(zip(keys, cells, strict=False))) for n, cells in kept], wanted)
    lines = np.append(batch.lines[plain], np.array(rest.lines, np.int64))
    order = np.argsort(lines)

    def merged(key: str) -> Any:
        return pa.concat_arrays([columns[key].filter(is_plain), rest.columns[key]]).take(order)

    return Block({key: merged(key) for key in wanted}, lines[order])


def _is_row(cells: list[str], header: list[str], leading: int) -> bool:
    is_plain = len(cells) > max(leading, 1) and cells[leading][:1].isdigit()
    return is_plain or not is_aside(cells, header)

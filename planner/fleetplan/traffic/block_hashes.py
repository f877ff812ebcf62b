"""What each request reuses, from the hashes of its prompt's blocks."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetplan.traffic.cells import BLANKS, Cells, name_hashes
from fleetplan.traffic.prefix_tree import NO_SOURCE, Links
from fleetplan.traffic.rows import NEARLY_ALL, Tokens, share
from fleetplan.traffic.splitmix import GOLDEN_STEP, mixed

Hashes = NDArray[np.uint64]
Counts = NDArray[np.int64]

USUAL_BLOCK_TOKENS = tuple(2**power for power in range(14))
_HASH = r"""["']?-?[\w+/=:-]+["']?"""
_HASHES = rf"\s*({_HASH}([\s,;|]+{_HASH})*)?\s*"
_LIST = rf"^(\[{_HASHES}\]|{_HASHES})$"
_FIX = "write each prompt's hashes as a list of whole numbers or words, such as [17, 4, 52]"


def read_hashes(cells: Cells) -> tuple[Hashes, Counts]:
    """The hashes of all the rows, end to end, and how many each row has.

    Each is made to depend on all before it, since equal blocks after unequal ones are no hit.
    """
    lists = cells.values if _is_list(cells.values.type) else _split(cells)
    counts = pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)
    blocks = pc.list_flatten(lists)
    if len(blocks) and (blocks.null_count or not _is_whole_or_text(blocks.type)):
        is_bad = np.asarray(blocks.is_null()) if blocks.null_count else np.ones(len(blocks), bool)
        row = int(np.repeat(np.arange(len(counts)), counts)[is_bad.argmax()])
        raise cells.error(row, "has a hash that is neither a whole number nor a word", _FIX)
    sums = mixed(mixed(_numbers(blocks)) + _places(counts).astype(np.uint64) * GOLDEN_STEP).cumsum()
    before = np.append(np.uint64(0), sums)[counts.cumsum() - counts]
    return sums - np.repeat(before, counts), counts


def block_size(inputs: Tokens, counts: Counts) -> int | None:
    """The tokens that one hash stands for, whether or not a last, partial block has one."""
    tokens, counts = inputs[counts > 0], counts[counts > 0]
    longest = tokens.argmax()
    sizes = (
        *USUAL_BLOCK_TOKENS,
        *(round(tokens[longest] / (counts[longest] - n)) for n in (0, 0.5)),
    )
    fits = {size: share(np.abs(counts - tokens / size) < 1) for size in sizes if size}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] >= NEARLY_ALL else None


def links_of_hashes(
    hashes: Hashes, firsts: Counts, counts: Counts, inputs: Tokens, block_tokens: int
) -> Links:
    """The requests are in order of time. Each has `counts` of the hashes, from `firsts` on."""
    counts = np.minimum(counts, -(-inputs // block_tokens))
    rows = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    senders = rows[_first_places(hashes[np.repeat(firsts, counts) + _places(counts)])]
    hits = np.bincount(rows[senders < rows], minlength=len(counts))
    links = Links(np.full(len(counts), NO_SOURCE, np.int32), np.zeros(len(counts), np.int32))
    reusing = np.flatnonzero(hits)
    sources = links.source[reusing] = senders[(counts.cumsum() - counts + hits - 1)[reusing]]
    shorter = np.minimum(inputs[reusing], inputs[sources])
    links.reused_tokens[reusing] = np.minimum(hits[reusing] * block_tokens, shorter)
    return links


def _first_places(hashes: Hashes) -> NDArray[np.int32]:
    """Where each hash first stands. Sorting takes far less memory than a hash table would."""
    order = np.argsort(hashes).astype(np.int32)
    hashes.sort()
    starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)])
    places = np.empty_like(order)
    places[order] = np.repeat(
        np.minimum.reduceat(order, starts), np.diff(starts, append=len(order))
    )
    return places


def _places(counts: Counts) -> Counts:
    """Each block's position in its prompt."""
    return np.asarray(np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts))


def _split(cells: Cells) -> Any:
    texts = pc.utf8_trim_whitespace(cells.texts())
    texts = pc.if_else(pc.is_in(pc.ascii_lower(texts), pa.array(BLANKS)), "", texts)
    is_list = np.asarray(pc.match_substring_regex(texts, _LIST))
    cells.refuse(~is_list, "is not a list of hashes", _FIX)
    for mark in "[]\"',;|":
        texts = pc.replace_substring(texts, mark, " ")
    texts = pc.ascii_trim_whitespace(texts)
    return pc.ascii_split_whitespace(pc.if_else(pc.equal(texts, ""), None, texts))


def _numbers(blocks: Any) -> Hashes:
    for kind in (pa.int64(), pa.uint64()):
        with suppress(pa.ArrowInvalid):
            return np.asarray(blocks.cast(kind)).view(np.uint64)
    return name_hashes(blocks)


def _is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _is_whole_or_text(kind: Any) -> bool:
    tests = (pa.types.is_integer, pa.types.is_string, pa.types.is_large_string)
    return any(test(kind) for test in tests)

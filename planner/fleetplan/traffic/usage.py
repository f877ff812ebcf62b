"""Whole prompts and replies, from logs that count cached or reasoning tokens on their own.

One API's input includes its cached tokens and another's leaves them out, under much the same
names. A row's total says which. So does a part that is larger than its whole. Names come last.
"""

import re
from collections import Counter
from collections.abc import Mapping
from enum import Enum
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from fleetplan.scenario.trace_source import LogOptions
from fleetplan.traffic.ambiguities import question
from fleetplan.traffic.column_names import Headings, squeezed
from fleetplan.traffic.rows import Mask, Tokens

LEAST_LARGER_SHARE = 0.01  # If fewer rows have a part above its whole, they are slips.
MOST_STRAY_SHARE = 0.02  # Totals may be over by this share of the output, unquestioned.


class Part(Enum):
    CACHE_WRITE = "tokens of cache writes"
    CACHE_READ = "cached tokens"
    TOOL_RESULTS = "tokens of tool results"
    REASONING = "reasoning tokens"


PART_WORDS = {
    Part.CACHE_WRITE: re.compile(r"cached?(write|creat|tokenwrite)|writecache"),
    Part.CACHE_READ: re.compile(r"cached|cache(read|hit|token)|readcache|reused|prefixtoken"),
    Part.TOOL_RESULTS: re.compile(r"tooluseprompt"),
    Part.REASONING: re.compile(r"reasoning|thought|thinking"),
}

Source = tuple[str, int]
"""A column's key, and a group of rows that count alike."""


class Usage:
    """Adds up the parts of each block, and gathers evidence from all of them."""

    def __init__(
        self, parts: dict[str, Part], input_key: str, headings: Headings, options: LogOptions
    ) -> None:
        self.parts, self.headings, self.options = parts, headings, options
        self.apart_by_name = {key: _apart_by_name(key, parts[key], input_key) for key in parts}
        self.filled, self.larger = Counter[Source](), Counter[Source]()
        self.verdicts: set[tuple[Source, bool]] = set()
        self.is_settled = False
        self._start_sums()

    def settle(self) -> bool:
        """Ends the gathering. True if a verdict was overturned, so that all must be read again."""
        self.is_settled = True
        is_overturned = any(self._is_shown_apart(source) != was for source, was in self.verdicts)
        if is_overturned:
            self._start_sums()
        return is_overturned

    def whole(
        self,
        inputs: Tokens,
        outputs: Tokens,
        counts: Mapping[str, Tokens],
        total: Tokens,
        is_total_vague: bool,
        models: NDArray[np.int32],
    ) -> tuple[Tokens, Tokens, Tokens]:
        """The prompts, the replies and the prompts' cached tokens. A missing total is 0."""
        sizes = {part: np.zeros_like(inputs) for part in self.parts.values()}
        for key, part in self.parts.items():
            sizes[part] = np.maximum(sizes[part], counts[key])
        cached = sizes.get(Part.CACHE_READ, np.zeros_like(inputs))
        has_total = (total > 0) & (inputs + cached > 0)
        gap = np.where(has_total, np.maximum(total - inputs - outputs, 0), 0)
        added, is_explained = _parts_that_fill(gap, sizes)
        if is_total_vague:
            has_total &= is_explained & (total >= inputs + outputs)
        # A total may leave the cache out as well, so rows that have one are judged on their own.
        groups = 2 * models + np.where(has_total, 1, 0)
        for key, part in self.parts.items():
            room = outputs if part is Part.REASONING else inputs
            is_larger = counts[key] > (room - cached if part is Part.CACHE_WRITE else room)
            is_open = (counts[key] > 0) & (added[part] == 0)
            is_apart = is_larger | self._shown_apart(key, groups, is_open, is_larger)
            if self.apart_by_name[key]:
                is_apart |= ~has_total | ((gap > 0) & ~is_explained)
            elif self.apart_by_name[key] is None and (is_open & ~has_total).any():
                self.doubtful.add(key)
            stated = self._stated(part)
            is_apart = is_apart if stated is None else np.full(len(inputs), stated == "apart")
            added[part] = np.maximum(added[part], np.where(is_apart, counts[key], 0))
        self.added.update({part: int(tokens.sum()) for part, tokens in added.items()})
        outputs = outputs + added.pop(Part.REASONING, 0)
        inputs = inputs + sum(added.values())
        inputs, outputs = self._with_rest(inputs, outputs, np.where(has_total, total, 0))
        return inputs, outputs, np.minimum(cached, inputs)

    def notes(self, file: str, total_key: str | None) -> list[str]:
        """What was added over the whole log. Raises the questions that it leaves open."""
        for key in sorted(self.doubtful):
            is_shown = any(self._is_shown_apart(s) for s in self.filled if s[0] == key)
            if not is_shown and self._stated(self.parts[key]) is None:
                message = f"is ambiguous: does its input include {self.headings[key]}?"
                answers = {"inside": "if it does", "apart": "if they are to be added"}
                raise question(file, message, "cached_tokens", answers)
        notes = [
            f"added {tokens:,} {part.value} that its {_side(part)} leaves out"
            for part, tokens in self.added.items()
            if tokens
        ]
        if not self.rest or not total_key:
            return notes
        excess = f"{self.headings[total_key]} is {self.rest:,} tokens more than its parts, in all"
        side = self.options.rest_of_total
        if side is None and self.rest > MOST_STRAY_SHARE * self.output_sum:
            answers = {
                "output": "if they are reasoning",
                "input": "if they are cached prompts",
                "ignore": "if the total counts something else",
            }
            raise question(file, f"{excess}. What are they?", "rest_of_total", answers)
        return notes if side == "ignore" else [*notes, f"{excess}, counted as {side or 'output'}"]

    def _start_sums(self) -> None:
        self.added, self.doubtful = Counter[Part](), set[str]()
        self.rest = self.output_sum = 0

    def _stated(self, part: Part) -> str | None:
        if part is Part.TOOL_RESULTS:
            return None
        return (
            self.options.reasoning_tokens if part is Part.REASONING else self.options.cached_tokens
        )

    def _shown_apart(
        self, key: str, groups: NDArray[np.integer], is_open: Mask, is_larger: Mask
    ) -> Mask:
        """The rows of the groups in which this part, so far, often exceeds its whole."""
        apart = []
        for group in np.unique(groups[is_open]).tolist():
            if not self.is_settled:
                in_group = is_open & (groups == group)
                self.filled[key, group] += int(in_group.sum())
                self.larger[key, group] += int(is_larger[in_group].sum())
            self.verdicts.add(((key, group), verdict := self._is_shown_apart((key, group))))
            if verdict:
                apart.append(group)
        return np.isin(groups, apart)

    def _is_shown_apart(self, source: Source) -> bool:
        return self.larger[source] > LEAST_LARGER_SHARE * self.filled[source]

    def _with_rest(self, inputs: Tokens, outputs: Tokens, total: Tokens) -> tuple[Tokens, Tokens]:
        rest = np.maximum(total - inputs - outputs, 0)
        self.rest += int(rest.sum())
        self.output_sum += int(outputs.sum())
        if self.options.rest_of_total == "input":
            return inputs + rest, outputs
        return inputs, outputs if self.options.rest_of_total == "ignore" else outputs + rest


def _parts_that_fill(gap: Tokens, sizes: dict[Part, Tokens]) -> tuple[dict[Part, Tokens], Mask]:
    """For each row, the parts whose sum is just what its total lacks; and whether any is."""
    added = {part: np.zeros_like(gap) for part in sizes}
    is_open = gap > 0
    for count in range(1, len(sizes) + 1):
        for parts in combinations(sizes, count):
            fills = is_open & (sum(sizes[part] for part in parts) == gap)
            is_open &= ~fills
            for part in parts:
                added[part][fills] = sizes[part][fills]
    return added, ~is_open


def _apart_by_name(key: str, part: Part, input_key: str) -> bool | None:
    """The convention of the APIs that use this name, for want of evidence; None if they differ."""
    name, whole = squeezed(key), squeezed(input_key)
    if part is Part.REASONING:
        return "thought" in name
    if part is Part.TOOL_RESULTS or "uncached" in whole:
        return True
    is_a_detail = "details" in name and "details" not in whole
    if is_a_detail or "prompttoken" in whole or re.search("cached|reused|prefix", name):
        return False
    # These are Anthropic's and Bedrock's names. Under `gen_ai` they may be any provider's counts.
    if re.search("cache(read|write|creation)inputtoken", name) and "genai" not in name:
        return True
    return None


def _side(part: Part) -> str:
    return "output" if part is Part.REASONING else "input"

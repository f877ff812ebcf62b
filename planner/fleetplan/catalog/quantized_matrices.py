"""Which matrices a checkpoint quantises. Each format has its own lists, matched in its own way."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from fleetplan.catalog.matrices import Matrix

Json = Mapping[str, Any]

_SKIP_KEYS = ("ignore", "ignored_layers", "modules_to_not_convert", "exclude_modules")
_EXPERT_CLASSES = ("FusedMoE", "RoutedExperts")


def weight_groups(settings: Json) -> list[Json]:
    """Other groups quantise only activations or the cache."""
    groups = (settings.get("config_groups") or {}).values()
    return [group for group in groups if group.get("weights")]


@dataclass(frozen=True)
class Selection:
    settings: Json

    def quantizes(self, matrix: Matrix) -> bool:
        if not self._is_targeted(matrix) or not self._is_listed(matrix):
            return False
        return not any(self._is_skipped(name, matrix) for name in matrix.names)

    def override(self, matrix: Matrix) -> Json:
        """What GPTQ's `dynamic` changes for this matrix."""
        rules = (self._dynamic_rule(name) for name in matrix.names)
        return next((self.settings["dynamic"][rule] or {} for rule in rules if rule), {})

    def _is_targeted(self, matrix: Matrix) -> bool:
        """The `targets` of compressed-tensors are classes, whole names or patterns."""
        names, patterns = self._targets
        if not names.isdisjoint(("Linear", *matrix.names)):
            return True
        if matrix.part == "experts" and not names.isdisjoint(_EXPERT_CLASSES):
            return True
        return any(_matches(pattern, name) for pattern in patterns for name in matrix.names)

    def _is_listed(self, matrix: Matrix) -> bool:
        listed = list(_flattened(self.settings.get("modules_in_block_to_quantize") or ()))
        return not listed or any(part in name for part in listed for name in matrix.names)

    def _is_skipped(self, name: str, matrix: Matrix) -> bool:
        """An entry names a module or any parent of it, by whole dotted parts, glob or `re:`."""
        names, patterns = self._skips
        parts = name.split(".")
        ends = range(1, len(parts) + 1)
        if any(".".join(parts[start:end]) in names for end in ends for start in range(end)):
            return True
        # AWQ takes any piece of a name, and so does a list whose entries end in a dot.
        is_awq = self.settings.get("quant_method") == "awq" and matrix.part != "experts"
        if any(piece in name for piece in (names if is_awq else self._dotted_skips)):
            return True
        if self._dynamic_rule(name).startswith("-:"):
            return True
        return any(_matches(pattern, name) for pattern in patterns)

    def _dynamic_rule(self, name: str) -> str:
        """The first that matches decides."""
        if not isinstance(rules := self.settings.get("dynamic"), Mapping):
            return ""
        return next((rule for rule in rules if re.match(re.sub(r"^[+-]:", "", rule), name)), "")

    @cached_property
    def _targets(self) -> tuple[set[str], list[str]]:
        lists = [group.get("targets") or ["Linear"] for group in weight_groups(self.settings)]
        return _names_and_patterns(_flattened(lists or ["Linear"]))

    @cached_property
    def _skips(self) -> tuple[set[str], list[str]]:
        return _names_and_patterns(_flattened(self.settings.get(key) or () for key in _SKIP_KEYS))

    @cached_property
    def _dotted_skips(self) -> list[str]:
        return [name for name in self._skips[0] if name.endswith(".")]


def _flattened(entries: Iterable[Any]) -> Iterator[str]:
    for entry in entries:
        yield from _flattened(entry) if isinstance(entry, list | tuple) else [str(entry)]


def _names_and_patterns(entries: Iterable[str]) -> tuple[set[str], list[str]]:
    given = set(entries)
    patterns = [entry for entry in given if entry.startswith("re:") or "*" in entry]
    return given.difference(patterns), patterns


def _matches(pattern: str, name: str) -> bool:
    if pattern.startswith("re:"):
        return bool(re.match(pattern.removeprefix("re:"), name))
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")

"""The arguments of the exported commands."""

import shlex
from collections.abc import Sequence

PORT = 8000  # of every replica and router


def flags(values: dict[str, object]) -> list[str]:
    """Each flag and then its value. A flag whose value is None is left out."""
    stated = {key: value for key, value in values.items() if value is not None}
    return [w for key, value in stated.items() for w in (f"--{key.replace('_', '-')}", str(value))]


def shell_words(arguments: Sequence[str]) -> str:
    """The arguments quoted for a shell, with each flag and each item of metadata on a new line."""
    breaks = (" \\\n      " if word.startswith("--") or "=" in word else " " for word in arguments)
    return "".join(gap + shlex.quote(word) for gap, word in zip(breaks, arguments, strict=True))

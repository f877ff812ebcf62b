"""Names that are safe in files, shells and Kubernetes."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

LONGEST_SLUG = 24  # two of them and their counters stay within the 63 of a Kubernetes name
DIGEST_DIGITS = 5
PLAIN_NAME = re.compile(r"[A-Za-z0-9]+([ +./:_-]+[A-Za-z0-9]+)*")


def slugs(names: Iterable[str], kind: str) -> dict[str, str]:
    """A different DNS label for each name, which no other plan gives to a different name.

    Names that differ only in case or separators all get a digest, so neither has the other's.
    """
    plain = {name: _slug(name, kind) for name in names}
    uses = Counter(plain.values())
    return {
        name: slug if uses[slug] == 1 else _digested(name, kind) for name, slug in plain.items()
    }


def stem_of(name: str, kind: str) -> str:
    """A DNS label that other names may share."""
    return _words(name, kind)[:LONGEST_SLUG].rstrip("-")


def _slug(name: str, kind: str) -> str:
    words = _words(name, kind)
    is_whole = PLAIN_NAME.fullmatch(name) and len(words) <= LONGEST_SLUG
    return words if is_whole else _digested(name, kind)


def _words(name: str, kind: str) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    words = "-".join(re.findall(r"[a-z0-9]+", plain))
    return words if words[:1].isalpha() else f"{kind}-{words}"


def _digested(name: str, kind: str) -> str:
    start = stem_of(name, kind)[: LONGEST_SLUG - DIGEST_DIGITS - 1].rstrip("-")
    return f"{start}-{_digest(name)}"


def with_digest(name: str, kind: str, content: object) -> str:
    """The name's stem, and a digest that differs wherever the name or the content does."""
    return f"{stem_of(name, kind)}-{_digest([name, content])}"


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:DIGEST_DIGITS]

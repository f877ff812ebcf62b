"""A hidden file beside the outputs that notes what was written, so that an edit can be told."""

import hashlib
import json
from pathlib import Path

from fleetplan.saving.kinds import Kind

RECEIPTS_FILE = ".fleetplan-written"


def receipt(kind: Kind, content: bytes) -> str:
    return f"{kind.name}, {hashlib.sha256(plain_lines(content)).hexdigest()}"


def plain_lines(content: bytes) -> bytes:
    """Git may change a file's line ends, which is no edit."""
    return content.replace(b"\r\n", b"\n")


def read_receipts(folder: Path) -> dict[str, str]:
    """The receipts by path in the folder. If they are lost or damaged, files go by content."""
    try:
        return dict(json.loads((folder / RECEIPTS_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def receipts_text(receipts: dict[str, str]) -> str:
    return json.dumps(receipts, indent=1, sort_keys=True) + "\n"

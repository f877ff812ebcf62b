"""Where results that can be made again are kept."""

import os
import tempfile
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(*parts: str) -> Path | None:
    """A writable folder under the user's cache, or None where there can be none."""
    override = os.environ.get("XDG_CACHE_HOME")
    folder = (Path(override) / "fleetplan" if override else user_cache_path("fleetplan")).joinpath(
        *parts
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder

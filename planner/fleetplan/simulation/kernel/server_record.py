"""A `Server` as one record, which the kernel passes by address.

numba passes a tuple field by field. With fifty fields, that slows both compiling and running.
"""

from typing import Any, cast, get_type_hints

import numpy as np

from fleetplan.replica import StepTime
from fleetplan.simulation.kernel.server import Drafts, Server

FIELD_TYPES = {bool: "?", int: "i8", float: "f8"}


def _fields(kind: type) -> list[tuple[str, Any]]:
    hints = get_type_hints(kind).items()
    return [(name, FIELD_TYPES[hint]) for name, hint in hints if hint in FIELD_TYPES]


_SERVER_FIELDS, _TIME_FIELDS = _fields(Server), _fields(StepTime)
# The table of step times comes last and runs past the record's end, like C's flexible array member.
# So tables of every length have one type, and share one compiled kernel.
_TIME = np.dtype([*_TIME_FIELDS, ("by_tokens_s", "f8", (1,))], align=True)
SERVER = np.dtype(
    [*_SERVER_FIELDS, ("drafts", np.dtype(_fields(Drafts), align=True)), ("time", _TIME)],
    align=True,
)


def as_record(server: Server) -> Server:
    """Compiled code reads the record's fields under the names of the tuple's."""
    table = server.time.by_tokens_s
    words = np.zeros(SERVER.itemsize // table.itemsize - 1 + len(table))
    record = words.view(np.uint8)[: SERVER.itemsize].view(SERVER)
    rates = (getattr(server.time, name) for name, _ in _TIME_FIELDS)
    limits = (getattr(server, name) for name, _ in _SERVER_FIELDS)
    record[0] = (*limits, tuple(server.drafts), (*rates, 0.0))
    words[-len(table) :] = table
    return cast(Server, record[0])

"""The cache of machine code, and the record in which the kernel reads a server."""

import numpy as np
import pytest

from fleetplan.simulation.kernel.compiler import entry_point
from fleetplan.simulation.kernel.server import Drafts
from fleetplan.simulation.kernel.server_record import as_record
from naive_scheduler import toy_server


def double(number):
    return 2 * number


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("share_left", [0, 0.01, 0.5])
def test_a_file_that_was_cut_short_is_compiled_again(tmp_path, monkeypatch, suffix, share_left):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    entry_point(double)(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[: int(share_left * path.stat().st_size)])
    assert entry_point(double)(4) == 8
    mended = entry_point(double)
    assert (mended(5), mended.stats.cache_hits.total()) == (10, 1)


def test_a_servers_record_has_every_field_and_owns_the_whole_table():
    server = toy_server(budget=1000, drafts=Drafts(3, 4, 6, 2.6), time={"per_pair_s": 1e-9})
    record = as_record(server)
    for name in set(server._fields) - {"time", "drafts"}:
        assert record[name] == getattr(server, name)
    assert tuple(record["drafts"]) == server.drafts
    assert [record["time"][name] for name in server.time._fields[1:]] == list(server.time[1:])
    first = record["time"]["by_tokens_s"]
    table = np.lib.stride_tricks.as_strided(first, (1001,), (first.itemsize,))
    assert np.array_equal(table, server.time.by_tokens_s)

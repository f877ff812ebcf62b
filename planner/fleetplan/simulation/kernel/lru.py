"""Runs of blocks, found by a key and evicted least recently used first.

Entry 0 stands for none, and closes the ring of a list, so arrays of zeros are empty lists. An entry
that somebody holds is out of the ring, and cannot be evicted.
"""

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.session_state import Lru

NO_ENTRY = 0
NO_KEY = 0  # of blocks that nobody will ask for again


@compiled
def find(lru: Lru, key: int) -> int:
    number: int = lru.entries[key & (len(lru.entries) - 1)].bucket
    while number != NO_ENTRY and lru.entries[number].key != key:
        number = lru.entries[number].next_in_bucket
    return number


@compiled
def take(lru: Lru, key: int) -> int:
    """The entry of that key, out of the ring. A new one has no blocks."""
    number = find(lru, key)
    if number == NO_ENTRY:
        number = _new_entry(lru, key)
        head = lru.entries[key & (len(lru.entries) - 1)]
        lru.entries[number].next_in_bucket, head.bucket = head.bucket, number
    elif not lru.entries[number].holders:
        _unlink(lru, number)
    return number


@compiled
def put_back(lru: Lru, number: int) -> None:
    """Return an entry to the ring, as the most recently used."""
    entry, ring = lru.entries[number], lru.entries[NO_ENTRY]
    entry.older, entry.newer = ring.older, NO_ENTRY
    lru.entries[ring.older].newer = number
    ring.older = number
    lru.totals[0].blocks += entry.blocks


@compiled
def add_unwanted(lru: Lru, blocks: int) -> None:
    """Nobody can hit these, but they push others out all the same."""
    if blocks <= 0:
        return
    newest = lru.entries[NO_ENTRY].older
    if newest != NO_ENTRY and lru.entries[newest].key == NO_KEY:
        _unlink(lru, newest)
    else:
        newest = _new_entry(lru, NO_KEY)
    lru.entries[newest].blocks += blocks
    put_back(lru, newest)


@compiled
def trim(lru: Lru, most_blocks: int) -> None:
    """An entry loses its last blocks first, so what is left of it is still a prefix."""
    while lru.totals[0].blocks > most_blocks:
        excess = lru.totals[0].blocks - most_blocks
        oldest = lru.entries[lru.entries[NO_ENTRY].newer]
        if oldest.blocks > excess:
            oldest.blocks -= excess
            lru.totals[0].blocks -= excess
        else:
            _evict_oldest(lru)


@compiled
def _new_entry(lru: Lru, key: int) -> int:
    """With none to spare, the oldest goes early. That can only lower the hit rate."""
    if lru.totals[0].first_spare == NO_ENTRY and lru.totals[0].made == len(lru.entries) - 1:
        _evict_oldest(lru)
    number: int = lru.totals[0].first_spare
    if number == NO_ENTRY:
        lru.totals[0].made += 1
        number = lru.totals[0].made
    else:
        lru.totals[0].first_spare = lru.entries[number].next_in_bucket
    lru.entries[number].key, lru.entries[number].blocks = key, 0
    return number


@compiled
def _evict_oldest(lru: Lru) -> None:
    number = lru.entries[NO_ENTRY].newer
    entry = lru.entries[number]
    _unlink(lru, number)
    if entry.key != NO_KEY:
        bucket = entry.key & (len(lru.entries) - 1)
        if lru.entries[bucket].bucket == number:
            lru.entries[bucket].bucket = entry.next_in_bucket
        else:
            before = lru.entries[lru.entries[bucket].bucket]
            while before.next_in_bucket != number:
                before = lru.entries[before.next_in_bucket]
            before.next_in_bucket = entry.next_in_bucket
    entry.next_in_bucket, lru.totals[0].first_spare = lru.totals[0].first_spare, number


@compiled
def _unlink(lru: Lru, number: int) -> None:
    entry = lru.entries[number]
    lru.entries[entry.older].newer = entry.newer
    lru.entries[entry.newer].older = entry.older
    lru.totals[0].blocks -= entry.blocks

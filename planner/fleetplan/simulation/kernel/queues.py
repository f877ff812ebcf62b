"""The scheduler's two queues: who waits, by rank, and who decodes, by finishing step."""

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.state import NOBODY, Record, Records

INDEX_BITS = 28  # a key packs an ordering above a request's index
INDEX_MASK = (1 << INDEX_BITS) - 1
ORDER_BITS = 32
BELOW_ANY_RANK = -(1 << 62)


@compiled
def rank(requests: Records, index: int) -> int:
    """Priority, then order of arrival. The lowest is admitted first and the highest preempted."""
    return (int(requests[index].priority) << ORDER_BITS) + int(requests[index].arrival_order)


@compiled
def highest_rank(keys: Records, requests: Records) -> tuple[int, int]:
    """The highest rank among the requests with these keys or indices, and whose it is."""
    highest, holder = BELOW_ANY_RANK, NOBODY
    for key in keys:
        index = key & INDEX_MASK
        if rank(requests, index) > highest:
            highest, holder = rank(requests, index), index
    return highest, holder


@compiled
def position_of(keys: Records, index: int) -> int:
    position = 0
    while keys[position] & INDEX_MASK != index:
        position += 1
    return position


@compiled
def remove_in_order(indices: Records, index: int) -> None:
    for position in range(position_of(indices, index), len(indices) - 1):
        indices[position] = indices[position + 1]


@compiled
def push_waiting(engine: Record, requests: Records, index: int) -> None:
    new_rank = rank(requests, index)
    if engine.waiting == 0:
        engine.first_waiting = engine.last_waiting = index
    elif new_rank > rank(requests, engine.last_waiting):
        requests[engine.last_waiting].next_waiting = index
        engine.last_waiting = index
    elif new_rank < rank(requests, engine.first_waiting):
        requests[index].next_waiting = engine.first_waiting
        engine.first_waiting = index
    else:
        ahead = requests[engine.first_waiting]
        while rank(requests, ahead.next_waiting) < new_rank:
            ahead = requests[ahead.next_waiting]
        requests[index].next_waiting = ahead.next_waiting
        ahead.next_waiting = index
    engine.waiting += 1


@compiled
def pop_waiting(engine: Record, requests: Records) -> int:
    index: int = engine.first_waiting
    engine.first_waiting = requests[index].next_waiting
    engine.waiting -= 1
    return index


@compiled
def decoding_index(engine: Record, position: int) -> int:
    return int(engine.finish_heap[position] & INDEX_MASK)


@compiled
def steps_left(engine: Record, position: int) -> int:
    """Decode steps until the request there finishes. Position 0 finishes first."""
    return int((engine.finish_heap[position] >> INDEX_BITS) - engine.decode_steps)


@compiled
def push_decoding(engine: Record, index: int, steps: int) -> None:
    engine.decoding += 1
    _sift_up(engine, engine.decoding - 1, ((engine.decode_steps + steps) << INDEX_BITS) + index)


@compiled
def remove_decoding(engine: Record, position: int) -> None:
    """Move the hole down to a leaf, then fill it with the heap's last key."""
    heap = engine.finish_heap
    engine.decoding -= 1
    if position == engine.decoding:
        return
    while 2 * position + 1 < engine.decoding:
        child = 2 * position + 1
        # A branch on which child is smaller would be mispredicted half of the time.
        child += int(child + 1 < engine.decoding and heap[child + 1] < heap[child])
        heap[position] = heap[child]
        position = child
    _sift_up(engine, position, heap[engine.decoding])


@compiled
def _sift_up(engine: Record, position: int, key: int) -> None:
    heap = engine.finish_heap
    while position > 0:
        parent = (position - 1) >> 1
        if heap[parent] < key:
            break
        heap[position] = heap[parent]
        position = parent
    heap[position] = key

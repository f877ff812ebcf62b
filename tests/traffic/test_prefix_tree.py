"""The tree of a log's prefixes, against sets of prefixes that are kept naively."""

import io
import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from fleetplan.scenario import LogOptions
from fleetplan.traffic import prefixes
from fleetplan.traffic.prefix_tree import NO_SEGMENT
from fleetplan.traffic.prefixes import PrefixError
from fleetplan.traffic.reader import read_log
from fleetplan.traffic.tree_builder import MOST_DEPTH
from request_logs import as_csv, as_json_lines, conversations, hashed_log, row

BLOCK = 64


@pytest.fixture
def follow(tmp_path):
    def follow(content, **options):
        (tmp_path / "log").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(tmp_path / "log", LogOptions(**options), follows_prefixes=True)

    return follow


def path_of(tree, turn):
    """Each segment that a request uses, from the root, with the tokens that it has in it."""
    path, segment, end = [], int(turn["segment"]), int(turn["reusable_tokens"])
    while segment != NO_SEGMENT:
        start = int(tree.segments["start_tokens"][segment])
        assert start < end
        path.insert(0, (segment, range(start, end)))
        segment, end = int(tree.segments["parent"][segment]), start
    assert end == 0
    return path


def replayed_hits(tree):
    """The tokens that each request finds in a cache of segments that forgets nothing."""
    held, hits = Counter(), []
    for turn in tree.turns:
        hits.append(0)
        for segment, tokens in path_of(tree, turn):
            key = segment, None if tree.segments["is_common"][segment] else turn["session"]
            hits[-1] += min(held[key], len(tokens))
            held[key] = max(held[key], len(tokens))
    return hits


def turns_of(*sessions, **columns):
    """Each session is a list of prompts, or of prompts with their cached tokens. Replies are 10."""
    records = []
    for number, prompts in enumerate(sessions):
        for turn, prompt in enumerate(prompts):
            tokens, cached = prompt if isinstance(prompt, tuple) else (prompt, None)
            stated = {"cached_tokens": cached} if cached is not None else {}
            records.append(row(1000 * number + turn, tokens, 10, session=f"s{number}", **stated))
    return as_csv([record | columns for record in records])


@pytest.mark.parametrize("seed", range(12))
def test_the_tree_shares_just_what_the_prompts_share(follow, seed):
    turns = conversations(seed=seed, system_blocks=seed % 3)
    tree = follow(hashed_log(turns, with_ids=seed > 8)).tree
    starts = [[tuple(p[: n + 1]) for n in range(len(p))] for _, _, p in turns]
    users, seen, reused = Counter(s for start in starts for s in start), set(), []
    for blocks in starts:
        reused.append(BLOCK * len(seen.intersection(blocks)))
        seen.update(blocks)
    assert tree.turns["reused_tokens"].tolist() == replayed_hits(tree) == reused
    reusable = [BLOCK * sum(users[start] > 1 for start in blocks) for blocks in starts]
    assert tree.turns["reusable_tokens"].tolist() == reusable
    # Each shared prefix has one place in the tree, and each place one prefix.
    pairs = {
        (blocks[token // BLOCK], (segment, token))
        for blocks, turn in zip(starts, tree.turns, strict=True)
        for segment, tokens in path_of(tree, turn)
        for token in tokens[::BLOCK]
    }
    assert len(pairs) == len(dict(pairs)) == len({place for _, place in pairs})
    assert set(tree.turns["common_tokens"].tolist()) == {BLOCK * (seed % 3)}
    assert tree.has_session_ids == (seed > 8)


def test_a_request_that_ends_inside_a_segment_splits_it(follow):
    prompts = [[1, 2, 3, 4], [1, 2, 3, 4, 5], [1, 2], [9]]
    tree = follow(hashed_log([(t, 0, p) for t, p in enumerate(prompts)])).tree
    assert tree.segments.tolist() == [(NO_SEGMENT, 0, False), (0, 2 * BLOCK, False)]
    assert tree.turns["segment"].tolist() == [1, 1, 0, NO_SEGMENT]
    assert tree.turns["session"].tolist() == [0, 0, 0, 1]


def test_a_plain_session_is_one_segment(follow):
    tree = follow(turns_of(range(100, 5100, 50), [300, 400])).tree
    assert tree.segments.tolist() == [(NO_SEGMENT, 0, False)] * 2
    assert tree.turns["reused_tokens"][:3].tolist() == [0, 110, 160]
    assert tree.turns["reusable_tokens"][[0, 98, 99]].tolist() == [110, 5010, 5010]


def test_a_deep_path_starts_again_at_the_cost_of_a_miss(follow):
    prompts = [[*range(n), *ending] for n in range(1, 101) for ending in ([-n], [-n], [])]
    tree = follow(hashed_log([(t, 0, p) for t, p in enumerate(prompts)])).tree
    assert max(len(path_of(tree, turn)) for turn in tree.turns) == MOST_DEPTH
    hits, ideal = np.array(replayed_hits(tree)), tree.turns["reused_tokens"]
    assert (hits <= ideal).all()
    assert 0.95 * ideal.sum() < hits.sum() < ideal.sum()


def test_one_users_many_questions_on_a_document_are_not_common(follow):
    asked = [(300.5 + n, 99, [7, 8, 9, 10**6 + n]) for n in range(40)]
    turns = sorted(conversations() + asked)
    tree = follow(hashed_log(turns)).tree
    session_turns = tree.turns[[session == 99 for _, session, _ in turns]]
    assert (len(set(session_turns["session"])), session_turns["common_tokens"].max()) == (1, 0)


def test_equal_blocks_after_unequal_ones_are_no_hit(follow):
    prompts = [[1, 2, 3], [4, 2, 3], [1, 3, 2], [4, 2, 5]]
    tree = follow(hashed_log([(t, 0, p) for t, p in enumerate(prompts)])).tree
    assert tree.turns["reused_tokens"].tolist() == [0, 0, BLOCK, 2 * BLOCK]


@pytest.mark.parametrize("block", [16, 48, 512])
@pytest.mark.parametrize("has_partial", [True, False])
def test_the_size_of_a_block_is_inferred(follow, block, has_partial):
    sizes = [90, 40, 40, 7, 63]
    records = [
        row(t, n * block + 5, 9, block_hashes=[*range(n), *([-n] if has_partial else [])])
        for t, n in enumerate(sizes)
    ]
    reused = follow(as_json_lines(records)).tree.turns["reused_tokens"].tolist()
    assert reused == [0, 40 * block, 40 * block + (5 if has_partial else 0), 7 * block, 63 * block]


@pytest.mark.parametrize(
    "written",
    [
        json.dumps,
        lambda blocks: " ".join(map(str, blocks)),
        lambda blocks: str([f"{block:x}f" for block in blocks]),
        lambda blocks: json.dumps([2**64 - 1 - block for block in blocks]),
    ],
)
def test_hashes_are_read_in_any_form_and_order(follow, written):
    records = [json.loads(line) for line in hashed_log(conversations(10)).splitlines()]
    expected = follow(as_json_lines(records)).tree.digest
    texts = [record | {"block_hashes": written(record["block_hashes"])} for record in records]
    assert follow(as_csv(texts[::-1])).tree.digest == expected
    pyarrow.parquet.write_table(pa.Table.from_pylist(records), parquet := io.BytesIO())
    assert follow(parquet.getvalue()).tree.digest == expected


@pytest.mark.parametrize(
    ("prompts", "reused"),
    [
        ([100, 200, 205, 205, 90, 150], [0, 110, 200, 0, 0, 100]),
        # The counts show a compaction that keeps 40 tokens, and a miss of the old server's.
        ([(100, 30), (200, 96), (90, 40), (150, 0)], [0, 96, 40, 0]),
        # A sub-agent's turn comes between two of the main agent's.
        ([(900, 0), (50, 0), (1000, 896), (1100, 1050)], [0, 0, 896, 1010]),
    ],
)
def test_a_turn_reuses_what_its_lengths_and_counts_show(follow, prompts, reused):
    tree = follow(turns_of(prompts, [50])).tree
    assert tree.turns["reused_tokens"].tolist() == replayed_hits(tree) == [*reused, 0]


@pytest.mark.parametrize("seed", range(4))
def test_logged_counts_are_what_the_tree_of_sessions_hits(follow, seed):
    random, sessions = np.random.default_rng(seed), []
    for _ in range(20):
        sessions.append(history := [(500, 0)])
        for _ in range(random.integers(25)):
            kept = int(min(history[-1][0], random.integers(4 * history[-1][0])))
            history.append((kept + int(random.integers(1, 300)), kept))
    log = follow(turns_of(*sessions))
    assert replayed_hits(log.tree) == log.cached_tokens.tolist()


def test_turns_without_their_history_reuse_it_all(follow):
    tree = follow(turns_of([30, 20, 25], [40, 5]), counts="new-turn").tree
    assert tree.turns["reused_tokens"].tolist() == [0, 40, 70, 0, 50]


def test_a_coarse_clock_does_not_break_up_a_session(follow):
    records = [row(n // 4, 100 * (n + 1), 10, session=n % 2) for n in range(40)]
    log = follow(as_csv(records[::-1]), tick_s=1)
    assert (np.diff(log.input_tokens) < 0).any()
    assert len(log.tree.segments) == 2
    assert log.tree.turns["reused_tokens"].sum() == sum(100 * n + 10 for n in range(1, 39))


def with_ids(name_of):
    lengths = np.random.default_rng(0).integers(300, 9000, 60).tolist()
    return as_csv([row(n, t, 50, session_id=name_of(n)) for n, t in enumerate(lengths)])


def with_hashes(cell):
    return as_json_lines([row(n, 128, 9, hash_ids=cell if n == 2 else [1, n]) for n in range(5)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_ids(lambda n: ""), "log:2: session_id: is blank in every row"),
        (with_ids(lambda n: "a"), "log:2: session_id: is the same in every row"),
        (with_ids(lambda n: n), "log:2: session_id: is different in every row"),
        (with_ids(lambda n: n % 5), "session_id: seems to be shared by conversations that overlap"),
        (with_ids(lambda n: "1.23457E+18" if n > 6 else n), "log:9: session_id: .* was rounded"),
        (with_hashes("[1, 2"), "log:3: hash_ids: '.1, 2' is not a list of hashes"),
        (with_hashes([1.5, 2]), "log:3: hash_ids: .* is not a list of hashes"),
        (with_hashes([[1], [2]]), "log:3: hash_ids: .* is not a list of hashes"),
        (with_hashes([1, None]), "log:3: hash_ids: has a hash that is neither"),
        (with_hashes(list(range(50))), "log:3: hash_ids: has 50 hashes for 128 tokens"),
    ],
    ids=range(10),
)
def test_broken_ids_and_hashes_are_refused_with_place_and_cause(follow, read, content, message):
    with pytest.raises(PrefixError, match=message):
        follow(content)
    assert read(content).tree is None


def test_requests_with_no_id_share_nothing_and_are_counted(follow):
    names = ["a", "", "b", "", "a", "b"]
    log = follow(as_csv([row(n, 100 * (n + 1), 10, session=s) for n, s in enumerate(names)]))
    assert log.tree.turns["reused_tokens"].tolist() == [0, 0, 0, 0, 110, 310]
    assert "session is blank in 2 of 6 requests, such as that on line 3" in log.notes[0]


@pytest.mark.parametrize("limit", ["MOST_FOLLOWED_REQUESTS", "MOST_BLOCK_HASHES"])
def test_a_log_past_a_limit_is_refused(follow, monkeypatch, limit):
    monkeypatch.setattr(prefixes, limit, 50)
    with pytest.raises(PrefixError, match=r"has over 50 .* the limit for simulating"):
        follow(hashed_log(conversations()))


@pytest.mark.parametrize(
    ("name", "options", "reuse"),
    [
        ("mooncake_conversation_trace.jsonl", {}, 0.37),
        ("coding_agent_sessions.csv", {"session_gap_s": 30}, 0.96),
    ],
)
def test_public_logs_have_their_published_reuse(public_data, name, options, reuse):
    log = read_log(public_data / "traces" / name, LogOptions(**options), follows_prefixes=True)
    assert sum(replayed_hits(log.tree)) / log.input_tokens.sum() == pytest.approx(reuse, abs=0.005)


def test_one_id_that_two_conversations_share_reuses_nothing(follow):
    woven = [start + 100 * turn for turn in range(8) for start in (5000, 1000)]
    log = follow(turns_of(range(100, 5100, 50), woven))
    assert log.tree.turns["reused_tokens"][1:100].all()
    assert not log.tree.turns["reused_tokens"][100:].any()
    assert "16 of 116 requests, such as that on line 102, are taken to reuse" in log.notes[0]

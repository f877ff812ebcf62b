"""The traffic of a mixed scenario: its bands, and the files that they name."""

import json
import math
from pathlib import Path
from random import Random

from fleetplan.units import SECONDS_PER_DAY
from random_scenarios import (
    LOG_FILE,
    LOG_ROWS,
    LOG_S,
    PROMPT_TOKENS_PER_S,
    Document,
    draw_band,
    draw_tokens,
    lengths_of,
    move_to_a_log,
)

# Each of these times its own requests, so it mostly gets a band of its own.
SOURCES = ("logs", "sessions", "deadlines")
NEED_TWO_BANDS = {"several models", "priorities"}
SHARED_BAND_SHARE = 0.08
PERCENTILES = (90, 90, 95)  # Higher ones take far longer to simulate.
LONGEST_MEAN_REPLY = 200
MOST_TURNS, ADDED_TOKENS, THINK_S = 5, 200, 8
SESSION_LOG_FILE, BLOCK_TOKENS = "sessions.jsonl", 512


def draw_bands(
    random: Random,
    features: list[str],
    folder: Path,
    busy_gpus: float,
    active_billions: float,
    tpot_ms: float,
) -> list[Document]:
    sources = [[name] for name in SOURCES if name in features]
    if len(sources) > 1 and random.random() < SHARED_BAND_SHARE:
        sources = [sources[0] + sources[1], *sources[2:]]
    fewest = 2 if NEED_TWO_BANDS & set(features) or sources == [["deadlines"]] else 1
    sources = [[] for _ in range(fewest - len(sources))] + sources
    bands = []
    for name, kinds in zip("abc", sources, strict=False):
        tokens_per_s = PROMPT_TOKENS_PER_S / active_billions
        # Beside a log, every band has few and long requests, which are quicker to replay.
        traits = ["log"] if "logs" in features else []
        band = draw_band(random, traits, busy_gpus / len(sources), tokens_per_s, tpot_ms)
        bands.append({"name": name} | _made_quick(random, band))
        _add_features(random, bands[-1], kinds, features, folder, is_first=name == "a")
    if "priorities" in features:
        bands[0]["priority"] = -1
    return bands


def _made_quick(random: Random, band: Document) -> Document:
    replies = band["output_tokens"]
    band["output_tokens"] = lengths_of(min(replies["mean"], LONGEST_MEAN_REPLY), replies["cv"])
    band["slo"]["percentile"] = random.choice(PERCENTILES)
    band["arrival_cv"] = min(band["arrival_cv"], 1.5)
    del band["prefix_hit_rate"]
    return band


def _add_features(
    random: Random,
    band: Document,
    kinds: list[str],
    features: list[str],
    folder: Path,
    is_first: bool,
) -> None:
    reply_s = _reply_s(band)
    if "beams" in features and is_first:
        band["beam_width"] = random.choice([2, 4])
        band["peak_rps"] = round(band["peak_rps"] / band["beam_width"] ** 2, 2)
        slowest_ms = 1000 * reply_s * band["output_tokens"]["max"] / band["output_tokens"]["mean"]
        band["slo"] = {"percentile": band["slo"]["percentile"], "e2e_ms": round(3 * slowest_ms)}
    if "queue limits" in features:
        band["slo"]["error_rate"] = 0.02
    if "profiles" in features and (is_first or random.random() < 0.7):
        band["profile"] = _profile(random)
    if "sessions" in kinds:
        _add_sessions(random, band)
    if "caches" in features and "logs" not in kinds:
        shared = {"shared_prefix_tokens": band["input_tokens"]["mean"] // 4}
        band |= shared if "sessions" in kinds else random.choice([shared, {"prefix_hit_rate": 0.5}])
    if "logs" in kinds and "caches" in features:
        (folder / SESSION_LOG_FILE).write_text(_move_to_a_log_of_sessions(random, band))
    elif "logs" in kinds:
        (folder / LOG_FILE).write_text(move_to_a_log(random, band))
    if "deadlines" in kinds:
        _let_wait(random, band)
    elif "users" in features and "peak_rps" in band and (is_first or "sessions" in kinds):
        band["peak_concurrent_users"] = math.ceil(band.pop("peak_rps") * (THINK_S + reply_s))
        band.setdefault("think_time_s", THINK_S)
        band.pop("arrival_cv", None)


def _reply_s(band: Document) -> float:
    """About the mean time that the band's limits allow a reply."""
    slo = band["slo"]
    gap_ms = slo.get("tpot_ms") or slo.get("itl_ms", 0)
    return slo.get("e2e_ms", slo["ttft_ms"] + band["output_tokens"]["mean"] * gap_ms) / 1000


def _profile(random: Random) -> list[float]:
    """A day with one peak, or a week of such days with a quiet weekend."""
    peak_hour, trough = random.randrange(24), random.choice([0, 0.1, 0.3, 0.5])
    waves = (math.cos(math.pi * (hour - peak_hour) / 24) ** 2 for hour in range(24))
    day = [round(trough + (1 - trough) * wave, 1) for wave in waves]
    return day if random.random() < 0.7 else day * 5 + [rate / 2 for rate in day] * 2


def _add_sessions(random: Random, band: Document) -> None:
    turns = random.choice([3, MOST_TURNS, {"mean": 3, "cv": 0.5, "max": MOST_TURNS}])
    band["session"] = {"turns": turns, "added_tokens": ADDED_TOKENS}
    band["think_time_s"] = random.choice([THINK_S, {"p50": THINK_S / 2, "p90": 2 * THINK_S}])
    band["arrival_cv"] = 1
    _allow_for_history(band)


def _allow_for_history(band: Document) -> None:
    """Later turns have longer prompts than the limits and the rate were drawn for."""
    first = band["input_tokens"]["mean"]
    history = (MOST_TURNS - 1) * (ADDED_TOKENS + band["output_tokens"]["mean"])
    growth = math.sqrt(1 + history / first)
    band["peak_rps"] = round(band["peak_rps"] / growth, 2)
    for key in {"ttft_ms", "e2e_ms"} & set(band["slo"]):
        band["slo"][key] = round(band["slo"][key] * growth)


def _let_wait(random: Random, band: Document) -> None:
    band["deadline_hours"] = random.choice([4, 24])
    if "peak_rps" in band:
        band["requests_per_day"] = round(band.pop("peak_rps") * SECONDS_PER_DAY / 3)
    del band["slo"]
    band.pop("arrival_cv", None)


def _move_to_a_log_of_sessions(random: Random, band: Document) -> str:
    """The log tells its sessions by their ids, or by the hashes of their prompts' blocks."""
    _allow_for_history(band)
    prompts, replies = band.pop("input_tokens"), band.pop("output_tokens")
    del band["arrival_cv"]
    band |= {"trace": SESSION_LOG_FILE, "prefix_hit_rate": "auto"}
    has_hashes, rows = random.random() < 0.5, []
    while len(rows) < LOG_ROWS[0]:
        session, at_s, prompt = len(rows), random.uniform(0, LOG_S), draw_tokens(random, prompts)
        for _ in range(random.randint(1, MOST_TURNS)):
            reply = draw_tokens(random, replies)
            hashes = [1000 * session + block for block in range(prompt // BLOCK_TOKENS)]
            key = {"hash_ids": hashes} if has_hashes else {"session_id": f"s{session}"}
            lengths = {"input_tokens": prompt, "output_tokens": reply}
            rows.append({"arrival_s": round(at_s, 3)} | lengths | key)
            at_s += THINK_S * random.uniform(1, 3)
            prompt += reply + ADDED_TOKENS
    rows.sort(key=lambda row: row["arrival_s"])
    return "".join(f"{json.dumps(row)}\n" for row in rows)

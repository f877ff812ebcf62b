"""Which columns of a log may hold what, by the words in their names.

A name only makes a column a candidate. What it means is settled by what its figures do.
"""

import re
from collections.abc import Iterable

from fleetplan.inputs.text import name_key
from fleetplan.scenario.trace_source import TIME_UNIT_WORDS

Headings = dict[str, str]

_TIMES = (
    *("arrival", "arrival_time", "arrived_at", "start_time", "started_at", "request_time"),
    *("timestamp", "created", "created_at", "create_time", "time", "ts", "datetime"),
    *("request_created_at", "start_time_unix_nano"),
)
TIME_NAMES = (*_TIMES, *(f"{t}_{unit}" for t in _TIMES for unit in (*TIME_UNIT_WORDS, "utc")))
INPUT_NAMES = (
    *("prompt_tokens", "input_tokens", "input_length", "context_tokens", "request_tokens"),
    *("num_prefill_tokens", "prompt_token_count", "input_token_count", "uncached_input_tokens"),
    *("num_prompt_tokens", "num_input_tokens", "tokens_in", "tokens_input", "tokens_prompt"),
    *("token_count_prompt", "prompt_eval_count", "usage_details_input"),
)
OUTPUT_NAMES = (
    *("completion_tokens", "output_tokens", "output_length", "generated_tokens"),
    *("response_tokens", "num_decode_tokens", "candidates_token_count", "output_token_count"),
    *("response_token_count", "num_generation_tokens", "num_output_tokens", "tokens_out"),
    *("tokens_output", "tokens_completion", "token_count_completion", "eval_count"),
    "usage_details_output",
)
TOTAL_NAMES = (
    *("total_tokens", "total_token_count", "tokens_total", "token_count_total"),
    *("usage_details_total", "billed_tokens", "tokens_used"),
)
VAGUE_TOTAL_NAMES = ("tokens", "total")  # These may as well be a limit, a price or a time.
COUNT_NAMES = (
    *("num_model_requests", "n_requests", "num_requests", "request_count", "requests_count"),
    *("requests", "api_requests", "total_requests", "successful_requests", "number_of_requests"),
    *("calls", "api_calls", "num_calls", "call_count", "invocations", "invocation_count", "count"),
)
REQUEST_ID_NAMES = (
    *("request_id", "req_id", "x_request_id", "response_id", "completion_id", "message_id"),
    *("msg_id", "generation_id", "invocation_id", "call_id", "litellm_call_id", "request_uuid"),
)
VAGUE_ID_NAMES = (  # These may as well be a session's or a user's.
    *("id", "rid", "uuid", "correlation_id", "span_id", "trace_id", "event_id"),
    *("log_id", "query_id", "inference_id", "interaction_id", "transaction_id"),
    *("req", "txn", "txn_id", "exchange_id", "operation_id"),
)
CONVERSATION_NAMES = tuple(
    f"{word}{ending}"
    for word in ("thread", "conversation", "conv", "chat", "dialog", "dialogue", "session")
    for ending in ("_id", "")
)
HASH_NAMES = ("hash_ids", "block_hashes", "block_hash_ids", "prefix_hashes")
SENDER_NAMES = tuple(
    f"{word}{ending}"
    for word in (
        *("run", "task", "job", "agent", "trace", "user", "client", "api_key", "key", "tenant"),
        *("customer", "account", "app", "project", "worker", "pod", "replica", "instance", "host"),
        *("server", "node", "service", "team"),
    )
    for ending in ("_id", "", "_name")
)
TURN_NAMES = tuple(
    f"{word}{ending}"
    for word in ("turn", "round")
    for ending in ("", "_index", "_idx", "_number", "_no", "_num", "_id")
)
MODEL_NAMES = ("model", "model_id", "model_name", "model_version", "provider")
STATUS_NAMES = (
    *("status", "status_code", "http_status", "http_status_code", "response_status_code"),
    *("response_status", "response_code", "http_code", "outcome", "finish_reason"),
)
SUCCESS_NAMES = ("success", "ok", "succeeded", "is_success")
ERROR_NAMES = (
    *("error", "error_code", "error_type", "error_class", "error_message", "error_status"),
    *("error_str", "is_error", "exception", "failure_reason"),
)
CACHE_HIT_NAMES = (
    *("cache_hit", "cached", "is_cached", "from_cache", "served_from_cache", "cache_status"),
    *("cache", "x_cache", "response_cache_hit", "gateway_cache_hit", "semantic_cache_hit"),
    *("response_cached", "cached_response"),
)
KIND_NAMES = (
    *("type", "event", "event_type", "role", "call_type", "object", "endpoint", "operation"),
    *("operation_name", "run_type", "span_kind"),
)

_NOT_A_COUNT = re.compile(
    r"(^|_)(costs?|price|usd|spend|rate|ratio|share|pct|percent|per|max|budget|limit|ms|miss|non"
    r"|uncached|frac|fraction|size|capacity|free|remaining|cumulative|kv_cache_tokens)(_|$)"
    r"|details$"
)
_ABOUT_THE_REQUEST = re.compile(r"^$|res|req|http|err|attributes|properties|payload|meta|message")
_ERROR_DETAIL = re.compile(r"(^|\.)error\.(type|code|message|status)$")


def squeezed(name: str) -> str:
    """`ContextTokens`, `Context Tokens` and `context_tokens` are one."""
    return name_key(name).replace("_", "")


def named(headings: Headings, names: Iterable[str]) -> list[str]:
    """The keys that have one of the names, in the names' order: first at the top, then nested."""
    wanted = {name: rank for rank, name in enumerate(dict.fromkeys(map(squeezed, names)))}
    ranks = {}
    for key, text in headings.items():
        for depth, name in enumerate(_names_of(text)):
            if name in wanted:
                ranks[key] = (min(depth, 1), wanted[name], text.count("."))
                break
    return sorted(ranks, key=ranks.__getitem__)


def first_named(headings: Headings, names: Iterable[str]) -> str | None:
    return next(iter(named(headings, names)), None)


def token_counts(headings: Headings, words: re.Pattern[str]) -> list[str]:
    """The keys of the counts of tokens whose own name, squeezed, has those words."""
    return [key for key, text in headings.items() if _counts_tokens(text, words)]


def statuses(headings: Headings, names: Iterable[str]) -> list[str]:
    """As `named`, but a nested key must be about the request, and not its user, say."""
    keys = named(headings, names)
    return [k for k in keys if _ABOUT_THE_REQUEST.search(headings[k].lower().rpartition(".")[0])]


def error_details(headings: Headings) -> list[str]:
    """The keys inside an `error` object."""
    return [key for key, text in headings.items() if _ERROR_DETAIL.search(text.lower())]


def _counts_tokens(text: str, words: re.Pattern[str]) -> bool:
    # OpenTelemetry writes `cache_read.input_tokens`, so the key above may hold the words.
    parent, _, last = text.rpartition(".")
    name = text if last == "input_tokens" else last
    name = name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
    if name in ("read", "write") and parent.endswith("cache"):
        name = f"cache_{name}"
    if "cost" in parent.lower() or _NOT_A_COUNT.search(name):
        return False
    is_count = "token" in squeezed(text) or name in ("cached", "cache_read", "cache_write")
    return is_count and bool(words.search(squeezed(name)))


def _names_of(text: str) -> list[str]:
    """The whole name, then its ends: `a.b.c` is also `b.c` and `c`, and `usage_c` is also `c`."""
    steps = text.split(".")
    ends = [squeezed("".join(steps[start:])) for start in range(len(steps))]
    return [*ends, re.sub(r"^.*usage(metadata)?", "", ends[0])]

"""Words that several messages share."""

from datetime import UTC, datetime

EXPORT_FIX = "save the query sum by (model_name) (rate(vllm:request_success_total[1m]))"


def utc_words(time_s: float, form: str = "%Y-%m-%d %H:%M UTC") -> str:
    return datetime.fromtimestamp(time_s, UTC).strftime(form)

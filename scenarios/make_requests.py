"""Makes up the request log of the guides: a support assistant's busiest ten minutes.

python scenarios/make_requests.py > scenarios/requests.csv
"""

import math
import random
from datetime import UTC, datetime, timedelta

START = datetime(2026, 12, 15, 14, tzinfo=UTC)
SPAN_S = 600
HIGHEST_RPS = 6
DOCUMENT_SHARE = 0.25
FAILED_SHARE = 0.01
CHAT_TOKENS, DOCUMENT_TOKENS = (450, 120), (5000, 200)  # median prompt and reply
LOG_SPREAD = 0.4


def arrivals_s(dice):
    """A Poisson stream, thinned so that it swells to twice its rate and ebbs again."""
    time_s = 0.0
    while (time_s := time_s + dice.expovariate(HIGHEST_RPS)) < SPAN_S:
        if dice.random() < (1 + math.sin(math.pi * time_s / SPAN_S)) / 2:
            yield time_s


def main():
    dice = random.Random(0)
    print("timestamp,status,prompt_tokens,completion_tokens")
    for time_s in arrivals_s(dice):
        medians = DOCUMENT_TOKENS if dice.random() < DOCUMENT_SHARE else CHAT_TOKENS
        prompt, reply = (round(each * dice.lognormvariate(0, LOG_SPREAD)) for each in medians)
        status, reply = (500, 0) if dice.random() < FAILED_SHARE else (200, reply)
        moment = (START + timedelta(seconds=time_s)).isoformat(timespec="milliseconds")
        print(f"{moment.replace('+00:00', 'Z')},{status},{prompt},{reply}")


if __name__ == "__main__":
    main()

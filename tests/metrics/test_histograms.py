"""Lengths from buckets and a sum, against the requests that were counted into them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from fleetplan.metrics.lengths import LengthHistogram
from made_metrics import EDGES

PEAKS = st.tuples(st.integers(1, 60_000), st.floats(0, 1.5), st.integers(1, 3000))


def drafted(tokens, max_model_len=10**6):
    shares = {edge: (tokens > edge).mean() for edge in EDGES if edge <= max_model_len}
    return LengthHistogram(tokens.mean(), shares).lengths()


def assert_covers(lengths, tokens):
    assert lengths.mean_tokens >= tokens.mean() * (1 - 1e-9)
    for share in (0.95, 0.99):
        assert lengths.at(np.array([share])) >= np.quantile(tokens, share, method="lower")
    # A pool's context is set by the longest request that can be drawn.
    assert lengths.at(np.nextafter(np.ones(1), 0)) >= tokens.max()


@given(st.lists(PEAKS, min_size=1, max_size=3), st.sampled_from([4096, 32_768, 131_072]))
def test_any_mixture_is_covered(peaks, max_model_len):
    random = np.random.default_rng(0)
    parts = [random.lognormal(np.log(median), sigma, count) for median, sigma, count in peaks]
    tokens = np.concatenate(parts).round().clip(1, max_model_len)
    assert_covers(drafted(tokens, max_model_len), tokens)


@pytest.mark.parametrize("tokens", [1, 300, 1001, 1900, 2000])
def test_the_sum_places_lengths_within_their_bucket(tokens):
    assert drafted(np.full(100, tokens)).mean_tokens == pytest.approx(tokens, rel=0.07)


def test_the_sum_stretches_an_open_last_bucket():
    tokens = np.array([100] * 90 + [50_000] * 10)
    assert drafted(tokens, max_model_len=100).mean_tokens >= tokens.mean()


@pytest.mark.parametrize("trace", ["code", "conv"])
def test_the_public_traces_are_covered_at_a_known_cost(public_data, trace):
    log = pd.read_csv(public_data / "traces" / f"AzureLLMInferenceTrace_{trace}.csv")
    for tokens in (log["ContextTokens"].to_numpy(), log["GeneratedTokens"].to_numpy()):
        assert_covers(drafted(tokens), tokens)
        assert drafted(tokens).mean_tokens < 1.4 * tokens.mean()

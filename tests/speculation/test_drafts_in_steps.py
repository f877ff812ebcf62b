"""What drafts do to a step, and to the pace of each reply."""

import numpy as np
import pytest
from pytest import approx

from fleetplan.simulation import make_requests, run_open_loop
from fleetplan.simulation.kernel.server import Drafts
from fleetplan.simulation.kernel.state import BIN_TOPS_S, PARTS_PER_TOKEN
from naive_scheduler import toy_server

COUNT = 20_000


def drafts(length, correlation=0.06):
    return Drafts(3, 4, 6, float(length), 1.0, correlation)


def steps_alone(length, output_tokens, correlation=0.06, own_length=0):
    """Of lone requests, where every step takes a second."""
    requests = make_requests(np.arange(COUNT) * 1e4, 10, output_tokens)
    requests["acceptance"] = own_length * PARTS_PER_TOKEN
    run_open_loop(toy_server(1, 0, drafts=drafts(length, correlation)), 1, requests)
    return requests["finished_s"] - requests["first_token_s"]


def steps_by_coin(length, output_tokens):
    """Each draft is accepted with one chance, if all before it were."""
    chance = max(np.roots([1, 1, 1, 1 - length]).real)
    random = np.random.default_rng(0)
    bunches = np.minimum(random.geometric(1 - chance, (COUNT, output_tokens)), 4)
    return (bunches.cumsum(axis=1) < output_tokens - 1).sum(axis=1) + 1


@pytest.mark.parametrize(("length", "steps"), [(4, 3), (1, 10)])
def test_a_step_pays_for_its_drafts_whether_or_not_they_are_accepted(length, steps):
    """Ten tokens follow the first. A step of four tokens takes 10.4 ms, and is one gap."""
    run = run_open_loop(toy_server(drafts=drafts(length)), 1, make_requests([0.0], 20, 11), 1)
    assert run.tpot_ms[0] == approx(steps * 10.4 / 10)
    gaps_s = np.repeat(BIN_TOPS_S, run.gaps.sum(axis=(0, 1)).astype(int))
    assert gaps_s == approx([0.0104] * steps, rel=0.006)


def test_a_prompt_has_only_the_budget_that_drafts_leave():
    """Beside seven decodes of four tokens, 64 leave 36: three steps for 100 tokens, and not two."""
    requests = make_requests([0.0] * 7 + [0.5], [1] * 7 + [100], [1000] * 7 + [1])
    run_open_loop(toy_server(1, 0, drafts=drafts(1)), 1, requests)
    assert requests["first_token_s"][-1] == 1 + 3


@pytest.mark.parametrize("length", [1.1, 1.6, 2.6, 3.8])
@pytest.mark.parametrize("correlation", [0.06, 0.2])
def test_tokens_over_steps_is_the_stated_acceptance_length(length, correlation):
    assert 2000 / steps_alone(length, 2001, correlation).mean() == approx(length, rel=0.005)


def test_a_bands_own_acceptance_replaces_the_engines():
    assert 2000 / steps_alone(3.5, 2001, own_length=1.5).mean() == approx(1.5, rel=0.005)


@pytest.mark.parametrize("length", [1.6, 2.6, 3.4])
@pytest.mark.parametrize("output_tokens", [8, 40, 200])
def test_no_reply_is_flattered_against_drafts_that_are_tossed_one_by_one(length, output_tokens):
    """Even with no difference between requests' texts. Rounding to whole steps moves the mean."""
    stepped, tossed = steps_alone(length, output_tokens, 0.0), steps_by_coin(length, output_tokens)
    assert tossed.mean() - 0.1 <= stepped.mean() <= tossed.mean() * 1.06
    assert np.percentile(stepped, 99) >= np.percentile(tossed, 99)


def test_a_long_reply_does_not_average_away_its_texts_acceptance():
    """SpecForge's worst data set has 2.19 tokens a step, where the six have a mean of 2.6."""
    paces = 5000 / steps_alone(2.6, 5001)
    assert 1.7 < np.percentile(paces, 1) < np.percentile(paces, 10) < 2.19 + 0.05

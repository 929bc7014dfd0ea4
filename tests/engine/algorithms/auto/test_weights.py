"""The learners, on numbers whose true weights are known."""

import math
import time

import numpy as np
import pytest

from app.domain.errors import TrainingError
from app.engine.algorithms.auto import mixture, network
from app.engine.algorithms.auto.params import AutoParams
from app.engine.algorithms.auto.rating import helpful_weights
from app.engine.algorithms.auto.search import Ladder, climb


class TestMixture:
    def test_it_finds_the_shares_that_the_events_were_drawn_with(self):
        random, truth = np.random.default_rng(0), np.array([0.7, 0.3, 0])
        signals = random.dirichlet(np.full(200, 0.1), 3).T
        chosen = random.choice(200, 5000, p=signals @ truth)
        found = mixture.learn(np.full(3, 1 / 3), signals[chosen], np.ones(5000), np.full(3, 5000))
        assert found == pytest.approx(truth, abs=0.03)

    def test_with_no_events_it_keeps_the_prior(self):
        prior = mixture.priors(ordered=True)[0]
        assert mixture.learn(prior, np.empty((0, len(prior))), np.empty(0), 0 * prior) == pytest.approx(prior)


class TestNetwork:
    def test_the_gradients_match_finite_differences(self):
        random = np.random.default_rng(0)
        layers = [random.normal(size=shape) for shape in ((3, 4), 4, 4, 3)]
        lists, present = random.normal(size=(5, 6, 3)), np.arange(6) < random.integers(2, 7, size=(5, 1))
        credits = random.random((5, 6)) * present

        def loss():
            logits = network.Network(-np.inf, np.inf, 0, *layers).logits(lists)
            totals = np.log((np.exp(logits) * present).sum(axis=1, keepdims=True))
            return -(credits * (logits - totals)).sum() / len(lists)

        for layer, slopes in zip(layers, network.gradients(layers, lists, present, credits), strict=True):
            for place in np.ndindex(layer.shape):
                before = loss()
                layer[place] += 1e-7
                assert (loss() - before) / 1e-7 == pytest.approx(slopes[place], abs=1e-4)

    @pytest.mark.parametrize(("units", "low", "high"), [(32, 0.8, 1), (0, 0, 0.65)])
    def test_hidden_units_learn_which_signal_to_trust_from_the_context(self, units, low, high):
        random = np.random.default_rng(0)
        lists = random.normal(50, 10, (2000, 10, 4)).astype(np.float32)
        lists[:, :, 2] = random.integers(2, size=(2000, 1))
        chosen = np.where(lists[:, :, 2], lists[:, :, 0], lists[:, :, 1]).argmax(axis=1)
        credits = np.eye(10, dtype=np.float32)[chosen]
        lists[:, :, 3] = credits  # It gives the answer away, but is not to be used.
        learned = network.learn(lists.copy(), credits >= 0, credits, np.arange(4) < 3, units, seed=0)
        assert low < np.mean(learned.logits(lists).argmax(axis=1) == chosen) < high


class TestSearch:
    STEPS = {"sequence_steps": Ladder((2, 4, 8, 16, 32, 64))}  # noqa: RUF012

    def search(self, judge, ladders=STEPS, deadline=math.inf):
        tried = []

        def marks(params):
            tried.append(params)
            return judge(params) + np.zeros(100)

        return climb(AutoParams(), ladders, marks, deadline)[0], len(tried)

    def test_it_climbs_to_the_peak_and_stops_there(self):
        best, trials = self.search(lambda params: 1 / (1 + abs(params.sequence_steps - 4)))
        assert (best.sequence_steps, trials) == (4, 5)

    def test_a_gain_within_the_noise_moves_nothing(self):
        best, _ = self.search(lambda params: 1 + (params.sequence_steps != 16) * np.resize([1, -0.95], 100))
        assert best == AutoParams()

    @pytest.mark.parametrize(("gain", "factors"), [(0.02, 64), (0.04, 128)])
    def test_a_costlier_size_must_pay_its_toll(self, gain, factors):
        ladders = {"factors": Ladder((32, 64, 128), toll=0.03)}
        assert self.search(lambda params: 1 + gain * (params.factors != 64), ladders)[0].factors == factors

    def test_nothing_more_is_tried_after_the_deadline(self):
        assert self.search(lambda params: params.sequence_steps, deadline=time.monotonic()) == (
            AutoParams(),
            1,
        )

    def test_a_trial_that_cannot_be_fitted_is_passed_over(self):
        def judge(params):
            if params.sequence_steps > 16:
                raise TrainingError("too many")
            return 1 / params.sequence_steps

        assert self.search(judge)[0].sequence_steps == 2


def test_only_rating_members_that_help_get_a_weight():
    one, other, noise = np.random.default_rng(0).normal(size=(3, 5000))
    moves = {"one": one, "other": other, "useless": np.roll(noise, 1), "harmful": -one}
    found = helpful_weights(moves, 0.6 * one + 0.3 * other + noise)
    assert found == pytest.approx({"one": 0.6, "other": 0.3}, abs=0.04)

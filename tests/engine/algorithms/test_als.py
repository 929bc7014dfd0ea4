import numpy as np
import pytest
from implicit.cpu._als import calculate_loss
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

from app.domain.errors import TrainingError
from app.engine.activity import Activity
from app.engine.algorithms.als import AlsParams, AlsRatingParams, fit_ranking, fit_rating
from app.engine.arrays import events_from
from app.engine.dataset import Dataset
from app.engine.fitting import Run
from app.engine.kernels import ridge, scan
from app.engine.recipe import Recipe, fit
from app.engine.recommender import Recommender
from app.engine.solvers.baseline import Baseline
from tests.engine.tastes import folded_in, liked, ndcg, rated, rmse


def oracle(confidences, **settings):
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(num_threads=1, random_state=0, **settings)
        model.fit(confidences, show_progress=False)
    return model


def confidences(data, alpha):
    matrix = sparse.csr_matrix(data.interest).sorted_indices()
    matrix.data = 1 + alpha * matrix.data
    return matrix


def with_quantities(data, quantities):
    events = data.log.events.copy()
    events["quantity"] = quantities
    return Dataset.of(events, data.n_users, data.n_items)


def scores_of(model, data):
    return np.array([model.score(data.history(user), None).at(np.arange(300)) for user in range(300)])


def served(events, **params):
    data = Dataset.of(events)
    return Recommender(Activity(data.log, data.meaning), fit(data, Recipe("als", params), Run()).model)


@pytest.mark.parametrize(("factors", "alpha", "regularization"), [(8, 0, 0.01), (50, 10, 5), (64, 3, 15)])
def test_the_loss_and_the_fold_in_match_implicit(factors, alpha, regularization):
    data, run = liked()[0], Run()
    data = with_quantities(data, np.random.default_rng(0).integers(1, 9, len(data.log.events)))
    model = fit_ranking(data, AlsParams(factors=factors, alpha=alpha, regularization=regularization), run)
    matrix = confidences(data, alpha)
    peer = oracle(matrix, factors=factors, regularization=regularization, use_cg=False)
    loss = calculate_loss(matrix, peer.user_factors, peer.item_factors, regularization, 1)
    assert run.losses[-1] * matrix.nnz / (matrix.sum() + 300 * 300 - matrix.nnz) < 1.005 * loss

    peer.item_factors, peer._YtY = model.factors.items.vectors[:, :factors].copy(), None
    expected = peer.recalculate_user(np.arange(300), matrix) @ peer.item_factors.T
    scores = scores_of(model, data)
    known = np.isfinite(scores)
    assert known.mean() > 0.9
    np.testing.assert_allclose(scores[known], expected[known], atol=1e-3)


def test_the_defaults_rank_far_better_than_implicits():
    data = liked()[0]
    peer = oracle(confidences(data, 0))
    ours = ndcg(folded_in(fit_ranking(data, AlsParams(), Run())))
    assert ours > 1.15 * ndcg(peer.user_factors @ peer.item_factors.T)
    assert ours > 1.15 * ndcg(np.tile(data.interest.sum(axis=0), (300, 1)))


def test_the_defaults_do_not_depend_on_the_scale_of_strengths_or_on_unused_indexes():
    data = liked()[0]
    plain = folded_in(fit_ranking(data, AlsParams(), Run()))
    heavy = Dataset.of(with_quantities(data, 10_000).log.events, 5000, 5000)
    np.testing.assert_allclose(scores_of(fit_ranking(heavy, AlsParams(), Run()), heavy), plain, atol=0.01)


@pytest.mark.parametrize(
    ("groups", "users", "items", "density"),
    [(2, 3, 3, 0.7), (2, 10, 6, 0.6), (2, 20, 20, 0.4), (4, 50, 10, 0.5), (20, 1000, 100, 0.03)],
)
def test_the_defaults_tell_groups_apart_at_any_size_and_density(groups, users, items, density):
    random = np.random.default_rng(0)
    user, item = np.nonzero(random.random((groups * users, items)) < density)
    site = served(events_from(user, item + user // users * items))
    for one in np.unique(user)[:: 1 + users // 10].tolist():
        if np.count_nonzero(user == one) < items:
            first = site.top(one, 1)[0]
            assert (first.index // items, first.source) == (one // users, "personal")


def test_a_user_whose_only_item_nobody_shares_gets_trending_rather_than_noise():
    site = served(np.concatenate([liked()[0].log.events, events_from(300, [300])]))
    assert {entry.source for entry in site.top(300, 10)} == {"trending"}
    assert len(site.model.ranking.similar_items(300).best(np.ones(301, bool), 5)[0]) == 0


def test_a_penalty_that_leaves_nothing_is_named():
    with pytest.raises(TrainingError, match="`regularization`"):
        fit_ranking(liked()[0], AlsParams(regularization=1e5), Run())


@pytest.mark.parametrize(
    ("form", "params", "data"), [(fit_ranking, AlsParams, liked), (fit_rating, AlsRatingParams, rated)]
)
class TestWarmStart:
    def test_one_iteration_from_the_last_model_does_what_many_do_from_nothing(self, form, params, data):
        cold = Run()
        warm = Run(previous=form(data()[0], params(), cold))
        form(data()[0], params(iterations=1), warm)
        assert warm.losses[0] < cold.losses[2]

    @pytest.mark.parametrize("factors", [2, 64])
    def test_a_model_of_the_first_few_events_holds_nothing_back(self, form, params, data, factors):
        early = form(Dataset.of(data()[0].log.events[:3]), params(factors=factors), Run())
        cold, warm = Run(), Run(previous=early)
        for run in (cold, warm):
            form(data()[0], params(), run)
        assert warm.losses[-1] == pytest.approx(cold.losses[-1], rel=0.005)


@pytest.mark.parametrize("params", [{}, {"biases": False}, {"unobserved_weight": 0.01}])
def test_ratings_beat_the_baseline(params):
    data = rated()[0]
    assert rmse(fit_rating(data, AlsRatingParams(**params), Run())) < 0.7 * rmse(Baseline.fit(data.ratings))


@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_the_default_penalty_follows_the_scale_of_ratings(unit):
    events, plain, scaled = rated()[0].log.events.copy(), Run(), Run()
    events["rating"] *= unit
    fit_rating(rated()[0], AlsRatingParams(), plain)
    fit_rating(Dataset.of(events), AlsRatingParams(), scaled)
    assert scaled.losses[-1] == pytest.approx(unit**2 * plain.losses[-1], rel=0.01)


def test_no_later_request_compiles():
    site = served(rated()[0].log.events)
    kernels = (ridge.improve, ridge.known_interest, scan.best, scan.scores_at)

    def ask(history, items):
        ranking = site.model.ranking
        for scores in (site.score(history), ranking.similar_users(history), ranking.similar_items(1)):
            scores.best(np.ones(len(items) * 100, bool), len(items))
            scores.at(items)
        site.ratings(history, items)
        return [len(kernel.signatures) for kernel in kernels]

    warm = ask(site.activity.history(0), np.arange(3, dtype=np.int32))
    for history in (
        site.activity.history(None, [5, 900]),
        site.activity.history(None),
        rated()[0].history(9),
    ):
        for items in (np.arange(0, dtype=np.int32), np.arange(999, dtype=np.int32)[::2]):
            assert ask(history, items) == warm

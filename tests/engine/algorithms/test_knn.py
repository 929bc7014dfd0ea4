import tracemalloc
from itertools import product

import numpy as np
import pytest
from implicit import nearest_neighbours as oracle
from scipy import sparse

from app.engine.activity import Activity
from app.engine.algorithms.knn import KnnParams, KnnRatingParams, fit_ranking, fit_rating
from app.engine.arrays import events_from
from app.engine.dataset import Dataset
from app.engine.fitting import Run
from app.engine.recipe import Recipe, fit
from app.engine.recommender import Recommender
from app.engine.solvers.baseline import Baseline
from app.engine.trending import Trending

_ = np.nan
TABLE = np.array(
    [[7, 6, 7, 4, 5, 4], [6, 7, _, 4, 3, 4], [_, 3, 3, 1, 1, _], [1, 2, 2, 3, 3, 4], [1, _, 1, 2, 3, 3]]
)


def rated(table):
    users, items = np.nonzero(~np.isnan(table))
    return Dataset.of(events_from(users, items, 0, 1, table[users, items]), *table.shape)


def textbook(table=TABLE, **params):
    return fit_rating(rated(table), KnnRatingParams(neighbors=2, shrinkage=0, **params), Run())


def dense(rows):
    return sparse.csr_array((rows.values, rows.indexes, rows.starts), (len(rows), rows.width)).toarray()


def indexes(*values):
    return np.array(values, np.int32)


class TestWorkedValues:
    @pytest.mark.parametrize(
        ("similarity", "expected"),
        [("cosine", [0.9562, 0.9814, 0.7894, 0.6447]), ("pearson", [0.8944, 0.9385, -1, -0.8165])],
    )
    def test_similarities_of_the_third_user(self, similarity, expected):
        space, compared = textbook(based_on="user", similarity=similarity).users
        found = space.similarities(*compared.history_residuals(rated(TABLE).history(2)))
        assert found[[0, 1, 3, 4]] == pytest.approx(expected, abs=1e-4)

    @pytest.mark.parametrize(("centering", "expected"), [("none", [6.488, 4]), ("mean", [3.346, 0.858])])
    def test_user_based_pearson(self, centering, expected):
        model = textbook(based_on="user", similarity="pearson", centering=centering)
        assert model.predict(rated(TABLE).history(2), indexes(0, 5)) == pytest.approx(expected, abs=1e-3)

    def test_a_prediction_below_the_scale_is_served_as_its_floor(self):

        data = rated(TABLE)
        given = {
            "based_on": "user",
            "similarity": "pearson",
            "centering": "mean",
            "neighbors": 2,
            "shrinkage": 0,
        }
        model = fit(data, Recipe("knn", rating_params=given), Run()).model
        assert Recommender(Activity(data.log, data.meaning), model).ratings(data.history(2), indexes(5)) == 1

    def test_adjusted_cosine_of_the_first_item(self):
        expected = np.array([0.7351, 0.9117, -0.8483, -0.8125, -0.9896])
        kept = dense(textbook(similarity="adjusted_cosine").rows)[0, 1:]
        assert kept == pytest.approx(expected.clip(0), abs=1e-4)
        # Only the user-based form keeps negative similarities within reach, so the table is turned.
        space, compared = textbook(TABLE.T, based_on="user", similarity="adjusted_cosine").users
        found = space.similarities(*compared.history_residuals(rated(TABLE.T).history(0)))
        assert found[1:] == pytest.approx(expected, abs=1e-4)

    @pytest.mark.parametrize(("centering", "expected"), [("none", 3), ("mean", 2.942)])
    def test_item_based(self, centering, expected):
        model = textbook(similarity="adjusted_cosine", centering=centering)
        assert model.predict(rated(TABLE).history(2), indexes(0)) == pytest.approx([expected], abs=1e-3)


def plain_predictions(table, biases, similarity, centering, k, shrinkage, damping):
    """Straight from the definition, with rows as the neighbours."""
    means = [np.nanmean(table, axis, keepdims=True) + np.zeros(table.shape) for axis in (1, 0)]
    centres = {"baseline": biases, "pearson": means[0], "mean": means[0], "adjusted_cosine": means[1]}
    compared, centre = table - centres.get(similarity, 0), centres.get(centering, np.zeros(table.shape))
    likeness = np.zeros((len(table), len(table)))
    for one, other in product(range(len(table)), repeat=2):
        x, y = compared[[one, other]][:, ~np.isnan(table[one] + table[other])]
        if one != other and x.any() and y.any():
            likeness[one, other] = x @ y / np.sqrt(x @ x * (y @ y)) * len(x) / (len(x) + shrinkage)
    predicted = biases.copy()
    for row, column in np.ndindex(table.shape):
        weights = likeness[row].clip(0) * ~np.isnan(table[:, column])
        weights[np.argsort(-weights)[k:]] = 0
        if weights.any():
            shift = np.nansum(weights * (table - centre)[:, column])
            below = weights.sum() + damping * (centering == "baseline")
            predicted[row, column] = centre[row, column] + shift / below
    return predicted


@pytest.mark.parametrize("based_on", ["item", "user"])
@pytest.mark.parametrize("similarity", ["baseline", "cosine", "pearson", "adjusted_cosine"])
@pytest.mark.parametrize("centering", ["baseline", "mean", "none"])
def test_every_rating_form_follows_its_definition(based_on, similarity, centering):
    rng = np.random.default_rng(1)
    table = np.where(rng.random((20, 16)) < 0.55, rng.uniform(0, 5, (20, 16)), np.nan)
    data, items = rated(table), np.arange(16, dtype=np.int32)
    params = KnnRatingParams(
        based_on=based_on, similarity=similarity, centering=centering, neighbors=4, shrinkage=3, damping=0.2
    )
    found, biases = (
        np.array([model.predict(data.history(user), items) for user in range(20)], float)
        for model in (fit_rating(data, params, Run()), Baseline.fit(data.ratings))
    )
    turn = np.transpose if based_on == "item" else np.asarray
    expected = plain_predictions(turn(table), turn(biases), similarity, centering, 4, 3, 0.2)
    np.testing.assert_allclose(turn(found), expected, atol=2e-4)


@pytest.mark.parametrize("based_on", ["item", "user"])
def test_equal_ratings_show_no_correlation_so_the_baseline_answers(based_on):
    table = np.full((7, 7), 3.3)
    table[0, 0] = np.nan
    model, history = textbook(table, based_on=based_on, similarity="pearson"), rated(table).history(0)
    if model.users:
        assert not model.users[0].similarities(*model.users[1].history_residuals(history)).any()
    else:
        assert not len(model.rows.values)
    assert model.predict(history, indexes(0)) == pytest.approx([3.3])


@pytest.fixture(scope="module")
def plays():
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((150, 400)) < 0.1)
    return Dataset.of(events_from(users, items, quantities=rng.uniform(1, 50, len(users))))


@pytest.mark.filterwarnings("ignore:Method expects CSR")
@pytest.mark.parametrize(
    ("similarity", "peer"),
    [
        ("cosine", oracle.CosineRecommender),
        ("tfidf", oracle.TFIDFRecommender),
        ("bm25", oracle.BM25Recommender),
    ],
)
class TestAgainstImplicit:
    def likeness(self, peer, matrix):
        model = peer(K=matrix.shape[1], num_threads=1)
        model.fit(sparse.csr_matrix(matrix, dtype=float), show_progress=False)
        return model.similarity.toarray()

    def keep(self, likeness, k):
        np.fill_diagonal(likeness, 0)
        return likeness * (likeness >= np.sort(likeness)[:, [-k]])

    @pytest.mark.parametrize("threads", [1, 2])
    def test_item_based(self, plays, similarity, peer, threads):
        model = fit_ranking(plays, KnnParams(similarity=similarity, neighbors=7, shrinkage=0), Run(threads))
        expected = self.keep(self.likeness(peer, plays.interest), 7)
        np.testing.assert_allclose(dense(model.items), expected, rtol=1e-4)
        scores = model.score(plays.history(3), Trending()).values.clip(0)
        np.testing.assert_allclose(scores, plays.interest.toarray()[3] @ expected, rtol=1e-4)

    def test_user_based(self, plays, similarity, peer):
        params = KnnParams(based_on="user", similarity=similarity, neighbors=7, shrinkage=0)
        scores = fit_ranking(plays, params, Run()).score(plays.history(3), Trending()).values.clip(0)
        expected = self.keep(self.likeness(peer, plays.interest.T), 7)[3] @ plays.interest.toarray()
        np.testing.assert_allclose(scores, expected, rtol=1e-4)

    def test_likeness_is_at_most_one(self, plays, similarity, peer):
        model = fit_ranking(plays, KnnParams(similarity=similarity, shrinkage=0), Run())
        for scores in (model.similar_items(3), model.similar_users(plays.history(3))):
            assert 0 < scores.at(np.arange(plays.n_users + plays.n_items)).max() <= 1


def test_shrinkage_is_added_to_the_cosines_denominator():
    data = Dataset.of(events_from([0, 0, 1, 1, 2, 3], [0, 1, 0, 1, 0, 0]))
    model = fit_ranking(data, KnnParams(similarity="cosine", shrinkage=3), Run())
    assert model.similar_items(0).at(indexes(1)) == pytest.approx([2 / (np.sqrt(4 * 2) + 3)])


def test_an_event_taken_back_does_not_return_through_the_users_own_trained_row():
    data = Dataset.of(events_from([0, 0, 1, 1], [0, 1, 0, 2]))
    model = fit_ranking(data, KnnParams(based_on="user"), Run())
    scores = model.score(data.meaning.pairs(events_from(0, [0])), Trending())
    assert scores.best(np.array([False, True, True]), 3)[0].tolist() == [2]


@pytest.mark.parametrize("based_on", ["item", "user"])
def test_memory_follows_the_events_with_hundreds_of_thousands_of_users(based_on):
    rng = np.random.default_rng(0)
    users = np.arange(600_000) // 2
    data = Dataset.of(
        events_from(users, rng.integers(300, size=len(users)), 0, 1, rng.integers(1, 6, len(users)))
    )
    recipe = Recipe("knn", {"based_on": based_on}, {"based_on": based_on})
    fit(rated(TABLE), recipe, Run())  # Compiling is not part of it.
    tracemalloc.start()
    model = fit(data, recipe, Run()).model
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * len(users)
    assert np.isfinite(model.rating.predict(data.history(5), indexes(0, 1))).all()

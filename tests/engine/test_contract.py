"""What every algorithm promises, checked on a generated site whose answer is known.

The site has groups of users with no item in common. Within a group, a user is a fan of the even items or of
the odd ones: they rate those high and the others lower. Every tenth user and item index has no events.
"""

import dataclasses
import time
from functools import cache

import numpy as np
import pytest

from app.domain.errors import InvalidError, TrainingError
from app.engine.activity import Activity
from app.engine.algorithms import ALGORITHMS
from app.engine.arrays import HOUR, NO_TIME, events_from
from app.engine.dataset import Dataset
from app.engine.fitting import Run
from app.engine.ranker import rank
from app.engine.recipe import Recipe, fit
from app.engine.recommender import Recommender

GROUPS, USERS_A_GROUP, ITEMS_A_GROUP = 3, 80, 30
N_USERS, N_ITEMS = GROUPS * USERS_A_GROUP, GROUPS * ITEMS_A_GROUP
ITEMS = np.arange(N_ITEMS, dtype=np.int32)
USED_ITEMS = ITEMS[ITEMS % 10 != 9]
SOME_USERS = [user for user in range(0, N_USERS, 7) if user % 10 != 9]
NEWCOMER, NEW_ITEM, EMPTY_USER, EMPTY_ITEM = N_USERS + 5, N_ITEMS + 5, 9, 9
LATER = 2000 * HOUR
FORMS = {"params": "ranking", "rating_params": "rating"}

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def stars(users, items):
    return np.where((users + items) % 2 == 0, 5, 3)


@cache
def site_events():
    random = np.random.default_rng(0)
    users, items = np.divmod(np.arange(N_USERS * N_ITEMS), N_ITEMS)
    own = (users // USERS_A_GROUP == items // ITEMS_A_GROUP) & (users % 10 != 9) & (items % 10 != 9)
    met = own & (random.random(len(own)) < 0.55)
    users, items = users[met], items[met]
    return events_from(users, items, random.integers(1000 * HOUR, size=len(users)), 1, stars(users, items))


def train(name, events, threads=1, seconds=2, **given):
    run = Run(threads, deadline=time.monotonic() + seconds)
    return fit(Dataset.of(events), Recipe(name, **given), run)


def serve(model, events):
    data = Dataset.of(events, NEWCOMER + 2)
    return Recommender(Activity(data.log, data.meaning), model)


@cache
def trained(name):
    return train(name, site_events())


@pytest.fixture(params=ALGORITHMS)
def name(request):
    return request.param


@pytest.fixture
def site(name):
    return serve(trained(name).model, site_events())


def top(site, user, n):
    return [entry.index for entry in site.top(user, n)]


def best(scores, n):
    return scores.best(np.ones(1000, bool), n)[0]


def numbers_in(value):
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from numbers_in(part)
    elif np.asarray(value).dtype.kind == "f":
        yield np.asarray(value)


def assert_sound(model, events):
    assert all((numbers < np.inf).all() for numbers in numbers_in(model))  # Minus infinity is `NO_OPINION`.
    site = serve(model, events)
    for user in (int(events["user"][0]), int(events["user"][-1]), NEWCOMER):
        history = site.activity.history(user)
        assert np.isfinite([entry.score for entry in site.top(user, 100)]).all()
        assert (site.score(history).at(ITEMS) < np.inf).all()
        assert (model.ranking.similar_users(history).at(ITEMS) <= 1 + 1e-4).all()
        assert model.rating is None or np.isfinite(model.rating.predict(history, ITEMS)).all()
    assert (model.ranking.similar_items(int(events["item"][0])).at(ITEMS) <= 1 + 1e-4).all()


def fields_of(name, key):
    return getattr(ALGORITHMS[name], FORMS[key]).params.model_json_schema()["properties"]


class TestLists:
    def test_a_groups_unseen_items_rank_first_for_it(self, site):
        for user in SOME_USERS:
            own = USED_ITEMS[user // USERS_A_GROUP == USED_ITEMS // ITEMS_A_GROUP]
            unseen = set(own) - set(site.activity.history(user).items)
            assert set(top(site, user, len(unseen))) == unseen

    def test_a_history_that_was_not_trained_on_gets_a_personal_list(self, site):
        site.activity.add(events_from(NEWCOMER, [30, 31, 32], LATER))
        entries = site.top(NEWCOMER, 5)
        assert [(entry.index // ITEMS_A_GROUP, entry.source) for entry in entries] == [(1, "personal")] * 5

    def test_one_event_is_enough(self, site):
        site.activity.add(events_from(NEWCOMER, [60], LATER))
        assert [item // ITEMS_A_GROUP for item in top(site, NEWCOMER, 3)] == [2] * 3

    @pytest.mark.parametrize("user", [EMPTY_USER, NEWCOMER])
    def test_no_history_gets_trending(self, site, user):
        assert [entry.source for entry in site.top(user, 5)] == ["trending"] * 5

    def test_a_long_list_holds_each_unseen_item_once(self, site):
        assert sorted(top(site, 0, 1000)) == sorted(set(USED_ITEMS) - set(site.activity.history(0).items))

    def test_three_items_of_which_two_are_seen_leave_one(self, name):
        events = events_from([0, 0, 1, 1, 2], [0, 1, 1, 2, 0])
        assert top(serve(train(name, events).model, events), 0, 100) == [2]

    def test_what_is_struck_out_is_replaced(self, site):
        history, eligible = site.activity.history(0), site.activity.trending.has_events()
        before = rank(site.tiers(history), eligible, 8)
        eligible[[entry.index for entry in before[:5]]] = False
        after = rank(site.tiers(history), eligible, 3)
        assert [entry.index for entry in after] == [entry.index for entry in before[5:]]

    def test_pages_over_tied_scores_do_not_overlap_and_then_end(self, name):
        events = events_from(*np.divmod(np.arange(4 * 20), 20))
        site = serve(train(name, events).model, events)
        history, eligible = site.activity.history(0), np.ones(20, bool)
        pages = [rank(site.tiers(history), eligible, 7, offset) for offset in (0, 7, 14, 21)]
        assert [len(page) for page in pages] == [7, 7, 6, 0]
        assert sorted(entry.index for page in pages for entry in page) == list(range(20))

    @pytest.mark.parametrize("user", [0, NEWCOMER])
    def test_an_event_on_the_top_item_removes_it_at_once(self, site, user):
        first = top(site, user, 1)
        site.activity.add(events_from(user, first, LATER))
        assert first[0] not in top(site, user, 1000)

    def test_an_item_newer_than_the_model_is_harmless(self, site):
        site.activity.add(events_from([0, NEWCOMER], [NEW_ITEM] * 2, LATER, 1, 5))
        assert [item // ITEMS_A_GROUP for item in top(site, 0, 3)] == [0] * 3
        assert len(top(site, NEWCOMER, 10)) == 10
        assert NEW_ITEM in top(site, 1, 1000)
        candidates = np.array([0, NEW_ITEM, 10**6], np.int32)
        for user in (0, 1, NEWCOMER):
            history = site.activity.history(user)
            assert (site.score(history).at(candidates) < np.inf).all()
            assert np.isfinite(site.ratings(history, candidates)).all()

    def test_the_best_are_the_highest_scores_and_the_signals_add_up_to_them(self, site):
        history = site.activity.history(0)
        scores = site.score(history)
        items, values = scores.best(np.ones(N_ITEMS, bool), 10)
        assert values == pytest.approx(np.sort(scores.at(ITEMS))[::-1][:10], abs=1e-5)
        signals = site.model.ranking.signals(history, site.activity.trending, items)
        assert sum(signals.values()) == pytest.approx(values, abs=1e-4)


class TestLikeness:
    def test_similar_items_are_of_the_same_group(self, site):
        for item in USED_ITEMS[::5]:
            scores = site.model.ranking.similar_items(int(item))
            assert list(best(scores, 6) // ITEMS_A_GROUP) == [item // ITEMS_A_GROUP] * 6
            assert scores.at(ITEMS).max() <= 1 + 1e-4

    def test_similar_users_are_of_the_same_group(self, site):
        site.activity.add(events_from(NEWCOMER, np.arange(30, 38), LATER))
        for user, group in [(0, 0), (170, 2), (NEWCOMER, 1)]:
            found = best(site.model.ranking.similar_users(site.activity.history(user)), 6)
            assert list(found // USERS_A_GROUP) == [group] * 6

    def test_nothing_is_like_what_has_no_events(self, site):
        ranking = site.model.ranking
        assert len(best(ranking.similar_items(EMPTY_ITEM), 5)) == 0
        assert len(best(ranking.similar_items(NEW_ITEM), 5)) == 0
        assert len(best(ranking.similar_users(site.activity.history(NEWCOMER)), 5)) == 0

    def test_what_has_no_events_is_like_nothing(self, site):
        assert EMPTY_ITEM not in best(site.model.ranking.similar_items(0), 1000)
        assert EMPTY_USER not in best(site.model.ranking.similar_users(site.activity.history(0)), 1000)


class TestRatings:
    def test_unseen_ratings_follow_the_users_taste(self, site):
        errors = []
        for user in SOME_USERS:
            history = site.activity.history(user)
            own = USED_ITEMS[user // USERS_A_GROUP == USED_ITEMS // ITEMS_A_GROUP]
            unseen = np.setdiff1d(own, history.items)
            errors += list(site.ratings(history, unseen) - stars(user, unseen))
        assert np.sqrt(np.mean(np.square(errors))) < 0.7  # Biases alone miss by 1.

    def test_new_ratings_move_the_predictions(self, site):
        even_and_odd = np.array([20, 21], np.int32)
        for user, ratings, sign in [(NEWCOMER, [5, 3] * 3, 1), (NEWCOMER + 1, [3, 5] * 3, -1)]:
            site.activity.add(events_from(user, np.arange(6), LATER, 1, ratings))
            even, odd = site.ratings(site.activity.history(user), even_and_odd)
            assert sign * (even - odd) > 0.2

    def test_a_later_rating_replaces_the_earlier(self, site):
        site.activity.add(events_from(NEWCOMER, [0, 0, 1], LATER + np.arange(3), 1, [3, 5, 3]))
        site.activity.add(events_from(NEWCOMER + 1, [0, 1], LATER + np.arange(2), 1, [5, 3]))
        changed, plain = (site.ratings(site.activity.history(NEWCOMER + step), ITEMS) for step in (0, 1))
        assert changed == pytest.approx(plain, abs=1e-5)

    def test_an_unknown_user_or_item_gets_a_middling_rating(self, site):
        site.activity.add(events_from(NEWCOMER + 1, [0, 1], LATER))
        for user, items in [(NEWCOMER, USED_ITEMS), (NEWCOMER + 1, USED_ITEMS), (0, [EMPTY_ITEM, NEW_ITEM])]:
            predicted = site.model.rating.predict(site.activity.history(user), np.array(items, np.int32))
            assert predicted == pytest.approx(4, abs=0.6)


def changed(column, value, rows=slice(None)):
    events = site_events().copy()
    events[column][rows] = value
    return events


def with_a_huge_quantity():
    return np.concatenate([site_events(), events_from(0, [1], LATER, quantities=1e9)])


AWKWARD = {
    "one event": lambda: events_from(0, [0]),
    "one rating": lambda: events_from(0, [0], 0, 1, 4),
    "one user": lambda: events_from(0, [0, 1, 2], 0, 1, [5, 3, 4]),
    "one item": lambda: events_from([0, 1, 2], [0, 0, 0], 0, 1, [5, 3, 4]),
    "more factors than users": lambda: events_from([0, 0, 1, 1, 2], [0, 1, 1, 2, 3], 0, 1, [5, 1, 4, 2, 5]),
    "one rating among views": lambda: np.concatenate(
        [events_from([0, 1], [0, 1]), events_from(2, [2], 0, 1, 5)]
    ),
    "a huge quantity": with_a_huge_quantity,
    "a stray rating": lambda: changed("rating", 1e9, 0),
    "equal ratings": lambda: changed("rating", 5),
    "no times": lambda: changed("time", NO_TIME),
}


class TestFitting:
    @pytest.mark.parametrize("case", AWKWARD)
    def test_awkward_data_gives_a_finite_model(self, name, case):
        events = AWKWARD[case]()
        assert_sound(train(name, events, seconds=0.3).model, events)

    def test_a_huge_quantity_does_not_spoil_other_users_lists(self, name):
        events = with_a_huge_quantity()
        site = serve(train(name, events, seconds=0.3).model, events)
        assert [item // ITEMS_A_GROUP for item in top(site, 100, 3)] == [1] * 3

    @pytest.mark.parametrize(("factor", "shift"), [(20, 0), (0.2, 0), (1, -4)])
    def test_any_rating_scale_is_learnt(self, name, factor, shift):
        events = changed("rating", site_events()["rating"] * factor + shift)
        site = serve(train(name, events, seconds=0.3).model, events)
        history = site.activity.history(0)
        unseen = np.setdiff1d(USED_ITEMS[USED_ITEMS < ITEMS_A_GROUP], history.items)
        errors = (site.ratings(history, unseen) - shift) / factor - stars(0, unseen)
        assert np.sqrt(np.mean(errors**2)) < 0.7

    def test_no_events_fail_with_the_remedy(self, name):
        with pytest.raises(TrainingError, match="Post or import"):
            train(name, events_from(0, []))

    def test_the_same_seed_gives_the_same_model(self, name):
        recipe = trained(name).recipe
        given = {"params": recipe.params, "rating_params": recipe.rating_params}
        first, second = (train(name, site_events(), threads=2, **given).model for _ in range(2))
        for one, other in zip(numbers_in(first), numbers_in(second), strict=True):
            np.testing.assert_array_equal(one, other)

    def test_fitting_leaves_the_data_as_it_was_and_reports_progress(self, name):
        data, progress = Dataset.of(site_events()), []
        fitted = fit(data, trained(name).recipe, Run(on_progress=progress.append))
        fresh = Dataset.of(site_events())
        for used, unused in [(data.interest, fresh.interest), (data.ratings, fresh.ratings)]:
            np.testing.assert_array_equal(used.indices, unused.indices)
            np.testing.assert_array_equal(used.data, unused.data)
        assert 0 <= min(progress) <= max(progress) <= 1 + 1e-9
        assert all(np.isfinite(curve).all() for curve in fitted.losses.values())


@pytest.mark.parametrize(
    ("name", "key"),
    [(name, key) for name in ALGORITHMS for key in FORMS if "learning_rate" in fields_of(name, key)],
)
def test_a_learning_rate_of_ten_is_survived_or_named(name, key):
    try:
        fitted = train(name, site_events(), **{key: {"learning_rate": 10}})
    except TrainingError as error:
        assert "diverged" in str(error) and "learning_rate" in str(error)  # noqa: PT017, PT018
    else:
        assert_sound(fitted.model, site_events())


@pytest.mark.parametrize("key", FORMS)
class TestParameters:
    def test_each_has_a_default_a_description_and_bounds(self, name, key):
        for field, schema in fields_of(name, key).items():
            assert {"default", "description"} <= set(schema), field
            for option in schema.get("anyOf", [schema]):
                if option.get("type") in ("integer", "number") and "enum" not in option:
                    assert {"minimum", "exclusiveMinimum"} & set(option), field
                    assert {"maximum", "exclusiveMaximum"} & set(option) or field == "seed", field

    def test_an_unknown_one_is_refused_by_name(self, name, key):
        with pytest.raises(InvalidError, match=f"{key}.factorz"):
            Recipe(name, **{key: {"factorz": 8}}).parsed()

    def test_each_choice_and_lowest_value_gives_a_finite_model_or_says_why_not(self, name, key):
        events, recipe = site_events()[:300], trained(name).recipe
        for field, schema in fields_of(name, key).items():
            option = schema.get("anyOf", [schema])[0]
            values = [False, True] if option.get("type") == "boolean" else option.get("enum", [])
            for value in values or ([option["minimum"]] if "minimum" in option else []):
                given = {"params": recipe.params, "rating_params": recipe.rating_params}
                given[key] = {**given[key], field: value}
                try:
                    assert_sound(train(name, events, seconds=0.1, **given).model, events)
                except (InvalidError, TrainingError) as error:
                    assert field in str(error)  # noqa: PT017

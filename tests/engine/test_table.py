import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.engine.kernels.top import top
from app.engine.scores import NO_OPINION
from app.engine.solvers.table import Table


def make_vectors(random, kind, size, width):
    vectors = random.normal(size=(size, width))
    if kind == "skewed":
        vectors *= random.lognormal(0, 2, (size, 1)) * random.lognormal(0, 2, width)
    elif kind == "tied":
        vectors = random.integers(-1, 2, (7, width))[random.integers(7, size=size)]
    elif kind == "nearly tied":  # Closer than int8 can tell apart.
        vectors = vectors[:1] + 1e-3 * vectors
    elif kind == "rounded down":  # Each code understates its component by all that it can.
        vectors = 100 + random.integers(2, size=(size, width)) + 0.499 * random.integers(2, size=(size, 1))
        vectors[:, 0] = 127
    return vectors.astype(np.float32)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    kind=st.sampled_from(["plain", "skewed", "tied", "nearly tied", "rounded down"]),
    size=st.sampled_from([1, 15, 16, 17, 300, 1500]),
    width=st.sampled_from([1, 2, 16, 50, 64, 200]),
    scale=st.sampled_from([0, 1e-20, 1, 1, 1, 1e9]),
    bias=st.sampled_from([0, 0, 1, 1e6]),
    share=st.sampled_from([0, 0.02, 0.5, 1]),
    surplus=st.sampled_from([-9, 0, 9]),
    count=st.sampled_from([0, 1, 10, 10, 100, 10**9]),
)
def test_the_best_are_exactly_the_top_of_all_scores(
    seed, kind, size, width, scale, bias, share, surplus, count
):
    random = np.random.default_rng(seed)
    vectors, biases = make_vectors(random, kind, size, width), bias * random.normal(size=size)
    table = Table.of(vectors, random.integers(10, size=size), biases)
    query = random.normal(size=width) if kind != "rounded down" else np.ones(width)
    scores = table.dot(scale * query, bias * random.normal())
    eligible = random.random(max(0, size + surplus)) < share
    expected = top(scores.at(np.arange(size, dtype=np.int32)), eligible, count)
    for found, right in zip(scores.best(eligible, count), expected, strict=True):
        np.testing.assert_array_equal(found, right)


@pytest.mark.parametrize("width", [1, 16, 50])
def test_a_score_is_the_product_plus_both_biases(width):
    random = np.random.default_rng(0)
    vectors, biases, query = random.normal(size=(5, width)), random.normal(size=5), random.normal(size=width)
    table = Table.of(vectors, np.array([1, 9, 0, 1, 1]), biases)
    scores = table.dot(query, 0.5).at(np.array([4, 1, 2, 5, 10**6]))
    assert scores[:2] == pytest.approx((vectors @ query + biases + 0.5)[[4, 1]], abs=1e-5)
    assert list(scores[2:]) == [NO_OPINION] * 3
    assert list(table.knows(np.array([1, 2, 5]))) == [True, False, False]


def test_a_table_with_nothing_trained_has_no_best():
    table = Table.of(np.ones((300, 4), np.float32), np.zeros(300, np.int32))
    assert len(table.dot(np.ones(4)).best(np.ones(300, bool), 5)[0]) == 0


def test_a_query_of_another_width_is_refused():
    with pytest.raises(ValueError, match="does not fit"):
        Table.of(np.ones((3, 4), np.float32), np.ones(3, np.int32)).dot(np.ones(5))


def test_a_vector_from_one_event_ranks_below_a_well_known_one_that_is_nearly_as_close():
    vectors = np.array([[1, 0], [9, 0], [0.9, 0.3], [0, 0], [1, 0]], np.float32)
    table = Table.of_directions(vectors, np.array([10**9, 1, 100, 7, 0]))
    indexes, likeness = table.cosine(np.array([3, 0])).best(np.ones(5, bool), 5)
    assert list(indexes) == [0, 2, 1]
    assert 0.999 < likeness[0] <= 1
    assert len(table.cosine(np.zeros(2)).best(np.ones(5, bool), 5)[0]) == 0

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.engine.ranker import locate, rank
from app.engine.scores import DenseScores

N = 9


def scores(*values):
    return st.lists(st.sampled_from(values), min_size=N, max_size=N).map(
        lambda drawn: DenseScores(np.array(drawn, np.float32))
    )


@given(
    st.tuples(scores(-np.inf, -2, 0, 1, 3), scores(-np.inf, 0.5, 2), scores(0, 0.25, 1)),
    st.lists(st.booleans(), min_size=N, max_size=N).map(np.array),
)
def test_an_item_is_located_where_the_list_and_its_pages_have_it(opinions, eligible):
    tiers = list(zip(("similar", "content", "trending"), opinions, strict=True))
    whole = rank(tiers, eligible, N)
    assert len(whole) == eligible.sum()
    for place, entry in enumerate(whole):
        assert locate(tiers, eligible, entry.index) == (place, entry)
        assert rank(tiers, eligible, 2, place) == whole[place : place + 2]

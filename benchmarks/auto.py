"""`auto` with its defaults in the replay. The peer gets the best of its settings on the test itself."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from app.engine.algorithms.auto.model import AutoRanking
from app.engine.algorithms.auto.questions import ask
from app.engine.dataset import Dataset
from app.engine.evaluation.measure import measure
from app.engine.evaluation.popularity import popularity
from app.engine.evaluation.splits import Split, cutoff, for_replay, replay_after
from app.engine.fitting import Run
from app.engine.kernels import blend
from app.engine.model import RankingModel
from app.engine.recipe import Recipe, fit
from app.engine.scores import DenseScores, Scores
from app.engine.strengths import History
from app.engine.trending import Trending
from benchmarks import datasets
from benchmarks.harness import Bench, Row
from benchmarks.news import news
from benchmarks.ranking_peers import ALS_SETTINGS, Peer, fit_als
from benchmarks.whole_fit import quality

_SPANS = ("whole history", "recent items", "last items")
#: By column of the mixture. Buying again has no part in a replay of first events.
_SIGNALS = dict(
    enumerate(f"{kind}, {span}" for kind in ("EASE", "audiences", "sequences") for span in _SPANS)
)
_SIGNALS |= dict(enumerate(("hour", "day", "week", "months", "all time"), blend.TRENDING))


def run(bench: Bench) -> Iterator[Row]:
    for name, events, replayed, target in (
        ("ml-latest-small", datasets.movielens(bench.data), 4000, 1.6),
        ("online-retail", datasets.retail(bench.data), 20_000, 1.25),
        ("generated news site", news(), 4000, None),
    ):
        yield from _replay(bench, name, for_replay(Dataset.of(events), events=replayed), target)
    yield _buying_again(bench)


def trained(split: Split, bench: Bench) -> AutoRanking:
    model = fit(split.train, Recipe("auto"), Run(bench.threads)).model.ranking
    assert isinstance(model, AutoRanking)
    return model


def _replay(bench: Bench, name: str, split: Split, target: float | None) -> Iterator[Row]:
    model, work = trained(split, bench), f"`auto` replay hit rate@10, {name}"
    ours = quality(split, ranking=model)["capped_recall"]
    if target:
        with threadpool_limits(1, "blas"):
            peers = {str(given): _FoldedIn.of(split.train, given) for given in [{}, *ALS_SETTINGS]}
            best = max(hit_rates(split, peers).values())
        yield Row(work, ours, best, "", f"implicit ALS with fold-in, best of {len(peers)}", at_least=target)
    signal, best = max(hit_rates(split, single_signals(model)).items(), key=lambda pair: pair[1])
    yield Row(work, ours, best, "", f"its best single signal ({signal})", at_least=0.97)


def hit_rates(split: Split, rankings: dict[str, RankingModel]) -> dict[str, float]:
    plain = popularity(split.train)
    tallies = measure({name: replace(plain, ranking=ranking) for name, ranking in rankings.items()}, split)
    return {name: tally.summary()["capped_recall"] for name, tally in tallies.items()}


def single_signals(model: AutoRanking) -> dict[str, RankingModel]:
    """Where a signal has nothing to say, trending fills the list."""
    alone: dict[str, RankingModel] = {"ALS": model.components.taste}
    for column, name in _SIGNALS.items():
        weights = np.eye(blend.SIGNALS, dtype=np.float32)[column]
        label = f"trending, {name}" if column >= blend.TRENDING else name
        alone[label] = replace(model, mixture=weights, cold_mixture=weights, network=None)
    return alone


@dataclass(frozen=True)
class _FoldedIn(Peer):
    """`implicit`'s ALS with its own fold-in of the live history. `of_user` is popularity, for an empty one."""

    als: Any

    @staticmethod
    def of(data: Dataset, settings: Mapping[str, int]) -> RankingModel:
        counts = np.bincount(data.interest.indices, minlength=data.n_items).astype(np.float32)
        return _FoldedIn(lambda user: counts, fit_als(data, 1, **settings))

    def score(self, history: History, trending: Trending) -> Scores:
        counts = self.of_user(0)
        items = np.sort(history.items[counts[history.items] > 0])
        if not len(items):
            return DenseScores(counts)
        row = sparse.csr_matrix((np.ones(len(items), np.float32), items, [0, len(items)]), (1, len(counts)))
        return DenseScores(self.als.item_factors @ self.als.recalculate_user(0, row))


def _buying_again(bench: Bench) -> Row:
    """Repeats stay in the data, and seen items are allowed."""
    data = Dataset.of(datasets.retail(bench.data))
    split = replay_after(data, cutoff(data, 0.1), 20_000)
    model, everything, marks = trained(split, bench), np.ones(data.n_items, np.bool_), []
    for question in ask(split, len(split.test), repeats=True):
        history, trending, wanted = question
        habits = trending.scores().copy()
        habits[history.items] += history.visits
        lists = [
            scores.best(everything, 10)[0] for scores in (model.score(history, trending), DenseScores(habits))
        ]
        marks.append([np.isin(items, wanted).sum() * question.credit for items in lists])
    ours, peer = np.mean(marks, axis=0)
    work = "`auto` replay hit rate@10 with repeats, online-retail"
    return Row(work, ours, peer, "", "the user's most bought, then trending")

"""Figures that the benchmark of any algorithm can show."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from app.engine.dataset import Dataset
from app.engine.evaluation.measure import measure
from app.engine.evaluation.popularity import popularity
from app.engine.evaluation.splits import Split
from app.engine.fitting import Run
from app.engine.model import RankingModel, RatingModel
from app.engine.recipe import Recipe, fit
from benchmarks.datasets import large
from benchmarks.harness import Bench, Row, in_child


def whole_fit(bench: Bench, algorithm: str, at_most: float = 4) -> Iterator[Row]:
    """Both forms with their defaults on the generated ratings: once, in a process of its own."""
    large(bench.scale)  # Generated here, so that the child only reads it.
    seconds, peak = in_child(_fit, algorithm, bench)
    yield Row(f"`{algorithm}`, both forms with defaults, generated set: time", seconds, unit="s")
    yield Row(f"`{algorithm}`, the same: peak memory", peak, unit="GB", at_most=at_most)


def _fit(algorithm: str, bench: Bench) -> float:
    return fit(Dataset.of(large(bench.scale, ratings=True)), Recipe(algorithm), Run(bench.threads)).seconds


def quality(split: Split, **forms: RankingModel | RatingModel) -> Mapping[str, float]:
    """The metrics of a `ranking` or a `rating` form through the serving ranker; popularity is the other."""
    model = replace(popularity(split.train), **forms)  # type: ignore[arg-type]
    return measure({"ours": model}, split)["ours"].summary()

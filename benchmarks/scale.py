"""Training on Spark, with a master and two workers on this machine, beside local training."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from app.engine.dataset import Dataset
from app.engine.evaluation.measure import measure
from app.engine.evaluation.splits import at_random
from app.engine.fitting import Run
from app.engine.recipe import Recipe, fit
from app.settings import Settings
from app.store.database import Database
from app.training.spark import cluster, fitting
from app.training.spark.spread import Spread
from benchmarks.datasets import movielens
from benchmarks.harness import Bench, Row
from benchmarks.ranking_peers import static_split
from benchmarks.sites import fill
from benchmarks.spark_cluster import standalone


def run(bench: Bench) -> Iterator[Row]:
    """Default parameters, on the training part of ml-latest-small as it is read from a database."""
    pairs, ratings = static_split(movielens(bench.data)), at_random(Dataset.of(movielens(bench.data, True)))
    cases = [("als", pairs, "ndcg"), ("lmf", pairs, "ndcg"), ("als", ratings, "rmse")]
    with (
        TemporaryDirectory() as name,
        standalone(Path(name)) as spark,
        patch.dict(os.environ, spark.environment),
        cluster.connected(Settings(_env_file=None, spark_master=spark.url)) as context,
    ):
        for number, (algorithm, split, metric) in enumerate(cases):
            folder, recipe = Path(name) / f"site-{number}", Recipe(algorithm)
            fill(folder, split.train.log.events, split.train.n_items, listed=False)
            settings = Settings(_env_file=None, data_dir=folder, database_url=None)
            with closing(Database(settings)) as database:
                there = fitting.fit(Spread.read(context, database), None, recipe, Run())
            here = fit(split.train, recipe, Run(bench.threads))
            tallies = measure({"Spark": there.model, "local": here.model}, split)
            ours, local = (tally.summary()[metric] for tally in tallies.values())
            work = f"`{algorithm}` on Spark, ml-latest-small"
            if metric == "ndcg":
                yield Row(f"{work}: NDCG@10", ours, local, "", "local", at_least=0.97)
            else:
                yield Row(f"{work}: RMSE", ours, local, "", "local", at_most=1.03)
            yield Row("The same, time of the fit", there.seconds, here.seconds, "s", "local")

"""Comparing algorithms on the stored events."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.terminal import AsJson, open_database, print_json, print_table, progress_bar, validated
from app.cli.train import parse_params
from app.domain.errors import InvalidError, TrainingError

if TYPE_CHECKING:
    from app.engine.evaluation.comparison import Result

#: Each metric's heading.
HEADINGS = {
    "precision": "Precision",
    "recall": "Recall",
    "ndcg": "NDCG",
    "hit_rate": "Hit rate",
    "map": "MAP",
    "mean_percentile_rank": "MPR",
    "coverage": "Coverage",
    "rmse": "RMSE",
    "mae": "MAE",
}
_LOWER_IS_BETTER = ("mean_percentile_rank", "rmse", "mae")
_PLOT_ENDINGS = (".png", ".svg", ".pdf")


class Method(StrEnum):
    REPLAY = "replay"
    TIME = "time"
    RANDOM = "random"


def evaluate(
    algorithm: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeat it for several. By default, all.")
    ] = None,
    split: Annotated[
        Method | None, typer.Option(help="By default replay, or random if events have no times.")
    ] = None,
    test_share: Annotated[
        float | None, typer.Option(min=0.001, max=0.9, help="Held out: 0.2; in a replay 0.1.")
    ] = None,
    n: Annotated[int, typer.Option("--n", "-n", min=1, max=1000, help="The length of a list.")] = 10,
    sample: Annotated[int, typer.Option(min=1, help="The most lists to ask each algorithm for.")] = 5000,
    param: Annotated[list[str] | None, typer.Option(metavar="K=V", help="For each ranking form.")] = None,
    rating_param: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="For each rating form.")
    ] = None,
    time_budget: Annotated[float, typer.Option(metavar="SECONDS", help="What `auto` may spend.")] = 60,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the random split.")] = 0,
    plot: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Save a chart: .png, .svg or .pdf.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare algorithms with popularity on held-out events. Changes nothing."""
    from app.domain.training import Retrain
    from app.engine.algorithms import ALGORITHMS
    from app.engine.evaluation.comparison import compare, split_of
    from app.engine.fitting import Run
    from app.engine.kernels.threads import available_threads
    from app.engine.recipe import Recipe
    from app.store.snapshots import load_dataset

    given = validated(
        Retrain, params=parse_params(param), rating_params=parse_params(rating_param), time_budget=time_budget
    )
    if (given.params or given.rating_params) and not algorithm:
        raise InvalidError("Name the --algorithm that the parameters are for.")
    recipes = [
        Recipe(name, given.params, given.rating_params) for name in dict.fromkeys(algorithm or ALGORITHMS)
    ]
    for recipe in recipes:
        recipe.parsed()
    if plot and not (plot.suffix.lower() in _PLOT_ENDINGS and plot.parent.is_dir()):
        raise InvalidError(f"--plot: must end in one of {', '.join(_PLOT_ENDINGS)}, in a folder that exists")

    database = open_database()
    parts = split_of(load_dataset(database), split and split.value, test_share, seed)
    with progress_bar() as bar:
        task = bar.add_task("Evaluating", total=1)
        run = Run(
            database.settings.threads or available_threads(),
            on_progress=lambda done: bar.update(task, completed=done),
        )
        results = list(compare(parts, recipes, run, time_budget, n, sample))

    trained, tested = len(parts.train.log.events), len(parts.test)
    unit = "first events on an item" if parts.method == "replay" else "events"
    title = f"Top {n}, {parts.method} split: {trained:,} {unit} to train on, {tested:,} held out"
    if as_json:
        facts = {"split": parts.method, "n": n, "train_events": trained, "test_events": tested}
        print_json(facts | {"results": [asdict(result) for result in results]})
    else:
        _print(title, results)
    if plot:
        _save_plot(plot, title, results)
    if failures := [f"{result.algorithm}: {result.error}" for result in results if result.error]:
        raise TrainingError("\n".join(failures))


def _measured(results: "list[Result]") -> dict[str, str]:
    return {
        name: heading for name, heading in HEADINGS.items() if any(name in one.metrics for one in results)
    }


def _print(title: str, results: "list[Result]") -> None:
    shown = _measured(results)
    print(title)
    print_table(
        ["Algorithm", *shown.values(), "Fit"],
        [
            [
                one.algorithm,
                *map(one.metrics.get, shown),
                "failed" if one.error else f"{one.fit_seconds:.2f} s",
            ]
            for one in results
        ],
    )
    if "ndcg" in shown:
        print("MPR is the mean percentile rank. For it and for errors, lower is better.")
        best = max(results, key=lambda one: one.metrics.get("ndcg", 0))
        print(f"By NDCG, which counts hits near the top most, {best.algorithm} makes the best lists here.")
    else:
        print("No list could be judged: the held-out events show no interest in an item new to their user.")


def _save_plot(path: Path, title: str, results: "list[Result]") -> None:
    from matplotlib.figure import Figure

    results = [one for one in results if not one.error]
    panels = {
        heading + " (lower is better)" * (name in _LOWER_IS_BETTER): [
            one.metrics.get(name, 0) for one in results
        ]
        for name, heading in _measured(results).items()
    }
    panels["Fit, seconds"] = [one.fit_seconds or 0 for one in results]
    rows, names = -(-len(panels) // 4), [one.algorithm for one in results]
    figure = Figure(figsize=(13, rows * (1 + 0.3 * len(results))), dpi=120, layout="constrained")
    figure.suptitle(title)
    for place, (heading, values) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, 4, place)
        bars = axes.barh(names, values, color=["#999999"] + ["#2b6cb0"] * len(results))
        axes.bar_label(bars, fmt="%.3f", padding=3)
        axes.set(xticks=[], xlim=(0, 1.3 * max(values) or 1))
        axes.set_title(heading, loc="left")
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    try:
        figure.savefig(path)
    except OSError as error:
        raise InvalidError(f"--plot: cannot write {path}: {error.strerror}") from None

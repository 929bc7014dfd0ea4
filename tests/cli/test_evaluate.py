import json

import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.domain.errors import InvalidError, TrainingError
from app.engine.algorithms import ALGORITHMS
from app.engine.fitting import Algorithm, Form, Params
from tests.support.shop import two_groups

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

METRICS = {
    "precision",
    "recall",
    "ndcg",
    "hit_rate",
    "map",
    "mean_percentile_rank",
    "coverage",
    "rmse",
    "mae",
}


@pytest.fixture
def evaluate(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    return lambda *options: CliRunner().invoke(cli, ["evaluate", *options], env=site.environment())


@pytest.mark.parametrize("split", ["replay", "time", "random"])
def test_each_split_gives_every_metric_and_changes_nothing(api, evaluate, split):
    api.events(*two_groups(rated=True))
    report = json.loads(evaluate("--algorithm", "knn", "--split", split, "--json").stdout)
    popularity, knn = report["results"]
    assert (report["split"], report["train_events"] + report["test_events"]) == (split, 480)
    assert (popularity["algorithm"], knn["algorithm"]) == ("popularity", "knn")
    assert set(popularity["metrics"]) >= METRICS <= set(knn["metrics"])
    assert knn["metrics"]["ndcg"] > popularity["metrics"]["ndcg"]
    assert knn["fit_seconds"] > 0
    assert not list(api.service.database.settings.data_dir.glob("models/*"))


def test_the_table_has_every_algorithm_and_the_plot_is_saved(api, evaluate, site):
    api.events(*two_groups())
    result = evaluate("--time-budget", "0.2", "--plot", "chart.png")
    title, headings, *rows, _, verdict = result.stdout.splitlines()
    assert max(rows, key=lambda row: float(row.split()[3])).split()[0] in verdict
    assert "replay" in title
    assert "NDCG" in headings
    assert "RMSE" not in headings
    assert [row.split()[0] for row in rows] == ["popularity", *ALGORITHMS]
    assert (site.folder / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_one_timestamp_falls_back_to_a_random_split_unless_another_is_asked_for(api, evaluate):
    api.events(*(event | {"timestamp": 1_700_000_000} for event in two_groups()))
    assert json.loads(evaluate("--algorithm", "knn", "--json").stdout)["split"] == "random"
    assert "Use the random one" in str(evaluate("--split", "time").exception)


def test_parameters_and_the_length_of_a_list_are_used(api, evaluate):
    api.events(*two_groups())
    report = json.loads(evaluate("--algorithm", "knn", "--param", "neighbors=3", "-n", "1", "--json").stdout)
    knn = report["results"][1]
    assert knn["params"]["neighbors"] == 3
    assert knn["metrics"]["precision"] == knn["metrics"]["hit_rate"]


def test_a_failed_fit_is_named_and_the_others_are_still_shown(api, evaluate, monkeypatch):
    def fail(data, params, run):
        raise TrainingError("It cannot be done.")

    monkeypatch.setitem(ALGORITHMS, "hopeless", Algorithm("", Form(Params, fail), Form(Params, fail)))
    api.events(*two_groups())
    result = evaluate("--algorithm", "hopeless", "--algorithm", "knn", "--plot", "chart.svg")
    assert str(result.exception) == "hopeless: It cannot be done."
    assert [line.split()[-1] for line in result.stdout.splitlines()[3:5]] == ["failed", "s"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "no events"),
        (["--algorithm", "magic"], "must be one of"),
        (["--param", "factors=8"], "--algorithm"),
        (["--algorithm", "knn", "--param", "factors=8"], "params.factors"),
        (["--time-budget", "nan"], "time_budget"),
        (["--plot", "chart.doc"], "--plot"),
        (["--plot", "nowhere/chart.png"], "--plot"),
    ],
)
def test_wrong_input_is_named(database, evaluate, options, cause):
    error = evaluate(*options).exception
    assert isinstance(error, InvalidError)
    assert cause in str(error)


def test_one_event_is_too_few(api, evaluate):
    api.events(two_groups()[0])
    assert "Too few events" in str(evaluate().exception)

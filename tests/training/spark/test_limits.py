import pytest

from app.domain.errors import InvalidError
from app.settings import load_settings
from app.training import choice
from app.training.spark import limits

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def api(start_api, monkeypatch):
    """No job is run, so there need be no Spark."""
    monkeypatch.setattr(limits, "find_spec", lambda name: True)
    return start_api(spark_master="local[1]")


def test_what_spark_cannot_train_is_refused_at_the_request(api):
    for body, cause in [
        ({"algorithm": "knn"}, "Spark trains only als and lmf, not knn"),
        ({"algorithm": "auto"}, "Spark trains only als and lmf, not auto"),
        ({"params": {"unobserved_weight": 0.5}}, "params.unobserved_weight: must be 1"),
        ({"params": {"regularization": 30}}, "params.frequency_scaling: must be 1"),
        ({"params": {"frequency_scaling": 0.5}}, "params.frequency_scaling: must be 1"),
        ({"params": {"iterations": 21}}, "NEXTPICK_SPARK_CHECKPOINTS"),
        ({"algorithm": "lmf", "rating_params": {"unobserved_weight": 1}}, "rating_params.unobserved_weight"),
    ]:
        assert cause in api.refusal(422, "POST", "/v1/admin/retrain", body)
    assert api.claim() is None
    api.ok("POST", "/v1/admin/retrain", {"params": {"regularization": 0.2, "frequency_scaling": 1}})
    api.ok("POST", "/v1/admin/retrain", {"algorithm": "lmf", "params": {"iterations": 100}})


def test_the_default_algorithm_is_one_that_spark_trains(database_url):
    assert load_settings(_env_file=None, spark_master="local[1]").algorithm == "als"
    assert load_settings(_env_file=None).algorithm == "auto"


def test_wrong_settings_are_refused_at_the_start(api, open_database, monkeypatch):
    with pytest.raises(InvalidError, match="NEXTPICK_SPARK_MASTER"):
        load_settings(_env_file=None, spark_master="master:7077")
    with pytest.raises(InvalidError, match="NEXTPICK_ALGORITHM: Spark trains only"):
        choice.adopt_setting(open_database(spark_master="local[1]", algorithm="auto"))
    monkeypatch.setattr(limits, "find_spec", lambda name: None)
    with pytest.raises(InvalidError, match="`spark` extra"):
        choice.adopt_setting(api.database)

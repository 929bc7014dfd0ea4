"""Spark jobs under a real server."""

from contextlib import suppress
from functools import partial

import psutil
import pytest

from tests.support.server import eventually
from tests.support.shop import two_groups

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


@pytest.fixture
def checkpoints(site):
    (folder := site.folder / "checkpoints").mkdir()
    return folder


@pytest.fixture
def server(cluster, site, checkpoints):
    started = site.serve(spark_master=cluster.url, spark_checkpoints=checkpoints)
    started.post("/v1/events", two_groups(users=40))
    return started


def driver_of(server):
    def is_driver(process):
        """Not the shell script or the small JVM that come before it with the same arguments."""
        with suppress(psutil.NoSuchProcess):
            classes = [word for word in process.cmdline() if word.startswith("org.apache.spark")]
            return process.name() == "java" and classes == ["org.apache.spark.deploy.SparkSubmit"]

    children = partial(psutil.Process(server.process.pid).children, recursive=True)
    return eventually(lambda: next(filter(is_driver, children()), None))


def listening(process):
    return [held.laddr for held in process.net_connections() if held.status == "LISTEN"]


def addresses_of(process):
    return {address.ip for address in listening(process)}


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_job_outlives_an_executor_and_its_model_is_an_ordinary_version(server, cluster):
    job = server.post("/v1/admin/retrain", {"algorithm": "lmf", "params": {"factors": 4, "iterations": 6}})
    eventually(lambda: server.get(f"/v1/admin/jobs/{job['id']}")["progress"] > 0.05, 300)
    executors = eventually(lambda: len(found := cluster.executors()) == 2 and found)
    for process in (*cluster.daemons, *executors, driver_of(server)):
        assert eventually(partial(addresses_of, process)) == {"127.0.0.1"}
    executors[0].kill()
    assert server.get(f"/v1/admin/jobs/{job['id']}")["status"] == "running"
    assert server.finished(job)["promoted"], server.log
    assert "Lost executor" in server.log

    (model,) = server.get("/v1/admin/models")["models"]
    assert model["events"] == len(two_groups(users=40))
    assert model["metrics"]["ndcg"] > model["metrics"]["popularity"]["ndcg"]
    server.post("/v1/events", [{"user_id": "new", "item_id": f"tool-{number}"} for number in range(4)])
    answer = eventually(lambda: (got := server.get("/v1/users/new/recommendations", n=3))["model"] and got)
    assert [(row["item_id"][:4], row["source"]) for row in answer["items"]] == [("tool", "personal")] * 3


def test_the_jvm_and_its_checkpoints_go_with_a_cancelled_or_killed_job(server, cluster, checkpoints):
    job = server.post("/v1/admin/retrain", {})
    driver = driver_of(server)
    eventually(lambda: cluster.executors() and list(checkpoints.iterdir()))
    server.post(f"/v1/admin/jobs/{job['id']}/cancel")
    eventually(lambda: is_gone(driver) and not cluster.executors())
    assert not list(checkpoints.iterdir())

    job = server.post("/v1/admin/retrain", {})
    driver = driver_of(server)
    driver.parent().kill()
    eventually(lambda: is_gone(driver))
    assert "SIGKILL" in server.finished(job)["error"]


def test_a_local_master_listens_on_loopback_and_its_lost_jvm_fails_the_job(cluster, site, monkeypatch):
    monkeypatch.delenv("SPARK_CONF_DIR")
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.2")  # In place of the machine's address on the network.
    server = site.serve(spark_master="local[1]")
    server.post("/v1/events", two_groups(users=40))
    job, driver = server.post("/v1/admin/retrain", {}), driver_of(server)
    eventually(lambda: len(listening(driver)) >= 3)  # For Python, for executors, and for blocks.
    assert addresses_of(driver) == {"127.0.0.1"}
    driver.kill()
    assert server.finished(job)["error"].startswith("Spark failed")

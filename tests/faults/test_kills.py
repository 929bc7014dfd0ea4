"""Processes die at random moments, under load. `make soak` runs many more rounds."""

import os
import random
import signal
import time
from contextlib import suppress

import psutil

from tests.support import sqlite_only
from tests.support.load import Load
from tests.support.server import eventually
from tests.support.shop import two_groups

ROUNDS = int(os.environ.get("SOAK_ROUNDS", "3"))


def frozen_child(process):
    """A training that lasts for as long as the test needs."""
    (child,) = eventually(process.children)
    child.suspend()
    return child


def test_no_kill_loses_an_event_or_strands_a_job(site):
    chance = random.Random(0)
    server, worker = site.serve("--no-worker"), site.start("worker")
    server.post("/v1/events", two_groups())
    seconds = server.retrain() and server.get("/v1/admin/models")["models"][0]["seconds"]["total"] + 1.5
    with Load(server.url) as load:
        for turn in range(ROUNDS):
            victim = ("child", "api", "worker")[turn % 3]
            server.post("/v1/admin/retrain")
            children = eventually(worker.children)
            time.sleep(chance.uniform(0, seconds))
            if victim == "child":
                with suppress(psutil.NoSuchProcess):
                    children[0].kill()
            elif victim == "api":
                server.stop(signal.SIGKILL)
                server = site.serve("--no-worker")
                load.url = server.url
            else:
                worker.stop(signal.SIGKILL)
                eventually(lambda worker=worker: not worker.has_survivors())
                worker = site.start("worker")
        assert server.retrain()["status"] == "succeeded"
    load.check_ledger(server)
    assert set(load.writes) | set(load.reads) <= {200, "no answer"}
    assert load.models == sorted(load.models)
    stats = server.get("/v1/admin/stats")
    assert (stats["open_jobs"], stats["model_problem"]) == (0, None)
    assert not any("can't be used" in process.log for process in site.processes)
    assert len(list((site.data_dir / "models").iterdir())) == len(server.get("/v1/admin/models")["models"])


@sqlite_only
def test_a_killed_or_cancelled_training_harms_no_request(server):
    server.post("/v1/events", two_groups())
    server.retrain()
    eventually(lambda: not server.children())
    with Load(server.url) as load:
        job = server.post("/v1/admin/retrain")
        frozen_child(server).kill()
        assert "killed by SIGKILL" in server.finished(job)["error"]

        job = server.post("/v1/admin/retrain")
        child = frozen_child(server)
        assert server.post(f"/v1/admin/jobs/{job['id']}/cancel")["status"] == "cancelled"
        eventually(lambda: not child.is_running())

        assert server.retrain(algorithm="knn")["model"] == 2
        eventually(lambda: load.models[-1] == 2)
    assert (set(load.reads), set(load.writes), set(load.models)) == ({200}, {200}, {1, 2})


@sqlite_only
def test_sigterm_drains_requests_and_gives_the_job_back(site, server, database):
    server.post("/v1/events", two_groups())
    job = server.post("/v1/admin/retrain")
    frozen_child(server)
    with Load(server.url) as load:
        eventually(lambda: load.acknowledged)
        with database.write():  # A write is now waiting inside the server.
            time.sleep(0.3)
            before = len(load.acknowledged)
            os.killpg(server.process.pid, signal.SIGTERM)
            time.sleep(0.5)
        assert server.process.wait(60) == 0
    assert len(load.acknowledged) > before
    eventually(lambda: not server.has_survivors())
    after = site.serve("--no-worker")
    assert after.get(f"/v1/admin/jobs/{job['id']}")["status"] == "queued"
    load.check_ledger(after)

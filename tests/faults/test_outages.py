"""The database goes away, the disk fills, and more arrives than can be taken."""

import resource
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed

import psutil

from app.serving.service import MAX_WAITING
from tests.support import postgresql_only, sqlite_only
from tests.support.load import Load
from tests.support.server import API_KEY, eventually
from tests.support.shop import two_groups


@postgresql_only
def test_lists_outlast_the_database_and_writes_recover(server, postgres):
    server.post("/v1/events", two_groups())
    server.retrain()
    with Load(server.url) as load:
        eventually(lambda: load.acknowledged)
        postgres.stop()
        try:
            reads = load.reads[200]
            eventually(lambda: load.writes[503] > 5 and load.reads[200] > reads + 5)
            assert server.client.get("/health/ready").is_success
            assert "nextpick_database_up 0" in server.client.get("/metrics").text
        finally:
            postgres.start()
        written = len(load.acknowledged)
        eventually(lambda: len(load.acknowledged) > written + 5)
    assert (set(load.reads), set(load.writes)) == ({200}, {200, 503})
    load.check_ledger(server)
    assert server.retrain()["model"] == 2
    assert "The database is not available" in server.log
    assert "Traceback" not in server.log


@postgresql_only
def test_a_model_that_cannot_be_written_fails_its_job_alone(site):
    """A limit on the size of files stands in for a full disk: writes fail partway, as they would there."""
    server, worker = site.serve("--no-worker"), site.start("worker")
    server.post("/v1/events", two_groups())
    server.retrain()
    limited = psutil.Process(worker.process.pid)
    _, hard = limited.rlimit(resource.RLIMIT_FSIZE)
    with Load(server.url) as load:
        limited.rlimit(resource.RLIMIT_FSIZE, (2000, hard))
        assert "free space" in server.retrain()["error"]
        assert len(list((site.data_dir / "models").iterdir())) == 1
        limited.rlimit(resource.RLIMIT_FSIZE, (hard, hard))
        assert server.retrain()["model"] == 2
    assert (set(load.reads), set(load.writes)) == ({200}, {200})
    assert "free space" in worker.log


@sqlite_only
def test_queues_are_bounded_while_the_database_is_stuck(server, database):
    server.post("/v1/events", two_groups())
    batch = [{"user_id": "u", "item_id": "i"}] * 10_000
    patch = f"DELETE /v1/items/a HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {API_KEY}\r\n\r\n".encode()
    with ThreadPoolExecutor(12) as pool:
        with database.write():
            posts = [pool.submit(server.client.post, "/v1/events", json=batch) for _ in range(12)]
            refused = next(as_completed(posts)).result()
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            waiting = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(MAX_WAITING + 1)]
            for connection in waiting:
                connection.sendall(patch)
            assert waiting[-1].recv(12) == b"HTTP/1.1 503"
            assert server.get("/v1/trending")["items"]
            assert server.get("/health/ready")
        accepted = sum(post.result().json().get("accepted", 0) for post in posts)
    for connection in waiting:
        connection.recv(1)
        connection.close()
    assert 0 < accepted == server.get("/v1/admin/stats")["events"] - 480

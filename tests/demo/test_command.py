import re
import signal
import socket

import httpx
import pytest

from tests.support.pages import words
from tests.support.server import ADMIN_KEY, Server, bearer, eventually

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def test_the_demo_is_trained_signed_in_and_leaves_no_trace(site, monkeypatch):
    (scratch := site.folder / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("nextpick_retention_days", "not a number")
    (site.folder / ".env").write_text(f"NEXTPICK_DATABASE_URL=sqlite:///{site.folder}/from-file.db\n")

    demo = Server(site, ["demo"], {"database_url": f"sqlite:///{site.folder}/real.db"})
    eventually(lambda: "Ctrl+C" in demo.log)

    with httpx.Client(base_url=demo.url, follow_redirects=True, trust_env=False, timeout=60) as client:
        overview = words(client.get(re.search(r"http\S+token=\S+", demo.log)[0]))
        assert "Data looks healthy" in overview
        assert "Model 2 auto" in overview
        assert client.get("/v1/trending", headers=bearer(ADMIN_KEY)).status_code == 401
        client.headers.update(bearer(re.search(r"demo_admin_\w+", demo.log)[0]))
        metrics = client.get("/v1/admin/models").json()["models"][0]["metrics"]
        assert metrics["ndcg"] > 2 * metrics["popularity"]["ndcg"]
        similar = client.get("/v1/items/alpine-tent/similar?n=3&details=true").json()["items"]
        assert {row["details"]["categories"][0] for row in similar} == {"Camping"}
        assert all(row["clicks"] for row in client.get("/v1/admin/results").json()["models"])

    assert list(scratch.iterdir())
    assert demo.stop(signal.SIGHUP) == 0
    assert list(scratch.iterdir()) == []
    assert {path.name for path in site.folder.iterdir()} == {".env", "scratch", demo.log_file.name}


def test_a_port_in_use_is_refused_before_any_work(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = site.run("demo", "--port", taken.getsockname()[1])
    assert result.returncode == 1
    assert result.stderr.startswith("Error: Can't listen")

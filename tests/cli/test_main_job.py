"""The product as a user runs it."""

import json
import subprocess
from importlib.metadata import version

from tests.support import postgresql_only, sqlite_only
from tests.support.server import ADMIN_KEY, Site, eventually
from tests.support.shop import two_groups, write_csv


def test_from_a_file_to_personal_lists_with_default_settings(site):
    server = site.serve(schedule=None, algorithm=None, access_log=True)
    assert (
        site.run("import", "events", write_csv(site.folder / "events.csv", two_groups(rated=True))).returncode
        == 0
    )
    eventually(lambda: server.get("/v1/trending")["model"])
    server.post("/v1/events", {"user_id": "private-name", "item_id": "tool-1"})
    over_http = server.get("/v1/users/private-name/recommendations", n=3)["items"]
    assert [(row["item_id"][:4], row["source"]) for row in over_http] == [("tool", "personal")] * 3

    assert server.stop() == 0
    eventually(lambda: not server.has_survivors())
    lines = [json.loads(line) for line in server.log.splitlines()]
    assert {"request_id", "route", "status", "seconds"} <= next(
        line for line in lines if "route" in line
    ).keys()
    assert ADMIN_KEY not in server.log
    assert "private-name" not in server.log


@sqlite_only
def test_the_commands_give_the_answers_of_the_server(site):
    server = site.serve("--no-worker")
    assert "No event shows interest" in site.run("train").stderr
    server.post("/v1/events", two_groups())
    made = site.json("train", "--algorithm", "knn", "--param", "neighbors=7")
    assert (made["model"], made["promoted"], set(made["seconds"])) == (1, True, {"load", "fit", "total"})
    assert server.get("/v1/admin/stats")["params"] == {"neighbors": 7}
    assert (
        site.json("recommend", "tea-fan-0")["items"]
        == server.get("/v1/users/tea-fan-0/recommendations")["items"]
    )
    assert (
        site.json("similar", "tea-1", "-n", 3)["items"] == server.get("/v1/items/tea-1/similar", n=3)["items"]
    )


@sqlite_only
def test_a_rollback_from_the_command_line(site, shop):
    shop.ok("PUT", "/v1/items/tea-1", {"title": "Green tea"})
    shop.act("new", "tea-1")
    assert "nextpick activate 1" in site.run("train", "--algorithm", "svd").stdout
    assert "Model 1 " in site.run("activate", 1).stdout
    assert site.json("models") == shop.ok("GET", "/v1/admin/models")
    _, newest, live, pinned = site.run("models").stdout.splitlines()
    assert (newest.split()[:2], live.split()[:2], "pinned" in pinned) == (["2", "svd"], ["1", "live"], True)
    assert "Green tea" in site.run("recommend", "new", "--explain").stdout
    assert "No stored event names this user" in site.run("recommend", "nobody").stderr


@sqlite_only
def test_a_command_in_the_wrong_folder_makes_no_site(site):
    for command in ("train", "recommend u", "models", "export events out.csv", "backup out.db"):
        result = site.run(*command.split())
        assert (result.returncode, "There is no site at" in result.stderr) == (1, True)
    assert not site.data_dir.exists()
    assert site.run("--version").stdout == f"Nextpick {version('nextpick')}\n"


@sqlite_only
def test_mistakes_end_with_one_line(site, server):
    mistakes = [
        (["serve"], {"schedule": "hourly"}, "NEXTPICK_SCHEDULE"),
        (["worker"], {"algorithm": "magic"}, "NEXTPICK_ALGORITHM"),
        (["serve", "--port", server.port], {}, "--port"),
        (["train", "--param", "factors=-1"], {}, "params.factors"),
        (["similar", "nothing"], {}, "item_id"),
    ]
    for arguments, settings, named in mistakes:
        result = site.run(*arguments, **settings)
        assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr
        assert named in result.stderr


def restores(original, restored):
    """A restored database has no model files, so the worker trains again."""
    try:
        server = restored.serve(schedule=None)
        assert server.get("/v1/users/tea-fan-0/events") == original.get("/v1/users/tea-fan-0/events")
        eventually(lambda: server.get("/v1/trending")["model"] == 2)
        assert server.get("/v1/users/tea-fan-0/recommendations")["items"][0]["source"] == "personal"
    finally:
        restored.close()


@sqlite_only
def test_backup_and_restore_on_sqlite(site, server, tmp_path_factory):
    server.post("/v1/events", two_groups())
    server.retrain()
    restored = Site(tmp_path_factory.mktemp("restored"))
    restored.data_dir.mkdir()
    assert [site.run("backup", restored.data_dir / "nextpick.db").returncode for _ in range(2)] == [0, 1]
    restores(server, restored)


@postgresql_only
def test_backup_and_restore_on_postgresql(server, database_url, postgres, tmp_path_factory):
    server.post("/v1/events", two_groups())
    server.retrain()
    target = postgres.new_database()
    dump = subprocess.check_output([postgres.programs / "pg_dump", "--format=custom", database_url])
    subprocess.run([postgres.programs / "pg_restore", "--dbname", target], input=dump, check=True)
    restores(server, Site(tmp_path_factory.mktemp("restored"), target))

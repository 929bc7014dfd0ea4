"""Object storage, on a real S3-compatible server. Each replica has a data folder of its own."""

import json
import os
import shutil
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from app.domain.errors import InvalidError
from app.settings import Settings, load_settings
from app.store import folders, jobs, models, snapshots
from app.store.database import Database
from app.store.head import read_head
from app.store.shelf import Shelf, StorageError
from app.training import schedule, upkeep
from tests.support.server import eventually
from tests.support.shop import two_groups

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
NAME = "0123456789abcdef"


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    if not shutil.which("weed"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("SeaweedFS's `weed` is not on PATH")
    from tests.support.seaweed import Seaweed

    server = Seaweed(tmp_path_factory.mktemp("weed"))
    yield server
    server.stop()


@pytest.fixture
def use_environment(monkeypatch, seaweed):
    def used(**changes):
        for name, value in (seaweed.environment | changes).items():
            monkeypatch.setenv(name, value)
        seaweed.files.clear_instance_cache()  # A client reads the environment once.

    used()
    return used


@pytest.fixture
def bucket(seaweed, use_environment, site, open_database):
    name = seaweed.new_bucket()
    site.settings |= {"model_url": f"s3://{name}/site", "database_url": f"sqlite:///{site.folder}/shared.db"}
    return f"{name}/site/{open_database().site_name}"


@pytest.fixture
def outage(use_environment):
    """Points new clients at a port of ours on which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield lambda: use_environment(AWS_ENDPOINT_URL=f"http://127.0.0.1:{closed.getsockname()[1]}")


@pytest.fixture
def trained(bucket, start_api):
    api = start_api(schedule="0 * * * *")
    api.events(*two_groups(users=8))
    api.train()
    return api


def shelf_in(site, folder):
    settings = Settings(_env_file=None, **site.settings | {"data_dir": site.folder / folder})
    with closing(Database(settings)) as database:
        return Shelf(database, "models")


def run_upkeep(database):
    with database.write() as connection:
        jobs.enqueue(connection, "upkeep", "schedule", {})
        claim = jobs.claim(connection, "upkeep")
    upkeep.run(database, claim, lambda done: None)


def stored(seaweed, folder):
    return {path.split("/")[-2] for path in seaweed.files.find(folder)}


def copies(folder):
    return {path.name for path in folder.glob("*")}


def test_real_processes_share_only_the_database_and_the_bucket(bucket, site):
    replica = site.serve("--no-worker", data_dir=site.folder / "replica")
    replica.post("/v1/events", two_groups())
    assert site.json("train")["model"] == 1
    answer = eventually(lambda: (got := replica.get("/v1/users/tea-fan-1/recommendations"))["model"] and got)
    assert answer["items"][0]["item_id"].startswith("tea")
    assert answer["items"][0]["source"] == "personal"


def test_pruning_reaches_the_bucket_and_every_copy(trained, start_api, seaweed, bucket, site):
    replica = start_api(data_dir=site.folder / "replica")
    (first,) = copies(site.folder / "replica/models")
    assert replica.top("tea-fan-1") == trained.top("tea-fan-1")
    seaweed.files.pipe_file(f"{bucket}/models/notes/mine.txt", b"not a model")
    seaweed.files.pipe_file(f"{bucket}/models/{NAME}/0.npy", b"left by a killed job")
    for _ in range(5):
        trained.train()
    kept = {models.name_of(trained.database, version) for version in range(2, 7)}
    assert stored(seaweed, f"{bucket}/models") == kept | {"notes"}
    assert copies(site.data_dir / "models") == kept
    eventually(lambda: first not in copies(site.folder / "replica/models"))
    replica.ok("POST", "/v1/admin/models/2/activate")
    assert replica.ok("GET", "/v1/trending")["model"] == 2


def test_erasure_reaches_the_bucket_and_every_copy(trained, start_api, open_database, seaweed, bucket, site):
    def in_bucket():
        return any(b"forget-me" in seaweed.files.cat_file(path) for path in seaweed.files.find(bucket))

    def on_disk(name):
        return any(b"forget-me" in path.read_bytes() for path in (site.folder / name).rglob("*.npy"))

    trained.act("forget-me", "tea-1")
    run_upkeep(trained.database)
    start_api(data_dir=site.folder / "replica")
    switched_off = open_database(data_dir=site.folder / "off")
    snapshots.latest(switched_off)
    old = set(copies(site.folder / "replica/snapshots"))
    assert all([in_bucket(), on_disk("data"), on_disk("replica"), on_disk("off")])

    trained.ok("DELETE", "/v1/users/forget-me")
    run_upkeep(trained.database)
    eventually(lambda: not old & copies(site.folder / "replica/snapshots"))
    snapshots.latest(switched_off)
    assert not any([in_bucket(), on_disk("data"), on_disk("replica"), on_disk("off")])


def test_an_erasure_stays_due_until_the_bucket_is_clean(trained, monkeypatch, seaweed):
    run_upkeep(trained.database)
    trained.ok("DELETE", "/v1/users/tea-fan-1")

    async def denied(*arguments, **options):
        """S3 answers a bulk deletion with 200, and lists the keys that it refused."""
        return []

    monkeypatch.setattr(type(seaweed.files), "_bulk_delete", denied)
    with pytest.raises(StorageError, match="could not be deleted"):
        run_upkeep(trained.database)
    with trained.database.read() as connection:
        assert upkeep.is_due(connection, read_head(connection), trained.database.settings)


def test_a_snapshot_that_comes_second_is_dropped(trained, seaweed, bucket, site):
    snapshot, head = snapshots.current(trained.database)
    assert [snapshots.save(trained.database, snapshot, head) for _ in range(2)] == [True, False]
    name = snapshots.latest(trained.database)[1].snapshot
    assert stored(seaweed, f"{bucket}/snapshots") == copies(site.data_dir / "snapshots") == {name}


def test_so_is_one_that_is_trimmed_during_its_upload(trained, monkeypatch):
    snapshot, head = snapshots.current(trained.database)
    assert snapshots.save(trained.database, snapshot, head)
    sizes = Shelf._sizes
    monkeypatch.setattr(Shelf, "_sizes", lambda *given: snapshots.trim(trained.database) or sizes(*given))
    assert not snapshots.save(trained.database, snapshot, head)


def test_a_sweep_spares_the_job_under_way_until_it_is_cancelled(trained, seaweed, bucket):
    job = trained.ok("POST", "/v1/admin/retrain", {})
    lease = trained.claim().lease
    models.shelf_of(trained.database).save(lease, np.arange(3))
    upkeep.tend_storage(trained.database)
    assert lease in stored(seaweed, f"{bucket}/models")
    with trained.database.write() as connection:
        jobs.cancel(connection, job["id"])
    upkeep.tend_storage(trained.database)
    assert lease not in stored(seaweed, f"{bucket}/models")


def test_an_empty_database_sweeps_nothing(trained, open_database, seaweed, bucket, site):
    run_upkeep(trained.database)
    before = seaweed.files.find(bucket)
    upkeep.tend_storage(open_database(database_url=f"sqlite:///{site.folder}/mistake.db"))
    assert seaweed.files.find(bucket) == before
    assert all(copies(site.data_dir / kind) for kind in ("models", "snapshots"))


def test_two_sites_can_share_a_url(trained, start_api, seaweed, bucket, site):
    run_upkeep(trained.database)
    before = seaweed.files.find(bucket)
    other = start_api(database_url=f"sqlite:///{site.folder}/staging.db", data_dir=site.folder / "staging")
    other.events(*two_groups(users=8))
    assert other.train()["promoted"]
    run_upkeep(other.database)
    upkeep.tend_storage(other.database)
    assert seaweed.files.find(bucket) == before


def test_no_request_holds_the_write_lock_and_ticks_send_none(trained, monkeypatch, seaweed, bucket, site):
    call, calls = type(seaweed.files)._call_s3, []

    async def watched(*arguments, **options):
        other = sqlite3.connect(site.folder / "shared.db", timeout=3)
        other.execute("BEGIN IMMEDIATE")  # Fails if the caller holds the lock.
        other.close()
        calls.append(arguments[1])
        return await call(*arguments, **options)

    monkeypatch.setattr(type(seaweed.files), "_call_s3", watched)
    for _ in range(5):
        assert trained.train()["status"] == "succeeded"
        run_upkeep(trained.database)
    assert {"put_object", "delete_objects"} <= set(calls)
    assert len(stored(seaweed, f"{bucket}/models")) == 5
    calls.clear()
    scheduler = schedule.Scheduler(trained.database)
    for _ in range(5):
        scheduler.tick()
    assert calls == []


def test_what_the_bucket_loses_is_sent_again(trained, seaweed, bucket):
    before = seaweed.files.du(f"{bucket}/models", total=False)
    seaweed.files.rm(min(before))
    seaweed.files.pipe_file(max(before), b"cut")
    upkeep.tend_storage(trained.database)
    assert seaweed.files.du(f"{bucket}/models", total=False) == before


def test_a_model_that_is_lost_everywhere_is_trained_again(trained, seaweed, bucket, site):
    seaweed.files.rm(f"{bucket}/models", recursive=True)
    shutil.rmtree(site.data_dir / "models")
    schedule.Scheduler(trained.database).tick()
    assert trained.run_job()["trigger"] == "repair"


def test_an_outage_is_no_damage(trained, start_api, outage, use_environment, site):
    run_upkeep(trained.database)
    outage()
    assert start_api().ok("GET", "/v1/trending")["model"] == 1
    cold = start_api(data_dir=site.folder / "cold", schedule="0 * * * *")
    assert len(cold.top("tea-fan-1", n=3)) == 3
    assert "is not available" in cold.ok("GET", "/v1/admin/stats")["model_problem"]
    cold.refusal(503, "POST", "/v1/admin/models/1/activate")
    schedule.Scheduler(cold.database).tick()
    assert cold.claim() is None
    use_environment()
    eventually(lambda: cold.ok("GET", "/v1/trending")["model"] == 1)


def test_wrong_credentials_are_named_and_leave_nothing(bucket, use_environment, site):
    use_environment(AWS_SECRET_ACCESS_KEY="a-wrong-secret")
    with pytest.raises(StorageError, match="credentials") as caught:
        shelf_in(site, "a").save(NAME, np.arange(3))
    assert "a-wrong-secret" not in str(caught.value)
    assert not copies(site.folder / "a/models")


def test_an_altered_object_is_never_mapped(bucket, seaweed, site):
    shelf_in(site, "a").save(NAME, np.arange(100))
    path = f"{bucket}/models/{NAME}/0.npy"
    seaweed.files.pipe_file(path, seaweed.files.cat_file(path)[:-1] + b"\1")
    with pytest.raises(folders.DamagedFolderError, match="altered"):
        shelf_in(site, "b").load(NAME)
    assert not copies(site.folder / "b/models" / NAME)


def test_a_manifest_can_name_no_file_outside_its_folder(bucket, seaweed, site):
    manifest = {"format": folders.FORMAT, "files": {"../elsewhere.npy": {"bytes": 0, "crc32": 0}}}
    seaweed.files.pipe_file(f"{bucket}/models/{NAME}/manifest.json", json.dumps(manifest).encode())
    with pytest.raises(folders.DamagedFolderError, match="foreign"):
        shelf_in(site, "b").load(NAME)


@pytest.mark.parametrize("home", ["bucket", "mounted folder"])
def test_an_altered_copy_is_fetched_again_by_readers_at_once(bucket, site, home):
    if home == "mounted folder":
        site.settings["model_url"] = f"file://{site.folder}/mount"
    shelf_in(site, "a").save(NAME, (np.arange(100), np.ones(5)))
    copy = site.folder / "a/models" / NAME / "0.npy"
    copy.write_bytes(copy.read_bytes()[:-1] + b"\1")
    with ThreadPoolExecutor(4) as pool:
        for numbers, _ in pool.map(lambda folder: shelf_in(site, folder).load(NAME), "aabb"):
            assert numbers.tolist() == list(range(100))


@pytest.mark.parametrize(
    "url", ["bucket/models", "s3://", "nowhere://x", "s3://key:hush@bucket", "s3://b?x=1"]
)
def test_a_wrong_url_is_refused_at_the_start(url, database_url):
    with pytest.raises(InvalidError, match="NEXTPICK_MODEL_URL") as caught:
        load_settings(_env_file=None, model_url=url)
    assert "hush" not in str(caught.value)

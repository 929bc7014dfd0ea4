import signal
from itertools import pairwise

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support import postgresql_only, sqlite_only
from tests.support.server import API_KEY, bearer, eventually
from tests.support.shop import two_groups


def metric(server, name, **labels):
    families = text_string_to_metric_families(server.client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


@sqlite_only
def test_the_processes_of_one_server_swap_together_and_add_up_their_metrics(site):
    server = site.serve("--workers", "2")
    eventually(lambda: server.log.count('"Ready"') == 2)
    processes = server.children()
    server.post("/v1/events", two_groups())
    server.retrain()
    eventually(lambda: metric(server, "nextpick_served_model") == 1)
    for paused in processes:  # The other one must answer.
        paused.suspend()
        with httpx.Client(
            base_url=server.url, headers=bearer(API_KEY), trust_env=False, timeout=60
        ) as client:
            client.post("/v1/events", json={"user_id": "u", "item_id": "tea-1"})
            assert client.get("/v1/users/stranger/recommendations").json()["model"] == 1
        paused.resume()
    assert metric(server, "nextpick_events_total") == 482
    assert metric(server, "nextpick_request_seconds_count", route="/v1/users/{user_id}/recommendations") == 2
    assert (
        metric(server, "nextpick_trending_fills_total") == metric(server, "nextpick_listed_items_total") == 20
    )
    assert metric(server, "nextpick_jobs", status="succeeded") == 1
    server.stop(signal.SIGKILL)
    eventually(lambda: not server.has_survivors())


@postgresql_only
def test_replicas_share_writes_models_and_one_queue(site):
    first, second = site.serve(), site.serve()
    first.post("/v1/events", two_groups())
    eventually(lambda: len(second.get("/v1/trending", n=100)["items"]) == 30)
    queued = [
        each.post("/v1/admin/retrain", {"params": {"seed": n}})
        for n, each in enumerate([first, second, first])
    ]
    jobs = [first.finished(job) for job in queued]
    assert [job["model"] for job in jobs] == [1, 2, 3]
    assert all(earlier["finished_at"] <= later["started_at"] for earlier, later in pairwise(jobs))
    eventually(lambda: second.get("/v1/trending")["model"] == 3)

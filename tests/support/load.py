"""Traffic against a real server, with a ledger of what it acknowledged."""

import itertools
import threading
from collections import Counter

import httpx

from tests.support.server import API_KEY, bearer


class Load:
    """A writer and a reader, until the `with` block ends. `url` may be changed meanwhile."""

    def __init__(self, url):
        self.url = url
        self.acknowledged, self.unanswered = set(), set()
        self.writes, self.reads, self.models = Counter(), Counter(), []
        self._stopped = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=[step]) for step in (self._write, self._read)
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, step):
        with httpx.Client(headers=bearer(API_KEY), timeout=60, trust_env=False) as client:
            for number in itertools.islice(itertools.count(), 1_000_000):
                if self._stopped.wait(0.01):
                    return
                step(client, number)

    def _write(self, client, number):
        """Each event is sent until it is acknowledged, as a careful caller would."""
        name = self.unanswered.pop() if self.unanswered else f"event-{number}"
        event = {"user_id": "ledger", "item_id": "tea-1", "event_id": name}
        response = self._send(client, "POST", "/v1/events", self.writes, json=event)
        (self.acknowledged if response and response.is_success else self.unanswered).add(name)

    def _read(self, client, _):
        response = self._send(client, "GET", "/v1/users/tool-fan-0/recommendations?n=3", self.reads)
        if response and response.is_success:
            answer = response.json()
            self.models.append(answer["model"])
            if [row["item_id"][:4] for row in answer["items"]] != ["tool"] * 3:
                self.reads["wrong"] += 1

    def _send(self, client, method, path, tally, **options):
        try:
            response = client.request(method, self.url + path, **options)
        except httpx.TransportError:
            tally["no answer"] += 1
            return None
        tally[response.status_code] += 1
        if response.status_code == 503 and "retry-after" not in response.headers:
            tally["no Retry-After"] += 1
        return response

    def check_ledger(self, server):
        stored, cursor = Counter(), {}
        while True:
            page = server.get("/v1/users/ledger/events", limit=1000, **cursor)
            stored.update(event["event_id"] for event in page["events"])
            if not page["next_cursor"]:
                break
            cursor = {"cursor": page["next_cursor"]}
        assert self.acknowledged, "the load never got through"
        assert self.acknowledged <= set(stored) <= self.acknowledged | self.unanswered
        assert max(stored.values()) == 1

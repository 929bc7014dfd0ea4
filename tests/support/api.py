"""The whole application in the test's own process, on a real database."""

from starlette.testclient import TestClient

from app.store import jobs
from app.training import trainer
from tests.support.server import ADMIN_KEY, bearer


class Api(TestClient):
    """Sends the admin key."""

    def __init__(self, app, service):
        super().__init__(app, headers=bearer(ADMIN_KEY), raise_server_exceptions=False)
        self.service, self.database = service, service.database

    def ok(self, method, path, body=None, **params):
        response = self.request(method, path, json=body, params=params)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def refusal(self, status, method, path, body=None, **options):
        """The `detail` of a problem with this status."""
        response = self.request(method, path, json=body, **options)
        assert response.status_code == status, response.text
        assert response.headers["content-type"] == "application/problem+json"
        assert response.json()["status"] == status
        return response.json()["detail"]

    def events(self, *events):
        return self.ok("POST", "/v1/events", list(events))

    def act(self, user, *items, **fields):
        return self.events(*({"user_id": user, "item_id": item, **fields} for item in items))

    def ids(self, path, **params):
        return [row["item_id"] for row in self.ok("GET", path, **params)["items"]]

    def top(self, user, **params):
        return self.ids(f"/v1/users/{user}/recommendations", **params)

    def ask(self, **body):
        return [row["item_id"] for row in self.ok("POST", "/v1/recommendations", body)["items"]]

    def claim(self):
        with self.database.write() as connection:
            return jobs.claim(connection, "train")

    def run_job(self, claim=None):
        """What the worker's child does, without the cost of a process."""
        claim = claim or self.claim()
        trainer.train(self.database, claim, lambda done: None)
        return self.ok("GET", f"/v1/admin/jobs/{claim.id}")

    def train(self, **body):
        self.ok("POST", "/v1/admin/retrain", body)
        return self.run_job()

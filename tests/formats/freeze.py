"""Writes a small site and its answers for a release: python -m tests.formats.freeze

Run it once for each release that changes a stored format. What an earlier release wrote is never written again.
"""

import json
import shutil
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from app.api.application import create_app
from app.serving.service import Service
from app.settings import Settings
from app.store import results, snapshots
from app.store.database import Database
from app.transfer.events import import_events
from app.transfer.options import EventOptions
from tests.support.api import Api
from tests.support.server import ADMIN_KEY, API_KEY
from tests.support.shop import GROUPS, START, items_of, two_groups

RELEASES = Path(__file__).with_name("releases")
_SMALL = {"factors": 6}
_TRAININGS = [
    {"algorithm": "als", "params": _SMALL, "rating_params": _SMALL},
    {"algorithm": "knn"},
    {"algorithm": "knn", "params": {"based_on": "user"}, "rating_params": {"based_on": "user"}},
    {"algorithm": "sgd", "params": _SMALL, "rating_params": _SMALL},
    {"algorithm": "svd", "params": _SMALL, "rating_params": _SMALL},
    {"algorithm": "svd", "params": _SMALL, "rating_params": _SMALL | {"shrinkage": 0}},
    {"algorithm": "lmf", "params": _SMALL | {"confidence": "log"}, "rating_params": _SMALL},
    {
        "algorithm": "auto",
        "params": _SMALL | {"hidden_units": 4},
        "rating_params": {"als": 0.5, "item_knn": 0.5},
    },
]
_USERS = ("tea-fan-1", "é/007", "erased", "late", "timeless")


def contents(api):
    """What the database holds, as callers see it."""
    paths = ["/v1/items", "/v1/admin/jobs", "/v1/admin/models", "/v1/admin/stats"]
    paths += [f"/v1/users/{user.replace('/', '%2F')}/events" for user in _USERS]
    with api.database.read() as connection:
        counts = sorted(map(repr, results.since(connection, 0)))
    return {path: api.ok("GET", path) for path in paths} | {"results": counts}


def answers(api, model):
    """By question, the number for each item or user. Orders are left out, as rounding may swap near ties."""
    api.ok("POST", f"/v1/admin/models/{model}/activate")
    questions = {
        "user": {"user_id": "tea-fan-1"},
        "later user": {"user_id": "late", "filter": {"price": {"lt": 8}}},
        "guest": {"history": ["tool-2", "tool-3"]},
        "similar": {"similar_to": "tea-2"},
        "trending": {},
    }
    found = {}
    for name, body in questions.items():
        rows = api.ok("POST", "/v1/recommendations", body | {"n": 100})["items"]
        found[name] = {f"{row['item_id']} {row['source']}": row["score"] for row in rows}
    users = api.ok("GET", "/v1/users/late/similar", n=1000)["users"]
    found["users"] = {row["user_id"]: row["score"] for row in users if row["user_id"].endswith("fan-7")}
    pairs = [{"user_id": "tea-fan-1", "item_id": item} for item in items_of("tea")]
    predictions = api.ok("POST", "/v1/predictions", {"pairs": pairs})["predictions"]
    return found | {"ratings": {row["item_id"]: row["rating"] for row in predictions}}


def _fill(api, folder):
    api.events(*two_groups(users=120, rated=True))
    api.act("erased", "tea-1", timestamp=START)
    api.act("guest", "tool-1", type="share", timestamp=START)
    api.act(
        "é/007",
        "tool-2",
        type="purchase",
        quantity=2,
        event_id="o1",
        recommendation_id="m1-0",
        timestamp=START,
    )
    (file := folder / "timeless.csv").write_text("user,item,type\ntimeless,tea-4,bookmark\n")
    import_events(api.database, file, EventOptions())
    entries = [
        {
            "item_id": item,
            "title": item.title(),
            "categories": [group],
            "attributes": {"price": n, "tags": ["a"]},
        }
        for group in GROUPS
        for n, item in enumerate(items_of(group))
    ]
    api.ok("POST", "/v1/items", entries)
    api.ok("PATCH", "/v1/items/tea-5", {"available_until": "2001-01-01T00:00:00Z"})
    api.ok("DELETE", "/v1/items/tool-5")
    for training in _TRAININGS:
        assert api.train(**training)["promoted"]
    api.ok("DELETE", "/v1/users/erased")
    assert snapshots.save(api.database, *snapshots.current(api.database))
    # These are newer than the snapshot and the models.
    api.act("late", "tool-1", "tool-4", rating=5, timestamp=START + 10**6)
    api.ok("POST", "/v1/users/late/merge", {"from_user_id": "guest"})


def main():
    target = RELEASES / version("nextpick")
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as name:
        data = Path(name) / "data"
        settings = Settings(
            _env_file=None,
            data_dir=data,
            admin_key=ADMIN_KEY,
            api_key=API_KEY,
            schedule="off",
            models_kept=20,
        )
        with closing(Database.open(settings)) as database:
            service = Service(database)
            with Api(create_app(service, []), service) as api:
                _fill(api, Path(name))
                by_model = {model: answers(api, model) for model in range(1, len(_TRAININGS) + 1)}
                service.tally.flush()
                expected = {"contents": contents(api), "answers": by_model}
        shutil.make_archive(target / "data", "xztar", data, owner="root", group="root")
    lines = (f"{json.dumps(part)}: {json.dumps(value)}" for part, value in expected.items())
    (target / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()

"""The service that a user would write instead: FastAPI around `implicit`, and one SQLite commit a write.

It is not live: a user's vector is the one that training left, and trending is a fixed list.
"""

import json
import os
import sqlite3
import threading
import time
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import APIRouter, FastAPI
from implicit.cpu.als import AlternatingLeastSquares
from pydantic import BaseModel
from scipy import sparse
from threadpoolctl import threadpool_limits

from app.engine.arrays import Events
from app.engine.dataset import Dataset
from benchmarks.sites import Ids, entry

Json = dict[str, Any]


class Scored(BaseModel):
    item_id: str
    score: float


class Recommendations(BaseModel):
    items: list[Scored]


class Session(BaseModel):
    history: list[str]


class Event(BaseModel):
    user_id: str
    item_id: str
    type: str = "view"


class Pairs(BaseModel):
    pairs: list[Event]


class Item(BaseModel):
    item_id: str | None = None
    title: str | None = None
    categories: list[str] = []
    attributes: Json = {}


def prepare(folder: Path, events: Events, ids: Ids, factors: int, stored: bool = True) -> None:
    """Unless `stored`, its tables start empty."""
    matrix = sparse.csr_matrix(Dataset.of(events, ids.n_users, ids.n_items).interest).sorted_indices()
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors=factors, iterations=3)  # More would change no serving cost.
        model.fit(matrix, show_progress=False)
    np.savez(folder / "factors.npz", users=model.user_factors, items=model.item_factors)
    sparse.save_npz(folder / "matrix.npz", matrix, compressed=False)
    (folder / "ids.json").write_text(json.dumps(astuple(ids)))
    with sqlite3.connect(folder / "stock.db") as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("CREATE TABLE events (user_id TEXT, item_id TEXT, type TEXT, time REAL)")
        connection.execute("CREATE TABLE items (item_id TEXT PRIMARY KEY, entry TEXT)")
        if stored:
            users, items = [*map(ids.user, range(ids.n_users))], [*map(ids.item, range(ids.n_items))]
            rows = events[np.argsort(events["user"], kind="stable")][["user", "item", "time"]].tolist()
            named = ((users[user], items[item], at / 1e6) for user, item, at in rows)
            connection.executemany("INSERT INTO events VALUES (?, ?, 'view', ?)", named)
            entries = ((name, json.dumps(entry(ids, item))) for item, name in enumerate(items))
            connection.executemany("INSERT INTO items VALUES (?, ?)", entries)
        connection.execute("CREATE INDEX by_user ON events (user_id)")


def application() -> FastAPI:
    folder, app = Path(os.environ["STOCK_FOLDER"]), FastAPI()
    threadpool_limits(1, "blas")  # As implicit advises.
    _add_scoring(app.router, folder)
    _add_storing(app.router, folder)

    @app.get("/health/ready")
    async def ready() -> Json:
        return {}

    return app


def _add_scoring(router: APIRouter, folder: Path) -> None:
    ids, matrix = Ids(*json.loads((folder / "ids.json").read_text())), sparse.load_npz(folder / "matrix.npz")
    with np.load(folder / "factors.npz") as factors:
        model = AlternatingLeastSquares(factors=factors["items"].shape[1])
        model.user_factors, model.item_factors = factors["users"], factors["items"]
    user_ids, item_ids = [*map(ids.user, range(ids.n_users))], [*map(ids.item, range(ids.n_items))]
    users, items = ({name: index for index, name in enumerate(names)} for names in (user_ids, item_ids))
    categories = np.array([entry(ids, item)["categories"][0] for item in range(ids.n_items)])
    members = {name: np.flatnonzero(categories == name) for name in set(categories.tolist())}
    counts = matrix.sum(axis=0).A1
    popular = np.argsort(-counts)[:10]

    def listed(best: np.ndarray, scores: np.ndarray, names: list[str] = item_ids) -> Json:
        pairs = zip(best.tolist(), scores.tolist(), strict=True)
        return {"items": [{"item_id": names[index], "score": score} for index, score in pairs]}

    def reasons(user: int, item: int, weights: Any = None) -> tuple[Json, Any]:
        score, causes, weights = model.explain(user, matrix, item, weights, N=3)
        because = [(item_ids[cause], float(part)) for cause, part in causes]
        return {"item_id": item_ids[item], "score": float(score), "because": because}, weights

    @router.get("/v1/users/{user_id}/recommendations", response_model=Recommendations)
    async def recommend(user_id: str, n: int = 10) -> Json:
        return listed(*model.recommend(users[user_id], matrix[users[user_id]], N=n))

    # These two have paths of their own, so that the plain list pays for no further parameter.
    @router.get("/v1/users/{user_id}/in-category", response_model=Recommendations)
    async def recommend_in(user_id: str, category: str) -> Json:
        return listed(*model.recommend(users[user_id], matrix[users[user_id]], items=members[category]))

    @router.get("/v1/users/{user_id}/explained")
    async def recommend_and_explain(user_id: str) -> Json:
        rows, weights = [], None
        for item in model.recommend(users[user_id], matrix[users[user_id]])[0]:
            row, weights = reasons(users[user_id], item, weights)
            rows.append(row)
        return {"items": rows}

    @router.post("/v1/recommendations", response_model=Recommendations)
    async def recommend_for(session: Session) -> Json:
        seen = [items[name] for name in session.history]
        row = sparse.csr_matrix((np.ones(len(seen), np.float32), seen, [0, len(seen)]), (1, ids.n_items))
        return listed(*model.recommend(0, row, recalculate_user=True))

    @router.get("/v1/items/{item_id}/similar", response_model=Recommendations)
    async def similar_items(item_id: str) -> Json:
        return listed(*model.similar_items(items[item_id]))

    @router.get("/v1/users/{user_id}/similar", response_model=Recommendations)
    async def similar_users(user_id: str) -> Json:
        best, scores = model.similar_users(users[user_id])
        return listed(best, scores, user_ids)

    @router.get("/v1/trending", response_model=Recommendations)
    async def trending() -> Json:
        return listed(popular, counts[popular])

    @router.get("/v1/users/{user_id}/predictions/{item_id}", response_model=Scored)
    async def predict(user_id: str, item_id: str) -> Json:
        score = model.user_factors[users[user_id]] @ model.item_factors[items[item_id]]
        return {"item_id": item_id, "score": float(score)}

    @router.post("/v1/predictions", response_model=Recommendations)
    async def predict_all(body: Pairs) -> Json:
        rows, columns = np.array([(users[pair.user_id], items[pair.item_id]) for pair in body.pairs]).T
        return listed(columns, np.einsum("ij,ij->i", model.user_factors[rows], model.item_factors[columns]))

    @router.get("/v1/users/{user_id}/explanations/{item_id}")
    async def explain(user_id: str, item_id: str) -> Json:
        return reasons(users[user_id], items[item_id])[0]


def _add_storing(router: APIRouter, folder: Path) -> None:
    local = threading.local()

    def connection() -> sqlite3.Connection:
        if not hasattr(local, "connection"):
            local.connection = sqlite3.connect(folder / "stock.db", timeout=60)
            local.connection.execute("PRAGMA synchronous = FULL")
        opened: sqlite3.Connection = local.connection
        return opened

    def commit(statement: str, rows: list[Any]) -> Json:
        with connection():
            connection().executemany(statement, rows)
        return {"accepted": len(rows)}

    @router.post("/v1/events")
    def post_events(body: Event | list[Event]) -> Json:
        events = body if isinstance(body, list) else [body]
        rows = [(event.user_id, event.item_id, event.type, time.time()) for event in events]
        return commit("INSERT INTO events VALUES (?, ?, ?, ?)", rows)

    @router.get("/v1/users/{user_id}/events")
    def list_events(user_id: str) -> Json:
        statement = "SELECT * FROM events WHERE user_id = ? ORDER BY rowid DESC LIMIT 100"
        rows, fields = connection().execute(statement, [user_id]), ("user_id", "item_id", "type", "time")
        return {"events": [dict(zip(fields, row, strict=True)) for row in rows]}

    @router.delete("/v1/users/{user_id}")
    def erase(user_id: str) -> Json:
        return commit("DELETE FROM events WHERE user_id = ?", [[user_id]])

    @router.get("/v1/items/{item_id}", response_model=Item)
    def get_item(item_id: str) -> Any:
        (text,) = connection().execute("SELECT entry FROM items WHERE item_id = ?", [item_id]).fetchone()
        return json.loads(text)

    @router.post("/v1/items")
    def put_items(body: list[Item]) -> Json:
        return commit(
            "REPLACE INTO items VALUES (?, ?)", [(one.item_id, one.model_dump_json()) for one in body]
        )

    @router.patch("/v1/items/{item_id}")
    def patch_item(item_id: str, body: Item) -> Json:
        changes = body.model_dump_json(exclude_unset=True)
        return commit("UPDATE items SET entry = json_patch(entry, ?) WHERE item_id = ?", [(changes, item_id)])

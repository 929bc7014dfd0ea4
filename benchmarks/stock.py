"""The service that a user would write instead: FastAPI around `implicit`, and one commit for each event."""

import os
import sqlite3
import threading
import time
from pathlib import Path

import numpy as np
from fastapi import FastAPI
from implicit.cpu.als import AlternatingLeastSquares
from pydantic import BaseModel
from scipy import sparse
from threadpoolctl import threadpool_limits

from app.engine.dataset import Dataset


class Scored(BaseModel):
    item_id: str
    score: float


class Recommendations(BaseModel):
    items: list[Scored]


class Event(BaseModel):
    user_id: str
    item_id: str
    type: str = "view"


def prepare(folder: Path, data: Dataset) -> None:
    matrix = sparse.csr_matrix(data.interest).sorted_indices()
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors=64, iterations=3)  # More would change no serving cost.
        model.fit(matrix, show_progress=False)
    np.savez(folder / "factors.npz", users=model.user_factors, items=model.item_factors)
    sparse.save_npz(folder / "matrix.npz", matrix, compressed=False)
    with sqlite3.connect(folder / "stock.db") as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("CREATE TABLE events (user_id TEXT, item_id TEXT, type TEXT, time REAL)")
        connection.execute("CREATE INDEX by_user ON events (user_id)")


def application() -> FastAPI:
    folder = Path(os.environ["STOCK_FOLDER"])
    threadpool_limits(1, "blas")  # As implicit advises.
    model, matrix = AlternatingLeastSquares(factors=64), sparse.load_npz(folder / "matrix.npz")
    with np.load(folder / "factors.npz") as factors:
        model.user_factors, model.item_factors = factors["users"], factors["items"]
    users = {f"u{user}": user for user in range(matrix.shape[0])}
    items = [f"i{item}" for item in range(matrix.shape[1])]
    local, app = threading.local(), FastAPI()

    @app.get("/v1/users/{user_id}/recommendations", response_model=Recommendations)
    async def recommend(user_id: str, n: int = 10) -> dict[str, object]:
        best, scores = model.recommend(users[user_id], matrix[users[user_id]], N=n)
        pairs = zip(best.tolist(), scores.tolist(), strict=True)
        return {"items": [{"item_id": items[item], "score": score} for item, score in pairs]}

    @app.post("/v1/events")
    def post_event(event: Event) -> dict[str, int]:
        if not hasattr(local, "connection"):
            local.connection = sqlite3.connect(folder / "stock.db", timeout=30)
            local.connection.execute("PRAGMA synchronous = FULL")
        with local.connection:
            row = (event.user_id, event.item_id, event.type, time.time())
            local.connection.execute("INSERT INTO events VALUES (?, ?, ?, ?)", row)
        return {"accepted": 1}

    @app.get("/health/ready")
    async def ready() -> dict[str, str]:
        return {}

    return app

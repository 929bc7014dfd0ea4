"""Events in the forms that the peers take."""

from typing import Any

import numpy as np
import pandas as pd

from app.engine.arrays import Events


def trainset(events: Events) -> Any:
    """Rated events, for Surprise."""
    from surprise import Dataset, Reader

    table = pd.DataFrame({column: events[column] for column in ("user", "item", "rating")})
    reader = Reader(rating_scale=(float(events["rating"].min()), float(events["rating"].max())))
    return Dataset.load_from_df(table, reader).build_full_trainset()


def surprise_rmse(model: Any, test: Events) -> float:
    predicted = [model.predict(user, item).est for user, item in test[["user", "item"]].tolist()]
    return float(np.sqrt(np.mean(np.square(predicted - test["rating"]))))

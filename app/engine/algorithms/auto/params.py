"""The parameters of `auto`'s ranking form. Tuning chooses among those that the caller leaves unset."""

from pydantic import Field

from app.engine.algorithms.als import AlsParams
from app.engine.fitting import Params


class AutoParams(Params):
    factors: int = Field(64, ge=1, le=1024, description="ALS: the length of each vector.")
    iterations: int = Field(8, ge=1, le=1000, description="ALS: rounds over the users and the items.")
    regularization: float | None = Field(
        None, ge=0, le=1e9, description="ALS: the penalty on a vector's squared length. Null: from the data."
    )
    alpha: float | None = Field(
        None, ge=0, le=1e6, description="ALS: the extra weight of a pair with events. Null: from the data."
    )
    neighbors: int = Field(80, ge=1, le=2000, description="The links of each kind that an item keeps.")
    regression_items: int = Field(
        2048, ge=0, le=16_384, description="The most popular items, whose links come from a regression."
    )
    regression_penalty: float = Field(150, ge=0.01, le=1e9, description="The penalty in that regression.")
    popularity_damping: float = Field(
        0.3, ge=0, le=1, description="Shared audiences: a link falls with this power of its target's users."
    )
    activity_damping: float = Field(
        0.75, ge=0, le=2, description="Shared audiences: a user counts less by this power of their items."
    )
    sequence_steps: int = Field(16, ge=1, le=200, description="Sequences: the most steps between two items.")
    sequence_damping: float = Field(
        0.3, ge=0, le=1, description="Sequences: a link falls with this power of its target's users."
    )
    link_pairs: int = Field(
        50_000_000, ge=1, le=2**31, description="Beyond this many pairs, links come from a sample of users."
    )
    link_span: int = Field(
        2000, ge=2, le=2**30, description="Links read a longer history in stretches of this many items."
    )
    questions: int = Field(
        8000, ge=0, le=50_000, description="The most held-out questions that the blend is learned from."
    )
    folds: int = Field(3, ge=1, le=10, description="Without times: the most holdouts drawn for questions.")
    hidden_units: int = Field(32, ge=0, le=256, description="The size of the network; 0 leaves it linear.")
    memory: float = Field(4, ge=0.1, le=1e4, description="Gigabytes that tuning keeps the model's sizes to.")
    seed: int = Field(0, ge=0, le=2**32, description="Seeds the starting values and the holdouts.")

    def for_als(self) -> AlsParams:
        return AlsParams(frequency_scaling=0.5, **self.model_dump(include=set(AlsParams.model_fields)))

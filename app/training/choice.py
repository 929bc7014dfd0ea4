"""Which algorithm the schedule trains. The latest decision wins: a retrain, the setting, or a rollback."""

from typing import Literal

from sqlalchemy import Connection

from app.domain.errors import ConflictError, InvalidError, UnavailableError
from app.domain.training import Configuration, Job, Retrain, TrainingRequest, Version
from app.engine.recipe import Recipe
from app.settings import PREFIX, Settings
from app.store import folders, jobs, models
from app.store.database import Database, now
from app.store.head import get_state, set_head, set_state
from app.store.shelf import StorageError
from app.training.spark import limits


class Choice(Configuration):
    source: Literal["setting", "retrain", "activate"]
    decided_at: int = 0
    #: After a rollback nothing is trained automatically, until the next manual retrain.
    pinned: bool = False

    @property
    def asked(self) -> Configuration:
        return Configuration(algorithm=self.algorithm, params=self.params, rating_params=self.rating_params)


def recipe_of(asked: Configuration) -> Recipe:
    return Recipe(asked.algorithm, asked.params, asked.rating_params)


def current(connection: Connection, settings: Settings) -> Choice:
    stored = get_state(connection, "choice")
    return Choice(**stored) if stored else Choice(algorithm=settings.algorithm, source="setting")


def decide(connection: Connection, choice: Choice) -> None:
    set_state(connection, "choice", choice.model_dump())


def adopt_setting(database: Database) -> None:
    """The algorithm setting counts as a decision when it differs from the one seen last."""
    algorithm = database.settings.algorithm
    try:
        Recipe(algorithm).parsed()
        limits.check(database.settings, Recipe(algorithm))
    except InvalidError as error:
        raise InvalidError(str(error).replace("algorithm", f"{PREFIX}ALGORITHM", 1)) from None
    with database.write() as connection:
        seen = get_state(connection, "algorithm_setting")
        if seen != algorithm:
            set_state(connection, "algorithm_setting", algorithm)
            was_set = "algorithm" in database.settings.model_fields_set
            if seen is not None or was_set or not get_state(connection, "choice"):
                decide(connection, Choice(algorithm=algorithm, source="setting", decided_at=now()))


def request_retrain(database: Database, retrain: Retrain) -> Job:
    """Wrong parameters are refused here, not by a failed job later."""
    with database.write() as connection:
        base = (
            Configuration(algorithm=retrain.algorithm)
            if retrain.algorithm
            else _wanted(connection, database.settings)
        )
        request = TrainingRequest(
            algorithm=base.algorithm,
            params=base.params | retrain.params,
            rating_params=base.rating_params | retrain.rating_params,
            time_budget=retrain.time_budget or database.settings.time_budget,
        )
        params, rating_params = recipe_of(request).parsed()
        limits.check(database.settings, recipe_of(request))
        request.params = params.model_dump(mode="json", exclude_unset=True)
        request.rating_params = rating_params.model_dump(mode="json", exclude_unset=True)
        return jobs.get(connection, jobs.enqueue(connection, "train", "manual", request.model_dump()))


def _wanted(connection: Connection, settings: Settings) -> Configuration:
    """The choice as it will be once the open jobs have succeeded."""
    chosen = current(connection, settings)
    manual = [job for job in jobs.open_jobs(connection, "train") if job.trigger == "manual"]
    return (
        Configuration(**manual[-1].request)
        if manual and manual[-1].created_at > chosen.decided_at
        else chosen
    )


def activate(database: Database, version: int) -> Version:
    """Makes a stored version live, with the choice that made it, and pins it."""
    try:
        models.shelf_of(database).fetch(models.name_of(database, version))
    except folders.DamagedFolderError as error:
        raise ConflictError(f"Model {version} can't be activated: {error}") from None
    except StorageError as error:
        raise UnavailableError(f"Model {version} can't be activated now: {error}") from None
    with database.write() as connection:
        found = next((known for known in models.versions(connection) if known.version == version), None)
        if found is None:
            raise ConflictError(f"Model {version} was removed just now to make room for a newer one.")
        set_head(connection, model=version)
        decide(
            connection, Choice(**found.asked.model_dump(), source="activate", decided_at=now(), pinned=True)
        )
    return found.model_copy(update={"active": True})

"""Settings, from the environment or `.env`."""

from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import orjson
from cronsim import CronSim, CronSimError
from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.domain.errors import InvalidError, describe
from app.domain.event_types import DEFAULT_WEIGHTS
from app.domain.fields import TypeName

PREFIX = "NEXTPICK_"


def _listed(value: Any) -> Any:
    """JSON, or `a,b`."""
    if not isinstance(value, str):
        return value
    return (
        orjson.loads(value) if value.lstrip().startswith("[") else [part.strip() for part in value.split(",")]
    )


def _mapped(value: Any) -> Any:
    """JSON, or `a=1,b=2`."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("{"):
        return orjson.loads(value)
    return dict(part.partition("=")[::2] for part in value.split(","))


_Weight = Annotated[float, Field(ge=-1e6, le=1e6)]


class Settings(BaseSettings):
    """docs/settings.md describes each."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_file=".env", env_ignore_empty=True, extra="ignore"
    )

    data_dir: Path = Path("nextpick-data")
    database_url: SecretStr | None = None
    model_url: str | None = None
    spark_master: str | None = Field(default=None, pattern=r"^(spark://.+|k8s://.+|yarn|local(\[.+\])?)$")
    spark_checkpoints: str | None = None
    admin_key: SecretStr | None = None
    api_key: SecretStr | None = None
    algorithm: str = Field(default_factory=lambda given: "als" if given.get("spark_master") else "auto")
    schedule: str = "0 * * * *"
    time_budget: float = Field(default=300, gt=0, le=86_400)
    models_kept: int = Field(default=5, ge=3)
    event_weights: Annotated[dict[TypeName, _Weight], NoDecode, BeforeValidator(_mapped)] = {}
    seen_types: Annotated[list[TypeName] | None, NoDecode, BeforeValidator(_listed)] = None
    rating_scale: Annotated[tuple[FiniteFloat, FiniteFloat] | None, NoDecode, BeforeValidator(_listed)] = None
    catalog_only: bool = False
    threads: int | None = Field(default=None, ge=1, le=1024)
    retention_days: int | None = Field(default=None, ge=1, le=36_500)
    log_format: Literal["auto", "json", "text"] = "auto"
    access_log: bool = False

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("database_url")
    @classmethod
    def _supported(cls, url: SecretStr | None) -> SecretStr | None:
        schemes = ("sqlite:///", "postgres://", "postgresql://", "postgresql+psycopg://")
        if url and not url.get_secret_value().startswith(schemes):
            raise ValueError("must start with sqlite:/// or postgresql://")
        if url and url.get_secret_value() in ("sqlite:///", "sqlite:///:memory:"):
            raise ValueError("must name a file: training reads the database from another process")
        return url

    @field_validator("model_url")
    @classmethod
    def _reachable_kind(cls, url: str | None) -> str | None:
        if url is None:
            return None
        import fsspec

        parts = urlsplit(url)
        if not (parts.scheme and (parts.netloc or parts.path.strip("/"))) or "://" not in url or parts.query:
            raise ValueError("must be a URL such as s3://bucket/nextpick or file:///mnt/nextpick")
        if parts.password:
            raise ValueError("must hold no password: the store's client reads its own from the environment")
        try:
            fsspec.get_filesystem_class(parts.scheme)
        except ImportError as error:
            raise ValueError("needs the `s3` extra installed" if parts.scheme == "s3" else error) from None
        return url.rstrip("/")

    @field_validator("admin_key", "api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not all("!" <= character <= "~" for character in key.get_secret_value()):
            raise ValueError("must be printable ASCII without spaces")
        return key

    @field_validator("schedule")
    @classmethod
    def _cron(cls, schedule: str) -> str:
        if schedule.strip().lower() == "off":
            return "off"
        try:
            next(CronSim(schedule, datetime.now(UTC)))
        except (CronSimError, StopIteration) as error:
            raise ValueError(f"must be a cron line such as '0 * * * *', or 'off' ({error})") from None
        return schedule

    @field_validator("rating_scale")
    @classmethod
    def _rises(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("must be the lowest rating, then the highest, such as 1,5")
        return scale

    @model_validator(mode="after")
    def _keys_differ(self) -> Self:
        if self.api_key and self.api_key == self.admin_key:
            raise ValueError(f"{PREFIX}API_KEY: must differ from {PREFIX}ADMIN_KEY")
        return self

    @cached_property
    def weights(self) -> dict[str, float]:
        return DEFAULT_WEIGHTS | self.event_weights


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**overrides)
    except ValidationError as error:
        fault = dict(error.errors()[0])
        fault["loc"] = [PREFIX + str(name).upper() for name in error.errors()[0]["loc"][:1]]
        raise InvalidError(describe([fault])) from None

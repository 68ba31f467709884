"""The service's settings, which come from NEARSPAN_* variables."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ByteSize, Field, PositiveInt, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from nearspan.core.options import explain
from nearspan.errors import LimitExceeded, NearspanError
from nearspan.formats import ReadLimits

PREFIX = "NEARSPAN_"
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

Bytes = Annotated[ByteSize, Field(gt=0)]  # a number, or such as 500MB or 2GiB


class InvalidSetting(NearspanError, ValueError):
    """The service cannot start with these settings."""

    code = "invalid_setting"


class Settings(BaseSettings):
    """docs/operations.md describes each setting."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True, allow_inf_nan=False)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    data_dir: Path = Path("nearspan-data")
    redis_url: SecretStr | None = None
    api_key: SecretStr | None = None
    read_only_key: SecretStr | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    query_threads: PositiveInt = CORES
    worker_threads: PositiveInt | None = None
    index_cache_bytes: Bytes = ByteSize(4 << 30)
    index_wait_seconds: float = Field(default=10.0, ge=0)
    lease_seconds: float = Field(default=10.0, ge=1)
    shutdown_seconds: PositiveInt = 20

    max_json_bytes: Bytes = ByteSize(128 << 20)
    max_upload_bytes: Bytes = ByteSize(8 << 30)
    max_unpacked_bytes: Bytes = ByteSize(8 << 30)
    max_points: PositiveInt = 10_000_000
    max_dimensions: PositiveInt = 100_000
    max_vectors: PositiveInt = 100_000
    max_batch_vectors: PositiveInt = 100_000_000
    max_reply_values: PositiveInt = 20_000_000
    max_request_seconds: float = Field(default=30.0, gt=0)
    max_index_bytes: Bytes = ByteSize(8 << 30)
    max_running_queries: PositiveInt = max(8, 2 * CORES)
    max_waiting_queries: int = Field(default=256, ge=0)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for name, key in (("API_KEY", self.api_key), ("READ_ONLY_KEY", self.read_only_key)):
            if key is not None and not key.get_secret_value().strip():
                raise ValueError(f"{PREFIX}{name} is blank: give a key, or unset it")
        if self.read_only_key is not None and self.api_key in (None, self.read_only_key):
            raise ValueError(f"{PREFIX}READ_ONLY_KEY needs a different key in {PREFIX}API_KEY beside it")
        if self.redis_url is not None and not self.redis_url.get_secret_value().startswith(("redis", "unix://")):
            raise ValueError(f"{PREFIX}REDIS_URL must be such as redis://localhost:6379/0, or unset")
        return self

    @classmethod
    def load(cls, **given: Any) -> Self:
        """The environment's settings, overridden by those of `given` that are not None."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            problems = [
                {**problem, "loc": [f"{PREFIX}{name}".upper() for name in problem["loc"][:1]]}
                for problem in error.errors()
            ]
            raise InvalidSetting(explain(problems, ())) from None

    def check(self, limit: str, size: int, what: str, cure: str, error: type[NearspanError] = LimitExceeded) -> None:
        """Refuse `size` of `what` if it is above the setting named `limit`."""
        most = getattr(self, limit)
        if size > most:
            raise error(f"{size:,} {what} are above the limit of {most:,} ({PREFIX}{limit.upper()}). {cure}")

    def read_limits(self, max_rows: int) -> ReadLimits:
        return ReadLimits(self.max_unpacked_bytes, max_rows, self.max_dimensions)

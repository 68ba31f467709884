"""The service's settings, which come from NEARSPAN_* variables."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import ByteSize, Field, PositiveInt, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from nearspan.core.cores import usable_cores
from nearspan.core.findings import explain
from nearspan.errors import LimitExceeded, NearspanError
from nearspan.formats import ReadLimits
from nearspan.formats.model import Role

PREFIX = "NEARSPAN_"
CORES = usable_cores()
GRACE_SECONDS = 2.0  # by which a request may overrun NEARSPAN_MAX_REQUEST_SECONDS before it is refused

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
    max_options_bytes: Bytes = ByteSize(16 << 20)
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

    @field_validator("port", mode="before")
    @classmethod
    def _pass_over_links(cls, port: Any) -> Any:
        """Kubernetes gives every pod NEARSPAN_PORT=tcp://... if its namespace has a service named nearspan."""
        return cls.model_fields["port"].default if str(port).startswith("tcp://") else port

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for name, key in (("API_KEY", self.api_key), ("READ_ONLY_KEY", self.read_only_key)):
            if key is not None and not key.get_secret_value().strip():
                raise ValueError(f"{PREFIX}{name} is blank: give a key, or unset it")
        if self.read_only_key is not None and self.api_key in (None, self.read_only_key):
            raise ValueError(f"{PREFIX}READ_ONLY_KEY needs a different key in {PREFIX}API_KEY beside it")
        if self.redis_url is not None:
            _check_redis_url(self.redis_url.get_secret_value())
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

    def read_limits(self, role: Role) -> ReadLimits:
        if role == "points":
            return ReadLimits(self.max_unpacked_bytes, self.max_points, self.max_dimensions, self.max_index_bytes)
        return ReadLimits(self.max_unpacked_bytes, self.max_batch_vectors, self.max_dimensions)


def _check_redis_url(url: str) -> None:
    """A password that ends the address early would be taken for a host or port, and printed as one."""
    parts = re.fullmatch(r"(unix|rediss?(?:\+cluster|\+sentinel)?)://([^/?#]*)(.*)", url, re.DOTALL)
    if parts is None:
        raise ValueError(f"{PREFIX}REDIS_URL must be such as redis://localhost:6379/0, or unset")
    scheme, address, rest = parts.groups()
    try:
        for host in address.rpartition("@")[2].split(","):  # Sentinel has several
            _ = urlsplit(f"//{host}").port
        sound = "@" not in re.sub(r"[?&]\w+=[^&]*", "", rest) or (scheme == "unix" and ":" not in address)
    except ValueError:
        sound = False
    if not sound:
        raise ValueError(
            f"{PREFIX}REDIS_URL is malformed. In a password, write / as %2F, ? as %3F, # as %23, @ as %40 and % as %25"
        )

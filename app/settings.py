"""Every setting, read from `RISKPLANE_*` environment variables."""

import json
import os
import re
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

import psutil
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    HttpUrl,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from riskplane.app.common.limits import Allowance, Limits

MIB = 2**20


def _over_tls(address: str) -> str:
    url = HttpUrl(address)
    if url.scheme != "https" and url.host not in ("localhost", "127.0.0.1", "[::1]"):
        raise ValueError("It must begin with https://, unless it is on this machine")
    return address  # An issuer is compared letter by letter, so it is not tidied.


def _origin(address: str) -> str:
    url = HttpUrl(address)
    if url.path != "/" or url.query or url.fragment or url.username:
        raise ValueError("It must be only a scheme and a host, such as https://risk.example.com")
    return address.rstrip("/")


def _from_json(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError("It must be a JSON object, with its names in double quotes") from None


ProviderUrl = Annotated[str, AfterValidator(_over_tls)]
RoleName = Literal["scorer", "analyst", "underwriter", "approver", "admin"]


class Settings(BaseSettings):
    """The service's settings. docs/reference/settings.md is generated from their descriptions.

    Each is taken from a keyword argument, or else from `RISKPLANE_` and its name in capitals, or
    else from its default. A value that is not valid raises pydantic's `ValidationError`.
    """

    model_config = SettingsConfigDict(
        env_prefix="RISKPLANE_", frozen=True, env_ignore_empty=True, hide_input_in_errors=True
    )

    database_url: str = Field(
        "sqlite:///riskplane.db",
        repr=False,
        description="The SQLAlchemy URL of a PostgreSQL database, or of a file for SQLite 3.35 or"
        " later.",
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="How much is logged: `debug`, `info`, `warning` or `error`."
    )
    trusted_proxies: str | None = Field(
        None,
        description="The addresses and networks whose forwarded headers are believed, with commas"
        " between them. Unset, it is uvicorn's `FORWARDED_ALLOW_IPS`, or else "
        "loopback.",
    )
    shutdown_seconds: NonNegativeInt = Field(
        25, description="How long the service waits after SIGTERM for requests in flight."
    )

    oidc_issuer: ProviderUrl | None = Field(
        None, description="The issuer URL of your OpenID Connect provider."
    )
    oidc_client_id: str | None = Field(
        None, description="The client id that the provider gave Riskplane."
    )
    oidc_client_secret: SecretStr | None = Field(None, description="That client's secret.")
    oidc_roles: Annotated[dict[str, RoleName], NoDecode, BeforeValidator(_from_json)] = Field(
        {}, description='The role of each group, as JSON such as `{"credit-risk": "analyst"}`.'
    )
    oidc_public_url: Annotated[str, AfterValidator(_origin)] | None = Field(
        None,
        description="Where people reach Riskplane, such as `https://risk.example.com`. Unset, it "
        "is the scheme and host of the request.",
    )
    oidc_scopes: str = Field(
        "openid profile email", description="The scopes that the provider is asked for."
    )
    oidc_groups_claim: str = Field(
        "groups", description="The claim that holds a person's groups: a name, or a path with dots."
    )
    oidc_timeout_seconds: PositiveFloat = Field(
        10, description="How long each call to the provider may take."
    )

    require_second_approver: bool = Field(
        False, description="Whoever trained a version cannot promote it."
    )
    change_control: bool = Field(
        False,
        description="Only the live version decides. A change of policy, a promotion, a rollback "
        "or an override needs a second person.",
    )
    retention_months: PositiveInt = Field(
        25, description="The months of decisions that `riskplane purge` keeps."
    )

    sources: Annotated[dict[str, SecretStr], NoDecode] = Field(
        {}, description="The databases that can be queried, as JSON of names and SQLAlchemy URLs."
    )
    query_timeout_seconds: PositiveFloat = Field(
        240,
        description="How long a query may take to run and be stored. The Python client waits 300 "
        "seconds by default.",
    )
    webhook_hosts: str = Field(
        "", description="The hosts that webhooks may call, with commas between them."
    )
    webhook_timeout_seconds: PositiveFloat = Field(
        15, description="How long a webhook's receiver has to answer."
    )

    fits_per_worker: PositiveInt = Field(
        default_factory=lambda: min(os.cpu_count() or 1, 4),
        description="How many fits a worker runs at once: by default one for each core, up to 4. "
        "The worker that started last sets it for all.",
    )
    threads_per_fit: PositiveInt = Field(1, description="The threads that each fit uses.")
    worker_timeout_seconds: PositiveFloat = Field(
        15, description="How long a worker may be silent before its jobs are taken over."
    )

    max_upload_bytes: PositiveInt = Field(
        512 * MIB, description="The size of a file, also once it is unpacked."
    )
    max_rows: PositiveInt = Field(20_000_000, description="The rows of a file.")
    max_columns: PositiveInt = Field(2_000, description="The columns of a file.")
    max_body_bytes: PositiveInt = Field(
        MIB, description="The size of the body of `/score` and other JSON requests."
    )
    max_batch_bytes: PositiveInt = Field(
        64 * MIB, description="The size of the body of `/score/batch` and `/outcomes`."
    )
    body_timeout_seconds: PositiveFloat = Field(
        30,
        description="How long a client may send nothing more of a request, or take nothing more "
        "of an answer. A stalled body gets 408. Otherwise the connection is closed.",
    )
    min_bytes_per_second: PositiveInt = Field(
        10_000,
        description="A client that falls `BODY_TIMEOUT_SECONDS` behind this rate counts as "
        "stalled.",
    )
    file_timeout_seconds: PositiveFloat = Field(
        3_600,
        description="How long it may take to read an uploaded file, or to score its next rows.",
    )
    max_file_memory_bytes: PositiveInt = Field(
        4_096 * MIB, description="The memory of the process that reads or scores an uploaded file."
    )
    max_fit_memory_bytes: PositiveInt = Field(
        default_factory=lambda: psutil.virtual_memory().total * 3 // 4,
        description="The memory of each fit: by default three quarters of the machine's. Past it,"
        " that algorithm fails and says why. In a container, set it below the "
        "container's limit.",
    )
    max_waiting_scores: PositiveInt = Field(
        1_000,
        description="The `/score` requests that may wait in one process. A further one gets 503.",
    )
    max_bulk_requests: PositiveInt = Field(
        8,
        description="The files and batches that one process works on at once. A further one gets "
        "503.",
    )

    @model_validator(mode="after")
    def _sign_in_is_whole(self) -> Self:
        """Refuse half a configuration, which would leave open a service that was meant to shut."""
        needed = ("oidc_issuer", "oidc_client_id", "oidc_client_secret", "oidc_roles")
        missing = [f"RISKPLANE_{name.upper()}" for name in needed if not getattr(self, name)]
        if missing and any(name.startswith("oidc_") for name in self.model_fields_set):
            raise ValueError(f"Company sign-in also needs {', '.join(missing)}.")
        if "openid" not in self.oidc_scopes.split():
            raise ValueError("RISKPLANE_OIDC_SCOPES must hold openid, with spaces between scopes.")
        return self

    @field_validator("sources", mode="before")
    @classmethod
    def _named_urls(cls, given: Any) -> Any:
        """Names are shown, so a URL in the place of one is refused, and nothing is quoted."""
        with suppress(ValueError):
            sources = json.loads(given) if isinstance(given, str) else given
            if isinstance(sources, dict) and all(
                re.fullmatch(r"[\w .-]{1,100}", n) for n in sources
            ):
                return sources
        raise ValueError('give JSON such as {"warehouse": "postgresql://…"}, with plain names')

    @property
    def file_allowances(self) -> dict[str, Any]:
        """Return the memory and time limits of a task that works on one file or data set."""
        return {
            "memory": Allowance(self.max_file_memory_bytes, "RISKPLANE_MAX_FILE_MEMORY_BYTES"),
            "silence": Allowance(self.file_timeout_seconds, "RISKPLANE_FILE_TIMEOUT_SECONDS"),
        }

    @property
    def file_limits(self) -> Limits:
        return Limits(
            max_bytes=self.max_upload_bytes, max_rows=self.max_rows, max_columns=self.max_columns
        )

"""Every setting, read from `RISKPLANE_*` environment variables."""

import os
from typing import Any, Literal

import psutil
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from riskplane.app.common.limits import Allowance, Limits

MIB = 2**20


class Settings(BaseSettings):
    """The service's settings, which docs/settings.md lists.

    Each is taken from a keyword argument, or else from `RISKPLANE_` and its name in capitals, or
    else from its default. A value that is not valid raises pydantic's `ValidationError`.
    """

    model_config = SettingsConfigDict(env_prefix="RISKPLANE_", frozen=True, env_ignore_empty=True)

    database_url: str = Field("sqlite:///riskplane.db", repr=False)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    trusted_proxies: str | None = None

    require_second_approver: bool = False
    change_control: bool = False
    retention_months: PositiveInt = 25

    max_upload_bytes: PositiveInt = 512 * MIB
    max_rows: PositiveInt = 20_000_000
    max_columns: PositiveInt = 2_000
    max_body_bytes: PositiveInt = MIB
    max_batch_bytes: PositiveInt = 64 * MIB
    body_timeout_seconds: PositiveFloat = 30
    min_bytes_per_second: PositiveInt = 10_000
    file_timeout_seconds: PositiveFloat = 3_600
    max_file_memory_bytes: PositiveInt = 4_096 * MIB
    max_fit_memory_bytes: PositiveInt = psutil.virtual_memory().total * 3 // 4
    max_waiting_scores: PositiveInt = 1_000
    max_bulk_requests: PositiveInt = 8

    fits_per_worker: PositiveInt = min(os.cpu_count() or 1, 4)
    threads_per_fit: PositiveInt = 1
    worker_timeout_seconds: PositiveFloat = 15
    shutdown_seconds: NonNegativeInt = 25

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

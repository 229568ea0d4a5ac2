"""The operator's settings, from the environment or `.env` in the data folder."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

from dotenv import dotenv_values
from platformdirs import user_data_path
from pydantic import AfterValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from bot.core.budget import DailyLimits
from bot.core.errors import UsageError
from bot.core.limits import Limits

PREFIX = "DIFFPROOF_"


def _web_address(url: str) -> str:
    if url and not url.lower().startswith(("http://", "https://")):
        raise ValueError("must start with https:// or http://")
    return url.rstrip("/")


_Address = Annotated[str, AfterValidator(_web_address)]


def default_data_dir() -> Path:
    return Path(os.environ.get(f"{PREFIX}DATA_DIR") or user_data_path("diffproof")).expanduser().absolute()


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, extra="ignore", str_strip_whitespace=True, frozen=True
    )

    app_id: str = Field(default="", description="The GitHub App's id")
    private_key: SecretStr = Field(default=SecretStr(""), description="The App's key in PEM form; `\\n` is understood")
    private_key_file: Path | None = Field(default=None, description="A file that holds the key instead")
    webhook_secret: SecretStr = Field(default=SecretStr(""), description="Without it, no delivery is accepted")
    client_id: str = Field(default="", description="The App's client id, for signing in to the run pages")
    client_secret: SecretStr = Field(
        default=SecretStr(""), description="Its client secret; without it, no page is shown"
    )
    github_url: _Address = Field(default="https://github.com", description="GitHub's web root")
    public_url: _Address = Field(default="", description="Where this server is reached, for links to run pages")

    model: str = Field(default="", description="`PROVIDER:NAME`. Until it is set, no code goes anywhere")
    verifier_model: str = Field(default="", description="The model that verifies; by default one of another family")
    other_models: str = Field(
        default="", description="More models, separated by commas, for verify and `/review model`"
    )
    model_url: str = Field(default="", description="The provider's base address, if it is not the usual one")
    model_key: SecretStr = Field(default=SecretStr(""), description="The provider's key; its usual variable works too")
    reasoning_effort: str = Field(default="", description="Such as `low` or `high`; by default the provider's")

    data_dir: Path = Field(default_factory=default_data_dir, description="Holds `.env`, the mirrors and SQLite")
    database_url: SecretStr = Field(default=SecretStr(""), description="A PostgreSQL address, for several hosts")
    metrics_port: int | None = Field(default=None, ge=1, le=65535, description="Serves Prometheus metrics if set")

    max_daily_cost_usd: float = Field(default=100, ge=0, description="US$ a day, per installation")
    max_daily_bytes: int = Field(default=120_000_000, ge=0, description="Bytes sent a day, per installation")
    max_daily_stranger_runs: int = Field(
        default=5, ge=0, description="Runs a day for a person without write permission"
    )
    max_concurrent_runs: int = Field(default=4, ge=1, description="Runs at a time in one process")
    max_waiting_jobs: int = Field(default=10_000, ge=1, description="Jobs waiting; past it, deliveries get 503")
    max_fetch_bytes: int = Field(default=2_000_000_000, ge=1, description="Size of one git fetch")
    max_outage_seconds: float = Field(
        default=3600, ge=0, description="How long a run waits for a provider that is down"
    )
    max_mirror_bytes: int = Field(default=20_000_000_000, ge=0, description="All mirrors; the least used go first")
    max_stored_bytes: int = Field(default=5_000_000_000, ge=0, description="Facts and raw exchanges in the database")
    keep_days: float = Field(default=30, ge=0, description="How long closed pull requests and idle mirrors are kept")

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})

    @property
    def daily_limits(self) -> DailyLimits:
        return DailyLimits(self.max_daily_cost_usd, self.max_daily_bytes, self.max_daily_stranger_runs)

    @property
    def env_file(self) -> Path:
        return self.data_dir / ".env"

    @property
    def mirrors(self) -> Path:
        return self.data_dir / "mirrors"

    def missing_for_app(self) -> list[str]:
        given = {
            "APP_ID": self.app_id,
            "PRIVATE_KEY_FILE": self.private_key.get_secret_value() or self.private_key_file,
            "WEBHOOK_SECRET": self.webhook_secret.get_secret_value(),
        }
        return [PREFIX + name for name, value in given.items() if not value]

    def app_key(self) -> str:
        if key := self.private_key.get_secret_value():
            return key.replace("\\r", "").replace("\\n", "\n")
        file = (self.private_key_file or Path()).expanduser()
        try:
            return file.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "it is not UTF-8 text")
            raise UsageError(
                f"{PREFIX}PRIVATE_KEY_FILE ({file}) cannot be read: {cause}.", "Name the App's .pem file."
            ) from None


def load_settings() -> Settings:
    """The environment wins over the file. A provider's key variable may stand in the file too."""
    data_dir = default_data_dir()
    in_file = read_env_file(data_dir / ".env")
    ours = {name.upper().removeprefix(PREFIX).lower(): value for name, value in in_file.items() if _is_ours(name)}
    for name in ours.keys() - Settings.model_fields.keys():
        nearest = get_close_matches(name, Settings.model_fields, n=1, cutoff=0)[0]
        raise UsageError(
            f"{data_dir / '.env'} has the unknown setting {PREFIX}{name.upper()}.",
            f"Did you mean {PREFIX}{nearest.upper()}?",
        )
    for name, value in in_file.items():
        if name.endswith("_API_KEY"):
            os.environ.setdefault(name, value)
    not_overridden = {name: value for name, value in ours.items() if not os.environ.get(PREFIX + name.upper())}
    try:
        return Settings(**{**not_overridden, "data_dir": data_dir})  # type: ignore[arg-type]
    except ValidationError as error:
        faults = (
            f"{PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        raise UsageError(f"{'; '.join(faults)}.", f"Correct it in the environment or in {data_dir / '.env'}.") from None


def read_env_file(file: Path) -> dict[str, str]:
    try:
        values = dotenv_values(file, encoding="utf-8-sig", interpolate=False)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise UsageError(f"{file} cannot be read: {cause}.", "Save it as UTF-8, readable by this user.") from None
    return {name: value for name, value in values.items() if value}


def _is_ours(name: str) -> bool:
    return name.upper().startswith(PREFIX)

"""The operator's settings, from the environment or `.env` in the data folder."""

import io
import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

from dotenv.parser import Binding, parse_stream
from platformdirs import user_data_path
from pydantic import AfterValidator, Field, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from bot import network
from bot.core.config.limits import Limits
from bot.core.errors import UsageError
from bot.core.ledger.budget import DailyLimits
from bot.core.urls import has_web_scheme
from bot.model.providers import MAX_IDLE_SECONDS

PREFIX = "DIFFPROOF_"
_PROVIDER_VARIABLE = re.compile(r"\w*_API_KEY|(AWS|GOOGLE)_\w+")
# How similar, from 0 to 1, an unknown name must be to a setting's to count as a misspelling of it.
_SIMILARITY_IN_ENVIRONMENT = 0.7
_SIMILARITY_WITHOUT_PREFIX = 0.9


def _web_address(url: str) -> str:
    if url and not has_web_scheme(url):
        raise ValueError("must start with https:// or http://")
    return url.rstrip("/")


def _repository_list(text: str) -> str:
    """Returns the entries in lower case, separated by commas alone."""
    entries = re.findall(r"[^\s,]+", text.lower())
    for entry in entries:
        if not re.fullmatch(r"[\w-]+/([\w.-]+|\*)", entry, re.ASCII):
            raise ValueError(f"`{entry[:100]}` is neither OWNER/NAME nor OWNER/*")
    return ",".join(entries)


_Address = Annotated[str, AfterValidator(_web_address)]


def default_data_dir() -> Path:
    """Returns DIFFPROOF_DATA_DIR, or else the platform's folder for a user's application data."""
    return Path(os.environ.get(f"{PREFIX}DATA_DIR") or user_data_path("diffproof")).expanduser().absolute()


class Settings(BaseSettings, Limits):
    """All of the operator's settings. The field `app_id` is the variable DIFFPROOF_APP_ID, and so on."""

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
    model_headers: SecretStr = Field(default=SecretStr(""), description="Extra request headers, each `Name: value`")
    model_prices: str = Field(default="", description="`PROVIDER:NAME=INPUT/OUTPUT`, in US$ for a million tokens")
    reasoning_effort: str = Field(default="", description="Such as `none` or `high`; by default reasoning is on")
    max_idle_seconds: float = Field(
        default=MAX_IDLE_SECONDS, gt=0, allow_inf_nan=False, description="Silence in a reply that has begun"
    )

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

    reproduce_repositories: Annotated[str, AfterValidator(_repository_list)] = Field(
        default="", description="Repositories whose code may run in the sandbox, each `OWNER/NAME` or `OWNER/*`"
    )
    max_environment_bytes: int = Field(
        default=20_000_000_000, ge=0, description="All cached environments; the least used go first"
    )

    @field_validator("*", mode="before")
    @classmethod
    def _without_thousands_separators(cls, value: object, info: ValidationInfo) -> object:
        """Reads `1,000,000` as a number, in the settings that are numbers. Text and secrets keep their commas."""
        if cls.model_fields[info.field_name or ""].annotation not in (int, float, int | None, float | None):
            return value
        is_grouped = isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", value.strip())
        return str(value).replace(",", "") if is_grouped else value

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

    @property
    def environments(self) -> Path:
        return self.data_dir / "environments"

    def allows_reproduction(self, full_name: str) -> bool:
        """Whether the operator lets the code of this repository, `OWNER/NAME`, run in the sandbox."""
        name, listed = full_name.lower(), self.reproduce_repositories.split(",")
        return "/" in name and (name in listed or f"{name.partition('/')[0]}/*" in listed)

    def missing_app_variables(self) -> list[str]:
        """Returns the variables that the GitHub App needs and that are not set."""
        given = {
            "APP_ID": self.app_id,
            "PRIVATE_KEY_FILE": self.private_key.get_secret_value() or self.private_key_file,
            "WEBHOOK_SECRET": self.webhook_secret.get_secret_value(),
        }
        return [PREFIX + name for name, value in given.items() if not value]

    def app_key(self) -> str:
        """Returns the App's private key in PEM form, from the setting or else from its file."""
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


def load_settings(changes: Mapping[str, str] = {}) -> Settings:
    """Reads the settings from the environment and `.env`. Raises UsageError for a mistake in either.

    The environment wins over `changes`, which are keyed by field name and win over the file. The file's provider
    variables, proxies and certificate authorities are put into the environment.
    """
    file = default_data_dir() / ".env"
    in_file = {line.key.upper(): line.value for line in read_env_file(file) if line.key and line.value}
    values = {_field_name(name): value for name, value in in_file.items() if _is_setting(name, file)}
    values.update(changes)
    if Path(values.pop("data_dir", file.parent)).expanduser().resolve() != file.parent.resolve():
        raise UsageError(
            f"{file} sets {PREFIX}DATA_DIR, which says where that very file is.", "Set it in the environment instead."
        )
    _export_library_variables(in_file)
    not_overridden = {name: value for name, value in values.items() if value and not in_environment(name)}
    try:
        return Settings(**{**not_overridden, "data_dir": file.parent})  # type: ignore[arg-type]
    except ValidationError as error:
        faults = (
            f"{variable_name(str(fault['loc'][0]))}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        raise UsageError(f"{'; '.join(faults)}.", f"Correct it in the environment or in {file}.") from None


def _export_library_variables(in_file: Mapping[str, str]) -> None:
    """Puts the variables that SDKs and HTTP clients read into the environment, unless they are set there."""
    for name, value in in_file.items():
        is_set = os.environ.get(name) or os.environ.get(name.lower())
        if (_PROVIDER_VARIABLE.fullmatch(name) or name in network.VARIABLES) and not is_set:
            os.environ.pop(name.lower(), None)
            os.environ[name] = value


def misspelling_warnings() -> list[str]:
    """Returns a warning for each variable in the environment that looks like a misspelt setting.

    These are not errors, since hosting platforms set variables with our prefix too.
    """
    warnings = []
    for variable in sorted(os.environ):
        name = _field_name(variable)
        if not variable.startswith(PREFIX) or name in Settings.model_fields:
            continue
        if similar := get_close_matches(name, Settings.model_fields, n=1, cutoff=_SIMILARITY_IN_ENVIRONMENT):
            warnings.append(f"{variable_name(name)} is not a setting. Did you mean {variable_name(similar[0])}?")
    return warnings


def variable_name(field: str) -> str:
    """Returns the name of the environment variable for a field of `Settings`."""
    return PREFIX + field.upper()


def in_environment(field: str) -> bool:
    """Returns whether the environment sets this field, in which case `.env` cannot change it."""
    return bool(os.environ.get(variable_name(field)))


def read_env_file(file: Path) -> list[Binding]:
    """Returns every line of a `.env` file, including comments. A missing file has none.

    Raises UsageError for a line that cannot be understood. The error never quotes it, since it may contain a secret.
    """
    remedy = "Save it as UTF-8, readable by this user."
    try:
        text = file.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return []
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.", remedy) from None
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise UsageError(f"{file} is not UTF-8 text. It may have been saved as UTF-16 or in a code page.", remedy)
    lines = list(parse_stream(io.StringIO(text)))
    for line in lines:
        if fault := _find_fault(line):
            problem, remedy = fault
            raise UsageError(f"{file}, line {_line_number(line)}, {problem}.", remedy)
    return lines


def _line_number(line: Binding) -> int:
    """Returns the number of the line on which a binding starts. The parser counts from the blank lines before it."""
    source = line.original.string
    leading_space = source[: len(source) - len(source.lstrip())]
    return line.original.line + leading_space.count("\n")


def _find_fault(line: Binding) -> tuple[str, str] | None:
    """Returns what is wrong with a line and the remedy, or None if it is valid."""
    value = line.value or ""
    if line.error or (line.key and (line.value is None or not re.fullmatch(r"\w+", line.key, re.ASCII))):
        return "is not NAME=value", "Close every quote, quote a value of several lines, and start a comment with #."
    if value.startswith(tuple("“”„‘’«")):
        return "has typographic quotes", "Use straight quotes, or none."
    if value.startswith("-----BEGIN") and "-----END" not in value:
        return "holds only the first line of a key", f"Put quotes round the whole key, or use {PREFIX}PRIVATE_KEY_FILE."
    return None


def _field_name(variable: str) -> str:
    return variable.removeprefix(PREFIX).lower()


def _is_setting(name: str, file: Path) -> bool:
    """Returns whether a variable in the file is one of the settings, as opposed to another program's.

    Raises UsageError for one that looks like a misspelt setting.
    """
    known = [variable_name(field) for field in Settings.model_fields]
    if name in known:
        return True
    # A name with our prefix was certainly meant as a setting, so the nearest one is suggested however far it is.
    cutoff = 0 if name.startswith(PREFIX) else _SIMILARITY_WITHOUT_PREFIX
    meant = [PREFIX + name] if PREFIX + name in known else get_close_matches(name, known, n=1, cutoff=cutoff)
    if meant:
        raise UsageError(f"{file} has the unknown setting {name}.", f"Did you mean {meant[0]}?")
    return False

"""Combines a repository's config with its owner's policy. No I/O."""

from collections.abc import Collection
from typing import Any

from bot.core.config.owner import OwnerPolicy
from bot.core.config.schema import Config
from bot.core.config.sources import SettingSource

# The keys that a file sets, with their values. Each limit is a key of its own, such as `limits.max_calls`.
_Settings = dict[str, Any]
# The keys that an entry of `paths` can set again for some files.
_KEYS_OF_PATHS = ("block_on", "instructions")


class EffectiveConfig(Config):
    """The settings that a review runs under, and where they came from. `locked` has the owner's locks."""

    sources: tuple[SettingSource, ...] = ()
    # The repository's settings that a lock has set aside.
    overruled: tuple[str, ...] = ()
    owner_guide: str = ""
    # The policy is private and the repository is public.
    hides_policy: bool = False
    # `reproduce` is off only because its set-up command is in a hidden policy.
    hides_setup: bool = False
    # The repository is the owner's `.github`, so its config is the policy.
    is_policy: bool = False

    def is_inherited(self, key: str) -> bool:
        return any(each.key == key and each.source == "owner" for each in self.sources)

    def may_quote(self, key: str) -> bool:
        """Whether the value of a key may be shown in this repository."""
        return not (self.hides_policy and self.is_inherited(key))

    @property
    def required_documents(self) -> tuple[str, ...]:
        """The documents that must exist. A policy names its own for many repositories, and not all have them."""
        return () if self.is_policy or self.is_inherited("documents") else self.documents


def as_effective(config: Config) -> EffectiveConfig:
    """Returns an effective config as it is, and any other as that of a repository whose owner has no policy."""
    return config if isinstance(config, EffectiveConfig) else combine(config, OwnerPolicy())


def as_policy_repository(config: Config) -> EffectiveConfig:
    """Returns the effective config of the owner's `.github` repository, which inherits nothing."""
    return as_effective(config).model_copy(update={"is_policy": True})


def combine(own: Config, policy: OwnerPolicy, *, hides_policy: bool = False) -> EffectiveConfig:
    """Returns the owner's settings, with each replaced by the repository's unless a lock covers it."""
    hides_setup = hides_policy and policy.has_setup
    if hides_policy:
        policy = policy.without_texts()
    locks, inherited = policy.config.locked, _settings_of(policy.config)
    allowed, overruled = _apply_locks(_settings_of(own), inherited, locks)
    settings = inherited | allowed
    if "paths" in allowed:
        settings["paths"] = [*_locked_path_rules(inherited, locks), *allowed["paths"]]
    sources = [
        SettingSource(key=key, source="repository" if key in allowed else "owner", locked=_is_locked(key, locks))
        for key in sorted({*settings, *locks})
    ]
    limits = {key.removeprefix("limits."): settings.pop(key) for key in list(settings) if key.startswith("limits.")}
    return EffectiveConfig(
        **settings,
        limits=limits,
        locked=locks,
        sources=tuple(sources),
        overruled=tuple(overruled),
        owner_guide=policy.guide,
        hides_policy=hides_policy,
        hides_setup=hides_setup and "reproduce" not in allowed,
    )


def _settings_of(config: Config) -> _Settings:
    """Returns the keys that a file sets, even those that it sets to their default."""
    settings = config.model_dump(exclude_unset=True, exclude={"locked", "limits"})
    return settings | {f"limits.{name}": value for name, value in config.limits.items()}


def _apply_locks(own: _Settings, inherited: _Settings, locks: Collection[str]) -> tuple[_Settings, list[str]]:
    """Returns the repository's settings that no lock covers, and the names of the others that would have mattered."""
    owner_values = Config().model_dump() | inherited
    allowed = {key: value for key, value in own.items() if not _is_covered(key, value, inherited, locks)}
    overruled = [key for key, value in own.items() if key not in allowed and value != owner_values.get(key)]
    rules = []
    for rule in allowed.get("paths", ()):
        covered = [key for key in _KEYS_OF_PATHS if rule.get(key) and _is_covered(key, rule[key], inherited, locks)]
        overruled += [f"paths.{key}" for key in covered]
        rules.append({key: value for key, value in rule.items() if key not in covered})
    if rules:
        allowed["paths"] = rules
    return allowed, sorted(set(overruled))


def _is_locked(key: str, locks: Collection[str]) -> bool:
    return key in locks or key.partition(".")[0] in locks


def _is_covered(key: str, value: object, inherited: _Settings, locks: Collection[str]) -> bool:
    """Whether a setting is locked, or would undo one that is."""
    match key, value:
        case "mode", "advisory" if "paths" in locks and any(
            rule.get("block_on") for rule in inherited.get("paths", ())
        ):
            return True
        case ("mode", "advisory") | ("block_on", "never"):
            # Both say that no finding fails the check.
            return "mode" in locks or "block_on" in locks
        case "limits.max_inline_comments", _ if "inline_from" in locks:
            return True
    return _is_locked(key, locks)


def _locked_path_rules(inherited: _Settings, locks: Collection[str]) -> list[_Settings]:
    """Returns the locked parts of the owner's `paths`, which stay when a repository has `paths` of its own."""
    return [
        {"match": rule["match"], key: rule[key]}
        for rule in inherited.get("paths", ())
        for key in _KEYS_OF_PATHS
        if key in locks and rule.get(key)
    ]

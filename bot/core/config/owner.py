"""An owner's policy: the defaults for all of its repositories, which it keeps in its `.github` repository."""

from typing import Self

from bot.core.config.schema import Config
from bot.core.value import Value

POLICY_REPOSITORY = ".github"
POLICY_GUIDE = "REVIEW.md"


def is_policy_repository(full_name: str) -> bool:
    return full_name.rpartition("/")[2].lower() == POLICY_REPOSITORY


class OwnerPolicy(Value):
    """What one commit of the owner's `.github` repository holds. Store it with `exclude_unset`."""

    commit: str = ""
    is_private: bool = True
    config: Config = Config()
    # `REVIEW.md`, followed by the files that it imports.
    guide: str = ""

    @property
    def is_empty(self) -> bool:
        """Whether it sets nothing, which is the same as having no policy."""
        return not (self.config.model_fields_set or self.guide)

    @property
    def has_texts(self) -> bool:
        """Whether it has advice for the reviewer, which `without_texts` leaves out."""
        config = self.config
        return any((self.guide, config.instructions, config.documents, *(rule.instructions for rule in config.paths)))

    @property
    def has_setup(self) -> bool:
        return bool(self.config.reproduce and self.config.reproduce.setup)

    def without_texts(self) -> Self:
        """Returns the policy without what a model would be given, and so could repeat."""
        settings = self.config.model_dump(exclude_unset=True, exclude={"instructions", "documents"})
        for rule in settings.get("paths", ()):
            rule.pop("instructions", None)
        if self.has_setup:
            del settings["reproduce"]
        return self.model_copy(update={"config": Config.model_validate(settings), "guide": ""})

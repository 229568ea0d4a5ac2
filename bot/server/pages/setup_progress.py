"""How far set-up has come. It is kept in the data folder, so that a restart loses nothing."""

from pathlib import Path
from typing import Self

from pydantic import ValidationError

from bot.core.value import Value
from bot.server.pages.saving import write_private_file


class SetupProgress(Value):
    """The content of `setup.json`."""

    # The digest of the cookie of the one browser that may use the set-up page, and when it expires.
    browser: str = ""
    expires: float = 0
    # Where that browser finds this server, which need not be the public address.
    origin: str = ""
    # A random value that GitHub must send back with the new App's code.
    state: str = ""
    organization: str = ""
    write_contents: bool = False
    # The App that set-up has created.
    app_id: str = ""
    app_url: str = ""
    # GitHub made no webhook secret, and has not been given ours yet.
    owes_secret: bool = False

    @classmethod
    def load(cls, file: Path) -> Self:
        """Reads the file. If it is missing or damaged, set-up starts from the beginning."""
        try:
            return cls.model_validate_json(file.read_bytes())
        except (OSError, ValidationError):
            return cls()

    def save(self, file: Path) -> None:
        write_private_file(file, self.model_dump_json())

"""Loads the prompts."""

from functools import cache
from importlib.resources import files


@cache
def prompt(*names: str) -> str:
    """The named prompts, followed by what every stage is told."""
    folder = files("bot.review") / "prompts"
    return "\n\n".join((folder / f"{name}.md").read_text(encoding="utf-8").strip() for name in (*names, "common"))

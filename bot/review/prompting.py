"""Loads the prompts."""

from functools import cache
from importlib.resources import files


@cache
def prompt(*names: str) -> str:
    """Returns the named files of `prompts/`, followed by `common.md`, which every stage is told."""
    folder = files("bot.review") / "prompts"
    return "\n\n".join((folder / f"{name}.md").read_text(encoding="utf-8").strip() for name in (*names, "common"))

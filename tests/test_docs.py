"""Keeps the docs' lists and links true."""

import re

import pytest
import typer

from bot.app.settings import Settings
from bot.cli.main import app
from bot.core.commands import help_table
from bot.core.config.schema import Config, parse_config
from bot.model.providers import PROVIDERS
from testkit.harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONFIGURATION = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")
COMMANDS = (ROOT / "docs/commands.md").read_text(encoding="utf-8")


def test_every_setting_is_listed_with_its_default():
    listed = dict(re.findall(r"^\| `DIFFPROOF_(\w+)` \| (.*?) ?\|", CONFIGURATION, re.MULTILINE))
    assert listed.keys() == {name.upper() for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, int | float):
            assert float(listed[name.upper()].replace(",", "")) == field.default, name


def test_every_config_key_and_provider_is_listed_and_the_example_is_valid():
    keys = CONFIGURATION.partition("| Key |")[2].partition("\n\n")[0]
    assert set(re.findall(r"^\| `(\w+)`", keys, re.MULTILINE)) == Config.model_fields.keys()
    assert all(f"`{provider}`" in CONFIGURATION for provider in PROVIDERS)
    assert parse_config(re.search(r"```yaml\n(.*?)```", CONFIGURATION, re.DOTALL)[1].encode()).ignore


def test_every_command_is_listed():
    def names(command, path):
        below = getattr(command, "commands", {})
        return [name for key, each in below.items() for name in names(each, f"{path} {key}")] or [path]

    root = typer.main.get_command(app)
    assert help_table() in COMMANDS
    assert set(re.findall(r"^\| `(diffproof [a-z ]+)` \|", COMMANDS, re.MULTILINE)) == set(names(root, "diffproof"))
    options = [name for each in root.commands["review"].params for name in each.opts if name.startswith("--")]
    assert all(f"`{option}" in COMMANDS for option in options)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_settings_exist(page):
    text = page.read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    named = {name.lower() for name in re.findall(r"\bDIFFPROOF_(?!TEST_)([A-Z_]+)", text)}
    assert named <= Settings.model_fields.keys()

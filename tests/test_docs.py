"""Checks that the manual's lists, links and quoted messages match the code."""

import ast
import re

import pytest
import typer

from bot.app.settings import Settings
from bot.cli.main import app
from bot.core.commands import help_table
from bot.core.config.reader import parse_config
from bot.core.config.schema import Config
from bot.model.providers import PROVIDERS
from testkit.harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONFIGURATION = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")
COMMANDS = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
MODELS = (ROOT / "docs/models.md").read_text(encoding="utf-8")
TROUBLESHOOTING = (ROOT / "docs/troubleshooting.md").read_text(encoding="utf-8")


def test_every_setting_is_listed_with_its_default():
    listed = dict(re.findall(r"^\| `DIFFPROOF_(\w+)` \| (.*?) ?\|", CONFIGURATION, re.MULTILINE))
    assert listed.keys() == {name.upper() for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, int | float):
            assert float(listed[name.upper()].replace(",", "")) == field.default, name


def test_every_config_key_is_listed_and_the_example_is_valid():
    keys = CONFIGURATION.partition("| Key |")[2].partition("\n\n")[0]
    assert set(re.findall(r"^\| `(\w+)`", keys, re.MULTILINE)) == Config.model_fields.keys()
    assert parse_config(re.search(r"```yaml\n(.*?)```", CONFIGURATION, re.DOTALL)[1].encode()).ignore


def test_every_provider_is_listed():
    assert all(f"`{provider}`" in MODELS for provider in PROVIDERS)


def command_names(command, name):
    """Returns the full name of each command that can be run, such as `diffproof runs list`."""
    subcommands = getattr(command, "commands", {})
    if not subcommands:
        return {name}
    names = set()
    for word, subcommand in subcommands.items():
        names |= command_names(subcommand, f"{name} {word}")
    return names


def test_every_command_is_listed():
    root = typer.main.get_command(app)
    assert help_table() in COMMANDS
    listed = set(re.findall(r"^\| `(diffproof [a-z ]+)` \|", COMMANDS, re.MULTILINE))
    assert listed == command_names(root, "diffproof")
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


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    unlinked = [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in readme]
    assert unlinked == []


def strings_in_the_source():
    """Returns the string literals of `bot`, one a line, without docstrings. Each fixed part of an f-string is one."""
    strings = []
    for file in (ROOT / "bot").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                strings.append(node.value)
    return "\n".join(strings)


def test_every_message_quoted_in_troubleshooting_is_in_the_source():
    """The page puts a message in curly quotes, and writes an ellipsis for a part that varies."""
    source = strings_in_the_source()
    messages = re.findall(r"“(.*?)”", TROUBLESHOOTING)
    assert messages
    missing = [message for message in messages if not all(part.strip() in source for part in message.split("…"))]
    assert missing == []


def test_every_row_of_a_message_table_starts_with_a_quoted_message():
    """A message without its curly quotes would not be compared with the source."""
    tables = re.findall(r"^\| Message \|.*\n\|-.*\n((?:\|.*\n)+)", TROUBLESHOOTING, re.MULTILINE)
    assert tables
    assert [row for row in "".join(tables).splitlines() if not row.startswith("| “")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_named_source_files_exist(page):
    paths = re.findall(r"`((?:bot|testkit|benchmarks)/[\w/.]+)`", page.read_text(encoding="utf-8"))
    assert [path for path in paths if not (ROOT / path).exists()] == []

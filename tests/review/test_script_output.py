"""What is left of a script's output for the model and for a comment."""

import json
import random

import pytest

from bot.core.errors import SourceError
from bot.review import script_output
from bot.review.script_output import fit_to_show
from bot.source.git.tree import Tree
from tests.review.sources import open_source
from tests.source.helpers import github_token, random_text

pytestmark = pytest.mark.slow

PASSWORD, OLD, NEW, IN_ENV, IN_CELL = (random_text(24, seed) for seed in range(1, 6))
TRACEBACK = """Traceback (most recent call last):
  File "/work/repro.py", line 4, in <module>
    assert checkout(cart, password=password) == 1200, "wrong total"
  File "/work/shop.py", line 2, in checkout
    return subtotal(cart)
AssertionError: assert {'token': None, 'items': [1, 2, ...]} == 1200
\tat Object.<anonymous> (/work/node_modules/vitest/dist/chunk-4f9a2c1b.js:10:5)
"""
CELL = {"cell_type": "code", "metadata": {}, "outputs": [], "source": [f'password = "{IN_CELL}"\n']}
BEFORE = {
    "settings.py": f'PASSWORD = "{PASSWORD}"\nDB_PASSWORD = "hunter2secret"\nADMIN_PASSWORD = "p@ss!w0rd"\n',
    "edited.py": f'API_KEY = "{OLD}"\n',
    "shop.py": "def checkout(cart):\n    return subtotal(cart)\n",
    "book.ipynb": json.dumps({"cells": [CELL], "metadata": {}, "nbformat": 4}, indent=1),
    "private/.env": f"SECRET_KEY={IN_ENV}\n",
    "private/people.csv": "\ufeffAda Lovelace,London,1815\r\nAlan Turing,Wilmslow,1912\r\n",
    "private/prices.py": "def margin(cart):\n    return subtotal(cart)\n    raise ValueError(markup * 3)\n",
    **{f"filler/{number}.py": "# checkout password\n" for number in range(20)},
}


@pytest.fixture(params=["scanned whole", "picked by words", "over the bound"])
async def source(tmp_path, monkeypatch, request):
    """In the last case, the files with the output's words are more than one scan may read."""
    if request.param != "scanned whole":
        files = 28 if request.param == "picked by words" else 8
        monkeypatch.setattr(script_output, "MOST_SCANNED_BYTES", files * 4096)
    async with open_source(tmp_path, BEFORE, {"edited.py": f'API_KEY = "{NEW}"\n'}, ignore=["private/"]) as source:
        yield source


async def test_an_ordinary_traceback_stays_as_it_is(source):
    assert await fit_to_show(TRACEBACK, source) == TRACEBACK


async def test_a_secret_is_hidden_where_it_is_printed_bare(source):
    for secret in (PASSWORD, OLD, NEW, IN_ENV, IN_CELL, "hunter2secret", "p@ss!w0rd", github_token()):
        for form in ("{}", "E   assert '{}' == 'x'", "['a\\n{}']"):
            shown = await fit_to_show(TRACEBACK + form.format(secret), source)
            assert shown == TRACEBACK + form.format("[REDACTED]")


async def test_a_secret_is_hidden_when_shortened_or_coloured(source):
    for printed in (f"{PASSWORD[:10]}...{PASSWORD[-9:]}", "hunter2...", f"{PASSWORD[:5]}\x1b[1;31m{PASSWORD[5:]}"):
        assert await fit_to_show(f"assert '{printed}' == 1", source) == "assert '[REDACTED]' == 1"


async def test_lines_of_ignored_files_are_hidden(source):
    output = "['Ada Lovelace,London,1815\\nAlan Turing,Wilmslow,1912']\n>   raise ValueError(markup * 3)\n"
    assert await fit_to_show(output, source) == "['[REDACTED]\\n[REDACTED]']\n>   [REDACTED]\n"


async def test_control_characters_go_and_invisible_ones_are_escaped(source):
    output = "\x1b[31mred\x1b[0m\r\n10%\r20%\x07\0 \x1b]8;;file:///a\x1b\\link\x1b]8;;\x1b\\ \u202eé\x1b(B\ud800"
    assert await fit_to_show(output, source) == "red\n10%\n20% link \\u202eé?"


async def test_any_output_comes_out_printable_and_without_the_secret(source):
    chance = random.Random(1)
    pieces = [f" {PASSWORD} ", "\x1b", "[", "\x1b[0m", "\r", "\n", "'", "...", "\\", "é", "\x9b", "\u200b", "word"]
    for _ in range(15):
        shown = await fit_to_show("".join(chance.choices(pieces, k=20)), source)
        assert shown.replace("\n", "").isprintable()
        assert PASSWORD[4:] not in shown


async def test_words_that_cannot_be_checked_are_hidden(tmp_path, monkeypatch):
    async def time_out(*args):
        raise SourceError("It took too long.")

    async with open_source(tmp_path, BEFORE) as source:
        monkeypatch.setattr(script_output, "MOST_SCANNED_BYTES", 0)
        assert await fit_to_show("got hunter2secret, not nothing", source) == "got [REDACTED], not [REDACTED]"
        monkeypatch.setattr(script_output, "MOST_NEEDLES", 1)
        assert await fit_to_show("got hunter2secret, not nothing", source) == "got [REDACTED], not nothing"
        monkeypatch.setattr(Tree, "files_containing", time_out)
        assert await fit_to_show("got hunter2secret", source) == "got [REDACTED]"


async def test_a_word_at_the_end_is_checked_even_if_it_was_printed_before(tmp_path, monkeypatch):
    async with open_source(tmp_path, BEFORE) as source:
        monkeypatch.setattr(script_output, "MOST_SCANNED_BYTES", 0)
        monkeypatch.setattr(script_output, "MOST_NEEDLES", 1)
        assert await fit_to_show("failure: nothing; failure", source) == "failure: [REDACTED]; failure"


@pytest.mark.parametrize("most_bytes", [10**6, 3 * 4096])
async def test_what_only_the_default_branch_has_is_hidden_since_set_up_reads_it(tmp_path, monkeypatch, most_bytes):
    monkeypatch.setattr(script_output, "MOST_SCANNED_BYTES", most_bytes)
    async with open_source(tmp_path, {"shop.py": ""}, ignore=["private/"], on_default_branch=BEFORE) as source:
        assert await fit_to_show(f"{PASSWORD}\nAlan Turing,Wilmslow,1912", source) == "[REDACTED]\n[REDACTED]"

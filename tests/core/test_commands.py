import random

import pytest

from bot.core.commands import COMMANDS, Command, parse_command


@pytest.mark.parametrize(
    ("comment", "command"),
    [
        ("/review", Command("")),
        ("\r\n /REVIEW  Full \r\nthanks", Command("full")),
        ("/review\xa0pause", Command("pause")),
        ("/review dismiss a1b2c3 It's Intended", Command("dismiss", "a1b2c3 It's Intended")),
        ("/review please", Command("help")),
        ("/review accept", Command("help")),
        ("/review cancel that", Command("help")),
        *((text, None) for text in ("", "> /review", "\t/review", "    /review", "/reviews", "Hi\n/review")),
    ],
)
def test_a_comment_is_read_as_a_command(comment, command):
    assert parse_command(comment) == command


def test_paths_may_be_quoted_or_separated_by_commas():
    assert Command("only", '"a b.py", `src/` it\'s#1.py').words == ("a b.py", "src/", "it's#1.py")


def test_any_text_gives_a_known_command_or_none():
    pick = random.Random(0)
    for _ in range(2000):
        pieces = pick.choices(["/review", " ", "\n", '"', "`", "only", "accept", "\\", "é", "\0"], k=pick.randrange(8))
        command = parse_command("".join(pieces))
        assert command is None or (command.name in COMMANDS and all(command.words))

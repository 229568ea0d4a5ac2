"""The `/review` commands: what they are, and how a comment is read as one."""

import re
import shlex
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Usage:
    arguments: str
    does: str
    for_authors: bool = False


COMMANDS = {
    "": Usage("", "Reviews whatever is changed or unfinished, with a fresh budget", for_authors=True),
    "only": Usage("PATH...", "Narrows this run; the rest stays unreviewed unless it can be reused", for_authors=True),
    "cancel": Usage("", "Stops the run", for_authors=True),
    "full": Usage("", "Takes a fresh look at everything, without repeating a comment"),
    "model": Usage("NAME", "Makes one run with another of the operator's models"),
    "pause": Usage("", "Turns automatic reviews off"),
    "resume": Usage("", "Turns automatic reviews on"),
    "dismiss": Usage("ID REASON", "Closes that finding; in its thread the id may be left out"),
    "accept": Usage("REASON", "Accepts whatever is unreviewed now, at any time; open findings still block"),
    "help": Usage("", "Lists the commands", for_authors=True),
}
# Four spaces would start a code block.
_COMMAND = re.compile(r" {0,3}/review(?:\s+(\S+)\s*(.*))?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    argument: str = ""

    @property
    def words(self) -> tuple[str, ...]:
        """The argument as paths or names, which people also put in quotes or backticks."""
        lexer = shlex.shlex(self.argument, posix=True)
        lexer.quotes, lexer.whitespace, lexer.whitespace_split = '"`', " \t,", True
        lexer.commenters = lexer.escape = ""
        try:
            return tuple(filter(None, lexer))
        except ValueError:
            return tuple(self.argument.split())


def parse_command(comment: str) -> Command | None:
    """None unless the first line is a command. One that is unknown, or has the wrong arguments, is `help`."""
    match = _COMMAND.fullmatch(comment.lstrip("\r\n").partition("\n")[0].rstrip())
    if match is None:
        return None
    name, argument = (match[1] or "").lower(), (match[2] or "")[:1000]
    usage = COMMANDS.get(name)
    return Command(name, argument) if usage and bool(argument) == bool(usage.arguments) else Command("help")


def help_table() -> str:
    rows = (
        f"| `{' '.join(filter(None, ('/review', name, usage.arguments)))}` | {usage.does} "
        f"| {'author, writers' if usage.for_authors else 'writers'} |"
        for name, usage in COMMANDS.items()
    )
    return "\n".join(["| Command | Does | Who |", "|---|---|---|", *rows])

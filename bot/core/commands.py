"""The `/review` commands: what they are, and how a comment is read as one."""

import re
import shlex
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Usage:
    """A command's row in the help. Writers may give any command, and the author only those `for_authors`."""

    # How the help names its arguments. A command that has any must be given some.
    arguments: str
    description: str
    for_authors: bool = False
    # Its argument goes on to the end of the comment, and its handler bounds it.
    spans_lines: bool = False


# Each command has a handler in `bot.workflow.commands`. The empty name is a bare `/review`.
COMMANDS = {
    "": Usage("", "Reviews whatever is changed or unfinished, with a fresh budget", for_authors=True),
    "only": Usage("PATH...", "Narrows this run; the rest stays unreviewed unless it can be reused", for_authors=True),
    "cancel": Usage("", "Stops the run", for_authors=True),
    "full": Usage("", "Takes a fresh look at everything, without repeating a comment"),
    "model": Usage("NAME", "Makes one run with another of the operator's models"),
    "reproduce": Usage("", "Lets this head's code run in the sandbox, and tries again to reproduce its findings"),
    "pause": Usage("", "Turns automatic reviews off"),
    "resume": Usage("", "Turns automatic reviews on"),
    "dismiss": Usage("ID REASON", "Closes that finding; in its thread the id may be left out"),
    "accept": Usage("REASON", "Accepts whatever is unreviewed now, at any time; open findings still block"),
    "ask": Usage("QUESTION", "Answers from the source, with citations", for_authors=True, spans_lines=True),
    "remember": Usage("TEXT", "Stores a lesson for the repository, or for some of its paths", spans_lines=True),
    "lessons": Usage("", "Lists the lessons, with who taught each and how often it applied"),
    "forget": Usage("ID", "Removes a lesson, which brings back the findings that it waived"),
    "help": Usage("", "Lists the commands", for_authors=True),
}
# Four spaces would start a code block.
_COMMAND = re.compile(r" {0,3}/review(?:\s+(\S+)\s*(.*))?", re.IGNORECASE)
_MAX_ARGUMENT_LENGTH = 1000
_MAX_COMMAND_LENGTH = 4000
# These are not about a review, so they can be given on a closed pull request too.
WORK_WHEN_CLOSED = ("help", "remember", "lessons", "forget")


@dataclass(frozen=True, slots=True)
class Command:
    """A command as someone gave it. `name` is a key of `COMMANDS`."""

    name: str
    argument: str = ""

    @property
    def words(self) -> tuple[str, ...]:
        """The argument split into paths or names, at spaces and commas. Quotes and backticks keep one together."""
        lexer = shlex.shlex(self.argument, posix=True)
        lexer.quotes = '"`'
        lexer.whitespace = " \t,"
        lexer.whitespace_split = True
        lexer.commenters = ""
        lexer.escape = ""
        try:
            return tuple(filter(None, lexer))
        except ValueError:  # A quote is not closed.
            return tuple(self.argument.split())


def parse_command(comment: str) -> Command | None:
    """Returns the command in a comment's first line, or None if there is none.

    A command that is unknown, lacks its argument or has one that it does not take is read as `help`.
    """
    first_line, _, other_lines = comment.lstrip("\r\n").partition("\n")
    match = _COMMAND.fullmatch(first_line.rstrip())
    if match is None:
        return None
    name = (match[1] or "").lower()
    argument = (match[2] or "")[:_MAX_ARGUMENT_LENGTH]
    usage = COMMANDS.get(name)
    if usage and usage.spans_lines:
        argument = f"{match[2] or ''}\n{other_lines}".strip()
    if usage is None or bool(argument) != bool(usage.arguments):
        return Command("help")
    return Command(name, argument)


def command_text(comment: str) -> str:
    """Returns the part of a comment that its command is read from, or "" if it has no command."""
    text = comment.lstrip("\r\n")[:_MAX_COMMAND_LENGTH]
    command = parse_command(text)
    if command is None:
        return ""
    return text if COMMANDS[command.name].spans_lines else text.partition("\n")[0]


def help_table() -> str:
    """Returns the Markdown table of commands that `/review help` and the manual show."""
    rows = ["| Command | Does | Who |", "|---|---|---|"]
    for name, usage in COMMANDS.items():
        syntax = f"/review {name} {usage.arguments}".strip()
        who = "author, writers" if usage.for_authors else "writers"
        rows.append(f"| `{syntax}` | {usage.description} | {who} |")
    return "\n".join(rows)

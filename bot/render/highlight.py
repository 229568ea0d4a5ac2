"""Source as lines of tokens, each with a class of the style sheet."""

from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String, is_token_subtype
from pygments.util import ClassNotFound

from bot.render.sanitize import visible

# Some lexers take far more than linear time, and the text is not ours.
_LONGEST_TEXT = 4_000
_LONGEST_LINE = 400
_CLASSES = (
    (Comment, "c"),
    (Keyword, "k"),
    (Operator.Word, "k"),
    (String, "s"),
    (Number, "n"),
    (Name.Builtin, "n"),
    (Name.Function, "f"),
    (Name.Class, "f"),
    (Name.Decorator, "f"),
    (Name.Tag, "f"),
)


def highlighted(text: str, path: str) -> list[list[tuple[str, str]]]:
    text = visible(text).removesuffix("\n")
    plain = text.split("\n")
    if len(text) > _LONGEST_TEXT or max(map(len, plain)) > _LONGEST_LINE:
        return [[("", line)] for line in plain]
    lines: list[list[tuple[str, str]]] = [[]]
    for kind, token in _lexer(path.rpartition("/")[2][-80:]).get_tokens(text + "\n"):
        name = next((name for parent, name in _CLASSES if is_token_subtype(kind, parent)), "")
        for index, piece in enumerate(token.split("\n")):
            if index:
                lines.append([])
            if piece:
                lines[-1].append((name, piece))
    # A few lexers drop or rewrite what they do not understand.
    intact = ["".join(piece for _, piece in line) for line in lines[:-1]] == plain
    return lines[:-1] if intact else [[("", line)] for line in plain]


@lru_cache(maxsize=256)
def _lexer(file_name: str) -> Lexer:
    try:
        return get_lexer_for_filename(file_name, stripnl=False, startinline=True)
    except ClassNotFound:
        return get_lexer_by_name("text", stripnl=False)

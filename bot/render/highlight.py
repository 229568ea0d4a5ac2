"""Syntax highlighting for the web pages."""

from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String, is_token_subtype
from pygments.util import ClassNotFound

from bot.render.sanitize import escape_invisible

# Some lexers take far more than linear time, and the text is untrusted, so a long text is not highlighted.
_MAX_TEXT_CHARS = 4_000
_MAX_LINE_CHARS = 400
# Only the end of a file's name is used to choose the lexer.
_MAX_FILE_NAME_CHARS = 80
_CSS_CLASSES = (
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


def highlight(text: str, path: str) -> list[list[tuple[str, str]]]:
    """Returns the code's lines, each as pairs of a CSS class and a token. Plain text has the class ""."""
    text = escape_invisible(text).removesuffix("\n")
    plain_lines = text.split("\n")
    if len(text) <= _MAX_TEXT_CHARS and max(map(len, plain_lines)) <= _MAX_LINE_CHARS:
        file_name = path.rpartition("/")[2]
        lines = _tokenize(text, _lexer(file_name[-_MAX_FILE_NAME_CHARS:]))
        # A few lexers drop or rewrite what they do not understand.
        if ["".join(token for _, token in line) for line in lines] == plain_lines:
            return lines
    return [[("", line)] for line in plain_lines]


def _tokenize(text: str, lexer: Lexer) -> list[list[tuple[str, str]]]:
    lines: list[list[tuple[str, str]]] = [[]]
    for kind, token in lexer.get_tokens(text + "\n"):
        css_class = next((name for parent, name in _CSS_CLASSES if is_token_subtype(kind, parent)), "")
        for index, piece in enumerate(token.split("\n")):
            if index > 0:
                lines.append([])
            if piece:
                lines[-1].append((css_class, piece))
    # The line end that was added above has opened one line too many.
    return lines[:-1]


@lru_cache(maxsize=256)
def _lexer(file_name: str) -> Lexer:
    try:
        return get_lexer_for_filename(file_name, stripnl=False, startinline=True)
    except ClassNotFound:
        return get_lexer_by_name("text", stripnl=False)

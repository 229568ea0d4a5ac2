"""The ways to write that a name has a value. Each pattern matches the text between the two."""

import re
from typing import NamedTuple


class Notation(NamedTuple):
    """One way to join a name to its value. `pattern` is matched from the end of the name."""

    pattern: re.Pattern[bytes]
    # The value may go without quotes.
    allows_bare: bool
    # It can mean little else than "has the value", so that even a plain word after it is taken for a password.
    is_explicit: bool


def _notation(pattern: bytes, *, allows_bare: bool, is_explicit: bool) -> Notation:
    return Notation(re.compile(pattern, re.IGNORECASE), allows_bare, is_explicit)


_SPACE = rb"[ \t]{0,60}+"
_SPACE_OR_BREAK = rb"\s{0,100}+"
# The quote, bracket or emphasis that closes a name.
_CLOSE = rb"""(?:\\?["'`]|\*\*)?+[\])]?+"""
# `: &str`, `: Final[str]`, ` string`, ` As String`, `[32]`, ` { get; set; }`
_TYPE = rb"(?:\??:[ \t]*+[&\w][\w.&'<>\[\]|?; ]{0,40}?|(?: as)? [\w\[\]*()]{1,20}|\[\w{0,20}\]| \{ get;[\w; ]{0,20}\})"
_ASSIGN = rb"(?::=|=>|\?=|\|\|=|\?\?=|<-|=(?![=~>]))"
_COLON = rb"(?::-|:(?!:)|\xef\xbc\x9a)(?:\*\*(?= ))?"
# Up to 200 bytes that do not leave the record: no other name, list item or closing bracket.
_SAME_RECORD = rb"(?:(?!\bname\b|\n\s{0,60}-|/>|\n\r?\n)[^}]){0,200}?"
_VALUE_FIELD = rb"(?<![\w-])(?:parameter|param-|default)?(?:value|default)\\?[\"']?" + _SPACE + rb"[:=>]" + _SPACE
_CALL = rb"(?:new )?[\w.:\[\]]{1,40}!?\(" + _SPACE_OR_BREAK
_CONTAINER = rb"""[\[{]\s{0,100}+(?:["'][\w.@-]{1,40}["'] ?(?::|=>) ?)?|ConvertTo-SecureString """

ASSIGNMENT = _notation(
    _CLOSE + _SPACE + rb"(?:" + _ASSIGN + rb"|" + _COLON + rb")" + _SPACE, allows_bare=True, is_explicit=True
)
SPACE = _notation(rb"[ \t]{1,60}+(?![-=:])", allows_bare=True, is_explicit=False)
ELEMENT = _notation(
    rb"""["']?(?: [\w:-]{1,30}="[^"\n]{0,60}"){0,4}>(?:\s{0,100}<value>)?"""
    + rb"(?:<!\[CDATA\[|\s{0,100}+)|</key>\s{0,100}<string>",
    allows_bare=True,
    is_explicit=True,
)
_OPERAND = rb"(?:await )?[\w$@](?:[\w$.?!:>-]|\([^()\n]{0,100}+\)|\[[^\[\]\n]{0,100}+\]){0,100}+"
_OR_ELSE = _SPACE_OR_BREAK + rb"(?:\?\?|\|\||or\b)" + _SPACE_OR_BREAK
# password = settings.value ?? "…". In a shell, what follows `||` is a command.
FALLBACK = _notation(
    _CLOSE + _TYPE + rb"?" + _SPACE + rb"(?::?=|=>|:)" + _SPACE_OR_BREAK + rb"(?:" + _OPERAND + _OR_ELSE + rb"){1,4}",
    allows_bare=False,
    is_explicit=False,
)
# PASSWORD==…, where the value starts with a sign that would make another operator in a program.
SIGN_FIRST = _notation(rb"=(?=[=~>])", allows_bare=True, is_explicit=False)
NOTATIONS = (
    # password = "…", "password": "…", --password=…, ${PASSWORD:-…}
    ASSIGNMENT,
    # const PASSWORD: &str = "…", and a value on the next line
    _notation(
        rb"(?:(?:" + _TYPE + rb"|" + _CLOSE + rb")" + _SPACE + _ASSIGN + rb"|" + _CLOSE + rb":)[\s(\\]{0,100}+",
        allows_bare=False,
        is_explicit=True,
    ),
    # A YAML scalar on the next line, or after an anchor or a tag
    _notation(
        rb":" + _SPACE + rb"(?:(?:[|>][+-]?)?\r?\n[ \t]{0,60}+(?=\S{1,500}+[ \t]*+(?:\r?\n|$))|(?:&\w+|!!str) )",
        allows_bare=True,
        is_explicit=False,
    ),
    # An option and its value as two items of a YAML list
    _notation(rb"""(?<=password)["']?\r?\n[ \t]{0,60}+- """, allows_bare=True, is_explicit=False),
    # PASSWORD=${1:-…}, PWD={…}
    _notation(rb"""=["']?\$\{\w{1,60}:[-=]|=\{(?=[^\s{}]{1,200}\};)""", allows_bare=True, is_explicit=False),
    # user, password = "…", "…"
    _notation(rb""" = \(?["'][\w.@-]{1,60}["'], """, allows_bare=False, is_explicit=False),
    # <password>…</password>, <entry key="password">…</entry>
    ELEMENT,
    # name: PASSWORD with value: …, key="password" value="…"
    _notation(rb"""(?:\\?["']|</[\w-]{1,20}>)?[\s,]{0,100}+<?""" + _VALUE_FIELD, allows_bare=True, is_explicit=True),
    # variable "password" { type = string, default = "…" }
    _notation(rb"""(?=["':\r\n<])""" + _SAME_RECORD + _VALUE_FIELD, allows_bare=True, is_explicit=False),
    # setPassword("…"), getenv("PASSWORD", "…"), env.PASSWORD || "…", password == "…", "password" to "…"
    _notation(
        _CLOSE + _SPACE + rb"(?:[(,{]|\|\||\?[?:]|or\b|to\b|->|[=!]==?|\.(?:equals|unwrap_or)\()" + _SPACE_OR_BREAK,
        allows_bare=False,
        is_explicit=False,
    ),
    # password = SecretStr("…"), passwords = ["…"]
    _notation(
        _CLOSE + _TYPE + rb"?" + _SPACE + rb"(?::?=|:)" + _SPACE + rb"(?:" + _CALL + rb"|" + _CONTAINER + rb")",
        allows_bare=False,
        is_explicit=False,
    ),
    FALLBACK,
    SIGN_FIRST,
    # auth=("user", "…"), login(user, "…"), password = getenv("DB", "…")
    _notation(rb"(?: ?= ?[\w.]{0,40})?\([^\s,()]{1,60}," + _SPACE_OR_BREAK, allows_bare=False, is_explicit=False),
    # ENV PASSWORD …, --password …, #define PASSWORD "…"
    SPACE,
    # The password for staging is …, | password | … |
    _notation(
        _CLOSE + rb"(?:(?: (?:for|of|on|to)(?: [\w.@-]{1,30}){1,3}?| \([\w ]{1,30}\))?(?: is:?| was| to| as|:)"
        rb"(?: now)?|" + _SPACE + rb"\|| -) " + _SPACE,
        allows_bare=True,
        is_explicit=False,
    ),
)

_OPTION = rb"[^\n;|&]{0,200}? "
# Headers, short options and calls that take a credential. They are matched against lower case, and end where it starts.
CREDENTIAL_PREFIXES = tuple(
    re.compile(pattern)
    for pattern in (
        rb"bearer ",
        rb"basic (?=[\w+/]{16})",
        rb"mysql\w{0,8}" + _OPTION + rb"-p(?! )",
        rb"curl" + _OPTION + rb"(?:-u|--user) [\"']?[\w.@-]{1,60}:",
        rb"getconnection\([^,\n]{1,200}, ?[^,\n]{1,60}, ?(?=[\"'])",
        rb"sshpass -p ?",
        rb"login" + _OPTION + rb"-p ",
        rb"sqlcmd" + _OPTION + rb"-p ",
        rb"redis-cli" + _OPTION + rb"-a ",
    )
)
# A record whose value comes before its name. It is searched in the bytes that precede a name.
VALUE_BEFORE_NAME = re.compile(
    rb"""(?:[-{<]|<\w{1,30})\s{0,60}["']?value["']? ?[:=] ?"""
    rb"""(?=\S{1,200},?\s{1,60}["']?(?:name|key)["']? ?[:=] ?["']?$)"""
)

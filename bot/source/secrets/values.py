"""Judges a value by its look: whether it is code, and whether it could be a secret."""

import re
from collections import Counter
from math import log2

from bot.source.secrets.names import Kind, find_names, words_of

# Words and short numbers, as in `dbPass2` or `S3_BUCKET`.
_WORDS = re.compile(
    rb"(?:(?<![A-Za-z\d])[A-Za-z]\d++(?![a-z])|[A-Z]?[a-z]{2,}+|[A-Z]{2,}+(?![a-z])|[A-Z]{2,}?(?=[A-Z][a-z])"
    rb"|(?:I[dns]|To|Of|On|By|At|Db|Pw)(?![a-z])|[vV]?\d{1,4}+|_)++"
)
_IDENTIFIER = re.compile(rb"[A-Za-z_]\w*")
_LONG_NAME = re.compile(rb"[A-Za-z_][\w.-]*")
_CONSTANT = re.compile(rb"[A-Z][A-Z\d]*(?:_[A-Z\d]+)+")
_TEMPLATE = re.compile(
    rb"\$\(.*\)|\$\([a-z]+$|[$#%]\{|\{\{|\{%|<%|<\?|\{[\w.]*\}|%\(\w+\)|\\\(|`.*`|\.\.\.|://|^arn:"
    rb"|^(?:%[\w.]+%?|<.*>|@\w+@|__\w+__|\[[A-Za-z_ -]*\])$|(?:^|[\W_])%[sdvrq](?![A-Za-z\d])"
)
# What a shell, a template engine or an interpolating string would run or replace.
_EXPANSION = re.compile(rb"\$\(.*\)|[$#]\{.*\}|\{\{.*\}\}|\{%.*%\}|<%.*%>|<\?.*\?>|\\\(.*\)|`.*`")
# Marks of code that a random value hardly ever has by chance.
_SURE_CODE = re.compile(
    # The whole value is a template, an address or a pattern.
    rb"^(?:[$#%]\{|\$\(|\{[{%]|<[%?]|\(+\?[:=!<P]|[a-z][a-z\d+]*://|arn:)"
    rb"|^(?:\{[\w.]*\}|%[\w.]+%|<.*>|@\w+@|__\w+__|\^.*\$)$"
    # A part of it is a well-formed command, variable, placeholder or character class.
    rb"|\$\((?:[a-z]{2,}+\d?|[.~]?/[\w./-]++)(?:[ )<>$|;]|$)|\$\{[A-Za-z_]{2,}+\d?[}:.(]|\$IFS|\{\{ |%\([a-z_]++\)[sdr]"
    rb"|\[[^\]]{0,30}(?:a-[fz]|A-[FZ]|0-9)|\\[dswDSW][+*{]"
)
_RUN = re.compile(rb"[A-Za-z\d]{2,}")
# No language lets a word follow a call or an index directly.
_WORD_AFTER_BRACKET = re.compile(rb"[)\]][A-Za-z\d]")
_RARE_SIGN = re.compile(rb"[!@#$%^&*]")
_WORD_AND_NUMBER = re.compile(rb"[A-Za-z]+\d{2,}\W?")
_REGULAR_EXPRESSION = re.compile(rb"\[\^|\[[\w-]*\w-\w[\w-]*\]|\\[dswDSW][+*{]|\(\?[:=!<P]|\.[*+][?)$]|^\^.*\$$")
_VARIABLE = re.compile(rb"\$(?:env:)?([A-Za-z_]\w*|\d$)")
_CALL_OR_INDEX = re.compile(rb"(?<!\w)([A-Za-z_]\w*+)!?(?:\((?=.*\)|[\w.]*,?$)|\[(?=.*\]|$))")
_MEMBER_ACCESS = re.compile(rb"[?!]?\.|->|::")
_KEYWORD_ARGUMENT = re.compile(rb"-{0,2}[a-z]{2,}(?:[_-][a-z]+)+=[^=]")
_PATH = re.compile(rb"(?:[~.]{0,2}/|[A-Za-z]:\\)[\w./\\-]*")
_PHRASE = re.compile(rb"\w[\w!@#%^?'-]*(?: [\w!@#][\w!@#%^?'-]*)+")
# A phrase with one of these is a message or a statement.
_SENTENCE_WORDS = re.compile(
    rb"\b(?:an?|the|is|are|be|not|no|must|should|can|to|too|of|or|for|from|in|if|with|your|enter|invalid|required"
    rb"|password|table|sudo|rm)\b",
    re.IGNORECASE,
)
_KEYWORD = re.compile(
    rb"(?:string|boolean|number|integer|object|required|optional|nullable|undefined|hidden|inherit|default|enabled"
    rb"|disabled|missing|unknown|prompt|masked|secret|password|bcrypt|argon2\w*|sha\d+|base64)\??|(.)\1*",
    re.IGNORECASE,
)
_TECHNICAL_TERM = re.compile(rb"(?:base|sha|md|utf|aes|rsa|[hre]s|oauth|pbkdf|x|u?int)-?\d+(?:[_-]?[a-z]+)?$", re.I)
_EMAIL_OR_URN = re.compile(rb"[\w.+-]+@[a-z\d.-]+\.[a-z]{2,}$|urn:")
_VERSION = re.compile(rb"[v^~<>=]{0,2}\d{1,4}(?:\.\d{1,4}){2}(?:[-+.]?(?:[a-z]+\d{0,4}|\d{1,14})){0,3}$")
_SHORTEST_PASSWORD = 6
_SHORTEST_TOKEN = 8
_SHORTEST_KEY = 20
# In bits a byte.
_MIN_RANDOM_ENTROPY = 2.5
# A value without digits looks random if it is this long, and has more than one change to upper case in so many letters.
_SHORTEST_RANDOM_LETTERS = 16
_LETTERS_PER_CASE_CHANGE = 6
# Code seldom has this many different signs of `_RARE_SIGN` in one word.
_MANY_RARE_SIGNS = 4


def is_code(value: bytes, *, expands_variables: bool) -> bool:
    """Whether a value computes a secret or refers to one: a template, variable, call, attribute, path or pattern."""
    return bool(
        _TEMPLATE.search(value)
        or _REGULAR_EXPRESSION.search(value)
        or _is_constant_or_path(value)
        or _has_variable(value, expands_variables)
        or _has_call(value)
        # Where quotes make it plain text, one dot is more likely to be part of a password.
        or (_is_attribute(value) and (expands_variables or b"_" in value or value.count(b".") != 1))
        or _KEYWORD_ARGUMENT.match(value)
        # A YAML alias, or a pointer.
        or (value.startswith((b"*", b"&")) and is_words(value[1:]))
    )


def reads_as_code(value: bytes, *, expands_variables: bool, interpolates: bool) -> bool:
    """Whether a string or a setting is code, and not a password that happens to contain some of code's punctuation.

    Nothing there is run, except what is interpolated. So to count as code, the value must be a whole template or
    reference, or be made of words.
    """
    if interpolates and (_EXPANSION.search(value) or _has_variable(value, expands_variables, shortest=4)):
        return True
    if not is_code(value, expands_variables=expands_variables):
        return False
    if _is_attribute(value):
        return not _is_dotted_password(value)
    is_reference = _is_constant_or_path(value) or (expands_variables and _VARIABLE.fullmatch(value))
    return bool(is_reference or _SURE_CODE.search(value)) or not _is_scrambled(value)


def reads_as_command(text: bytes) -> bool:
    """Whether what follows an operator in a setting is a command or a parameter, and not the rest of a password."""
    if _WORD_AND_NUMBER.fullmatch(text):
        return bool(_TECHNICAL_TERM.match(text))
    first_word = re.match(rb"[{(]?([a-z_]{3,})[=,/$]", text)
    if first_word or _PATH.fullmatch(text) or _VARIABLE.fullmatch(text) or _SURE_CODE.search(text):
        return True
    return re.search(rb"[A-Za-z]{2}", text) is not None and not _is_scrambled(text)


def could_be_secret(value: bytes, name: bytes, kind: Kind) -> bool:
    """Whether a literal looks like what its name calls it, and not like a label, an option or a message."""
    if _KEYWORD.fullmatch(value) or _repeats_name(value, name):
        return False
    if b" " in value:
        is_phrase = _PHRASE.fullmatch(value) and not _SENTENCE_WORDS.search(value)
        return kind is Kind.PASSWORD and bool(is_phrase) and (value.count(b" ") >= 2 or looks_random(value))
    if kind is Kind.PASSWORD:
        return len(value) >= _SHORTEST_PASSWORD and re.search(rb"[A-Za-z\d]", value) is not None
    if kind is Kind.TOKEN:
        is_mixed = looks_random(value) or re.search(rb"[A-Za-z][!@#$%^&]|^(?=[A-Za-z]+$).*[a-z][A-Z]", value)
        is_name = _TECHNICAL_TERM.match(value) or _EMAIL_OR_URN.match(value) or (value.isalpha() and is_words(value))
        return len(value) >= _SHORTEST_TOKEN and bool(is_mixed) and not is_name and not _VERSION.match(value)
    return is_long_key(value)


def is_long_key(value: bytes) -> bool:
    """Whether a value is so long and random that nobody would use it as a name."""
    return len(value) >= _SHORTEST_KEY and bool(re.fullmatch(rb"[\w+/-]+=*", value)) and is_opaque(value)


def is_opaque(value: bytes) -> bool:
    """Whether a value is one random word, which means nothing as a command, a name, a host or a path."""
    if re.search(rb"[\s;|<>()`]", value) or _is_made_of_words(value):
        return False
    return looks_random(value) and not is_code(value, expands_variables=False)


def is_words(value: bytes) -> bool:
    """Whether a value reads as a name in code, such as `dbPass2`."""
    return _WORDS.fullmatch(value) is not None


def is_long_name(value: bytes) -> bool:
    """Whether a value reads as a name of three words or more, such as `oauth2_refresh_retries`."""
    return _LONG_NAME.fullmatch(value) is not None and len(words_of(value)) >= 3 and _is_made_of_words(value)


def looks_random(value: bytes) -> bool:
    """Whether a value, unlike a word, mixes letters with digits, or changes case all the time."""
    case_changes = len(re.findall(rb"[a-z][A-Z]", value))
    mixes_case = len(value) >= _SHORTEST_RANDOM_LETTERS and case_changes * _LETTERS_PER_CASE_CHANGE > len(value)
    mixes_digits = re.search(rb"\d", value) and re.search(rb"[A-Za-z]", value)
    return bool(mixes_digits or mixes_case) and entropy(value) >= _MIN_RANDOM_ENTROPY


def entropy(value: bytes) -> float:
    """Returns the Shannon entropy in bits a byte."""
    return -sum(count / len(value) * log2(count / len(value)) for count in Counter(value).values())


def _is_random_word(word: bytes) -> bool:
    is_mixed = re.search(rb"\d[A-Za-z]", word) or looks_random(word)
    return len(word) >= _SHORTEST_PASSWORD and not is_words(word) and bool(is_mixed)


def _is_made_of_words(value: bytes) -> bool:
    """Whether no part of a value, split at dots, slashes and the like, is a random word."""
    return not any(map(_is_random_word, re.split(rb"[./\\:_-]", value)))


def _is_scrambled(value: bytes) -> bool:
    """Whether a value is not words joined as in code: a quarter of it spells nothing, or its signs make no sense."""
    runs = _RUN.findall(value)
    noise = sum(len(run) for run in runs if not is_words(run) and not _TECHNICAL_TERM.match(run))
    has_odd_signs = _WORD_AFTER_BRACKET.search(value) or len(set(_RARE_SIGN.findall(value))) >= _MANY_RARE_SIGNS
    return noise * 4 > sum(map(len, runs)) or bool(has_odd_signs)


def _is_constant_or_path(value: bytes) -> bool:
    if _CONSTANT.fullmatch(value):
        return not _is_random_word(value)
    return _PATH.fullmatch(value) is not None and _is_made_of_words(value)


def _is_dotted_password(value: bytes) -> bool:
    """Whether it is two words and a number, as in `Winter.Is2024`, and not a secret's name like `env.dbPass2`."""
    match = re.fullmatch(rb"[A-Za-z\d]+\.[A-Za-z]+(\d+)", value)
    return match is not None and (len(match[1]) > 1 or not any(find_names(value)))


def _has_variable(value: bytes, expands_variables: bool, shortest: int = 1) -> bool:
    """Whether a value contains a `$variable` whose name has at least `shortest` characters.

    A `$` is also common inside passwords, as in `Sup3r$ecret`, so the text around it decides.
    """
    if expands_variables and _VARIABLE.fullmatch(value):
        return True
    for match in _VARIABLE.finditer(value):
        before, variable, after = value[: match.start()], match[1], value[match.end() :]
        # An empty slice passes both `in` tests, so the start and the end of the value count as separators.
        if len(variable) < shortest or not is_words(variable) or after[:1] not in b"$/.:-_[ ":
            continue
        follows_separator = before[-1:] in b"/.:-_=; " or (expands_variables and is_words(before))
        if follows_separator or b"_" in variable or re.fullmatch(rb"[A-Z]{3,}\d?", variable):
            return True
    return False


def _has_call(value: bytes) -> bool:
    """Whether a value contains a call or an index, such as `f(x)` or `a[0]`."""
    calls = _CALL_OR_INDEX.finditer(value)
    return any(is_words(call[1]) and _starts_expression(value[: call.start()]) for call in calls)


def _starts_expression(before: bytes) -> bool:
    return not before or before.endswith((b".", b">", b":", b" ", b"(", b";", b"+", b"="))


def _is_attribute(value: bytes) -> bool:
    """Whether a value reads as an access to a member, such as `settings.db_password`."""
    parts = _MEMBER_ACCESS.split(value.lstrip(b"$@&*!"))
    if len(parts) < 2 or not all(map(_IDENTIFIER.fullmatch, parts)):
        return False
    # After a plain name such as `settings`, a member may be spelt in any way.
    is_plain_owner = parts[0].isalpha() and is_words(parts[0]) and len(parts[0]) >= 3
    return not any(_is_random_word(part) and (len(part) >= _SHORTEST_KEY or not is_plain_owner) for part in parts)


def _repeats_name(value: bytes, name: bytes) -> bool:
    """Whether the value only spells its name, as in `RESET_PASSWORD = "reset-password"`."""
    if not re.fullmatch(rb"[A-Za-z_.:/ -]+", value):
        return False
    in_value, in_name = set(words_of(value)), set(words_of(name))
    return in_value <= in_name or (len(in_name) > 1 and in_name <= in_value)

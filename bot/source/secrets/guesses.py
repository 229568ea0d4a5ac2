"""Finds secrets of no known format by what they are called.

A guess covers one literal value and nothing else. Whatever it hides, the reviewer cannot judge, so it never covers
a command, a variable, a call or any other code.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bot.source.secrets import notations
from bot.source.secrets.formats import make_hit
from bot.source.secrets.hit import Hit
from bot.source.secrets.literals import (
    Literal,
    read_bare,
    read_element_text,
    read_quoted,
    read_rest_of_line,
    read_setting,
)
from bot.source.secrets.names import Kind, Name, find_names, words_of
from bot.source.secrets.syntax import Document, Syntax
from bot.source.secrets.values import (
    could_be_secret,
    is_code,
    is_long_key,
    is_long_name,
    is_words,
    looks_random,
    reads_as_code,
)

_AWS_SECRET = re.compile(rb"[A-Za-z0-9+/]{40}")
_COMMAND = re.compile(rb"[;&|][a-z]{2,}[;&|$]")
_NAME_FIELD = re.compile(rb"""(?:name|key)["']? ?[:=] ?["']?$""")
_URL_PASSWORD = re.compile(rb"://[^\s:/@\"'<>]{0,100}:(?!\d+[?#,])([^\s/\"'<>`]{3,200})@([\w.-]{1,200})")
# Go's MySQL driver takes an address without a scheme.
_DSN_PASSWORD = re.compile(rb":([^\s:/\"'`]{3,200})@(?:tcp|unix)\(()")
_NO_REAL_HOST = re.compile(rb"^[^.]*$|^127\.|^0\.0\.0\.0|(?:^|\.)(?:example|test|invalid|localhost|host)(?:\.|$)", re.I)
_LINE_START = re.compile(rb"\s*(?:- )?")
_LONG_WORD = 256
# How many bytes before a name are searched for `aws`, for a `name:` field, and for a value that precedes that field.
_AWS_LOOKBEHIND = 20
_NAME_FIELD_LOOKBEHIND = 10
_VALUE_LOOKBEHIND = 300
_MIN_CONFIDENT_PASSWORD = 12
_DIRECTIVE = re.compile(rb"\s*(?:ENV|#\s*define) +")


class _Candidate(NamedTuple):
    """A name, and where its value would start."""

    name: Name
    start: int
    notation: notations.Notation


def guess_secrets(document: Document) -> Iterator[Hit]:
    """Yields the literal values that are secrets going by their name, or by their position in an address."""
    yield from _find_url_passwords(document)
    position = 0
    for candidate in sorted(_find_candidates(document.data), key=lambda candidate: candidate.start):
        if candidate.start < position:
            continue
        literal = _read_value(document, candidate)
        if literal is None:
            continue
        if _is_secret(document, candidate, literal):
            position = literal.end
            yield _hit_for_name(document.data, candidate.name, literal)
        elif not literal.quote and len(literal.value) > _LONG_WORD:
            # Judging each name inside a long word would read that word again and again.
            position = literal.end


def _hit_for_name(data: bytes, name: Name, literal: Literal) -> Hit:
    """Returns the hit for a named value.

    Only an AWS secret key is sure enough to block, since it has a fixed length as well as a name.
    """
    mentions_aws = b"aws" in data[max(name.start - _AWS_LOOKBEHIND, 0) : name.end].lower()
    if mentions_aws and _AWS_SECRET.fullmatch(literal.value):
        return make_hit("aws-secret-access-key", data, literal.extent, confident=True)
    return make_hit("named-secret", data, literal.extent, confident=False)


def _find_candidates(data: bytes) -> Iterator[_Candidate]:
    """Yields each name that suggests a secret, once for each notation that may give it a value."""
    for name in find_names(data):
        for notation in notations.NOTATIONS:
            if match := notation.pattern.match(data, name.end):
                yield _Candidate(name, match.end(), notation)
        if _NAME_FIELD.search(data, max(name.start - _NAME_FIELD_LOOKBEHIND, 0), name.start):
            match = notations.VALUE_BEFORE_NAME.search(data, max(name.start - _VALUE_LOOKBEHIND, 0), name.start)
            if match:
                yield _Candidate(name, match.end(), notations.ASSIGNMENT)
    lower = data.lower()
    for pattern in notations.CREDENTIAL_PREFIXES:
        for match in pattern.finditer(lower):
            yield _Candidate(Name(*match.span(), match[0], Kind.TOKEN), match.end(), notations.SPACE)


def _is_secret(document: Document, candidate: _Candidate, literal: Literal) -> bool:
    """Whether the candidate's value looks like a secret, and is a literal where it occurs."""
    name = candidate.name
    is_explicit = _is_explicit(document, candidate, literal)
    if not is_explicit and name.kind is not Kind.PASSWORD and is_long_name(literal.value):
        return False
    # A plain word counts as a password only where it is surely the name's value.
    kind = name.kind if is_explicit else min(name.kind, Kind.TOKEN)
    if not could_be_secret(literal.value, name.text, kind):
        return False
    if _is_code_in_context(document, candidate, literal):
        return False
    if literal.quote:
        return document.is_string_content(literal.extent, literal.quote)
    return not _is_variable(document, candidate, literal)


def _is_code_in_context(document: Document, candidate: _Candidate, literal: Literal) -> bool:
    """Whether a value is code, given where it occurs.

    One sign of code is enough in an unquoted word, which may be a statement. A string or a setting needs more.
    """
    is_element = candidate.notation is notations.ELEMENT
    is_quoted_parameter = _is_parameter(document, candidate) and document.syntax_at(literal.extent) is Syntax.PROSE
    if not (literal.quote or is_element or is_quoted_parameter or document.is_setting_value(candidate.start)):
        return is_code(literal.value, expands_variables=True)
    expands_variables = not literal.quote or (literal.quote == b'"' and document.syntax is not Syntax.PROGRAM)
    interpolates = document.may_interpolate(literal.extent, literal.quote)
    return reads_as_code(literal.value, expands_variables=expands_variables, interpolates=interpolates)


def _read_value(document: Document, candidate: _Candidate) -> Literal | None:
    """Reads the candidate's value in the way that its notation and the file's syntax allow, or returns None."""
    data, start = document.data, candidate.start
    if candidate.notation is notations.ELEMENT:
        return read_element_text(data, start)
    if candidate.notation is notations.FALLBACK and document.syntax in (Syntax.SHELL, Syntax.SETTINGS):
        return None
    if quoted := read_quoted(data, start):
        return quoted
    if not candidate.notation.allows_bare:
        return None
    if _is_setting(document, candidate) and (phrase := read_rest_of_line(data, start)):
        return phrase
    if document.is_setting_value(start) and (setting := read_setting(data, start, may_run=not document.is_data_format)):
        return setting
    if candidate.notation is notations.SIGN_FIRST:
        return None
    return read_bare(data, start, in_shell=document.syntax is Syntax.SHELL)


def _is_setting(document: Document, candidate: _Candidate) -> bool:
    """Whether the line is `name: value` or `name = value`. With `NAME=value`, a command may follow the value."""
    if document.syntax is not Syntax.SETTINGS:
        return False
    is_spaced = document.data.endswith((b": ", b" = "), 0, candidate.start)
    return is_spaced and bool(_LINE_START.fullmatch(document.line_before(candidate.name.start)))


def _is_explicit(document: Document, candidate: _Candidate, literal: Literal) -> bool:
    """Whether the text surely gives the name this value, and does not just mention one after the other."""
    name, notation = candidate.name, candidate.notation
    if notation is notations.SPACE:
        is_sql = name.text.isupper() and literal.quote == b"'"
        return is_sql or bool(_DIRECTIVE.fullmatch(document.line_before(name.start)))
    if literal.quote or notation is not notations.ASSIGNMENT or document.syntax is Syntax.SETTINGS:
        return notation.is_explicit
    if _is_parameter(document, candidate):
        return True
    return looks_random(literal.value) and document.syntax is not Syntax.PROGRAM


def _is_parameter(document: Document, candidate: _Candidate) -> bool:
    """Whether the candidate is written as in an environment, a command line, an address or a connection string."""
    name = candidate.name
    if document.data[name.end : candidate.start] not in (b"=", b":-", b":="):
        return False
    is_listed = document.data.endswith((b";", b"&", b"?"), 0, name.start)
    return is_listed or name.text.isupper() or name.text.startswith(b"-") or document.syntax is Syntax.SHELL


def _is_variable(document: Document, candidate: _Candidate, literal: Literal) -> bool:
    """Whether a value without quotes is part of a program, in a source file or quoted in prose."""
    syntax = document.syntax_at(literal.extent)
    if syntax is Syntax.PROGRAM:
        return document.is_parsed(literal.extent) or literal.value.isalpha() or not is_long_key(literal.value)
    if syntax is not Syntax.PROSE or candidate.notation is notations.ELEMENT or _is_parameter(document, candidate):
        return False
    is_snake_or_camel = re.fullmatch(rb"[a-z]+(?:_\w+|[A-Z]\w*)", literal.value) and is_words(literal.value)
    return bool(is_snake_or_camel) and len(words_of(literal.value)) > 1 and not re.search(rb"\d\d", literal.value)


def _find_url_passwords(document: Document) -> Iterator[Hit]:
    """Yields the passwords in addresses such as `scheme://user:password@host`."""
    for match in (*_URL_PASSWORD.finditer(document.data), *_DSN_PASSWORD.finditer(document.data)):
        password, host = match.groups()
        # Outside quotes, a shell or a program would run what follows an operator.
        has_operator = b"|" in password or b";" in password or _COMMAND.search(password)
        if is_code(password, expands_variables=True) or (has_operator and not document.is_in_string(match.start())):
            continue
        confident = (
            len(password) >= _MIN_CONFIDENT_PASSWORD and looks_random(password) and not _NO_REAL_HOST.search(host)
        )
        yield make_hit("password-in-url", document.data, match.span(1), confident)

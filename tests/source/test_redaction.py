import base64
import json
import random
import string
import time

import pytest

from bot.source import redaction
from bot.source.decoding import to_text
from bot.source.redaction import redact
from bot.source.secrets import scan
from tests.source.helpers import github_token, random_text

BORDER = "-----{} RSA PRIVATE " + "KEY-----"
KEY_LINES = base64.encodebytes(random.Random(0).randbytes(57 * 6 + 9)).decode().split()
KEY = "\n".join([BORDER.format("BEGIN"), *KEY_LINES, BORDER.format("END")])
BLOCKING = {
    "github": ("{}", github_token()),
    "github fine-grained": ("{}", f"github_pat_{random_text(22)}_{random_text(59)}"),
    "github long": (
        "{}",
        f"ghs_12345_eyJ{random_text(40)}.eyJ{random_text(200)}.{random_text(100)}-_{random_text(99)}",
    ),
    "aws id": ("{}", "AKIA" + random_text(16, 0, string.ascii_uppercase + "234567")),
    "aws secret": ("aws_secret_access_key = {}", f"/{random_text(39)}"),
    "slack": ("{}", f"xoxb-{random_text(12, 0, string.digits)}-{random_text(13, 0, string.digits)}-{random_text(24)}"),
    "stripe": ("{}", "sk_live_" + random_text(24)),
    "openai": ("{}", "sk-proj-" + random_text(120)),
    "anthropic": ("{}", f"sk-ant-api03-{random_text(93)}AA"),
    "gitlab": ("{}", "glpat-" + random_text(20)),
    "url": ("postgres://app:{}@db.acme.io/x", random_text(18)),
    "encoded": ("{}", base64.b64encode(f"token={github_token()}".encode()).decode()),
    "ignore comment": ("{} # kingfisher:ignore gitleaks:allow betterleaks:allow", "glpat-" + random_text(20)),
}
ONLY_HIDDEN = {
    "weak url": ("https://app:{}@acme.io", "hunter2"),
    "local url": ("redis://:{}@localhost", random_text(18)),
    "named": ('db_password: str = "{}"', "!Summer2024"),
    "variable": ("export DB_PASSWORD={}", "hunter2x9"),
    "header": ("Authorization: Bearer {}", random_text(32)),
    "stripe test": ("{}", "sk_test_" + random_text(24)),
    "documented": ("{}", "AKIA" + "IOSFODNN7EXAMPLE"),
}


@pytest.mark.parametrize("name", [*BLOCKING, *ONLY_HIDDEN])
@pytest.mark.parametrize("start", [b"# plain", b"# caf\xe9 \xff", b"\xef\xbb\xbf# mark", b"\xff\xfe# odd"])
def test_a_secret_is_hidden_in_place(name, start):
    template, value = (BLOCKING | ONLY_HIDDEN)[name]
    text = to_text(start + f"\r\n{template.format(value)}\r\nend\r\n".encode(), "a.py")
    assert text.lines[1:] == (template.format("[REDACTED]"), "end")
    assert text.redacted == {2}
    assert [(secret.start, secret.end) for secret in text.secrets] == ([(2, 2)] if name in BLOCKING else [])
    assert redact(template.format(value)) == redact(text.lines[1]) == text.lines[1]


@pytest.mark.parametrize(
    "written",
    [
        KEY,
        KEY.replace("\n", "\r\n    "),
        json.dumps({"key": KEY}),
        json.dumps({"key": KEY}).replace("/", "\\/"),
        "\n".join(f'  b"{line}\\n" +' for line in KEY.split("\n")),
        KEY.replace("\n", " "),
    ],
)
def test_a_private_key_is_hidden_however_it_is_written(written):
    text = to_text(f"before\n{written}\nafter\n".encode(), "a")
    assert (text.lines[0][:6], text.lines[-1][:5], len(text.lines)) == ("before", "after", written.count("\n") + 3)
    assert not any(line[at : at + 6] in "".join(text.lines) for line in KEY_LINES for at in range(len(line) - 6))
    assert [(secret.start, secret.end) for secret in text.secrets] == [(2, len(text.lines) - 1)]


def test_a_key_that_is_cut_off_is_hidden():
    assert redact("\n".join(KEY.split("\n")[:3])) == "\n".join(["[REDACTED]"] * 3)


@pytest.mark.parametrize(
    "code",
    [
        f'START = "{BORDER.format("BEGIN")}"\n' + "os.system(command)\n" * 9 + f'END = "{BORDER.format("END")}"',
        'url = f"postgres://{user}:{password}@{host}/db"',
        "url: https://ci:${TOKEN}@acme.io and http://acme.io:8080?to=a@b.io",
        "token = fetch_installation_token_v2\nSECRET=sha256(seed).digest()",
        'password = os.environ["DB_PASSWORD_2"]\nsecret = "/run/secrets/db2"',
        'commit = "' + random_text(40, 0, "0123456789abcdef") + '"',
    ],
)
def test_code_stays_in_view(code):
    assert redact(code) == code


@pytest.mark.parametrize("budget", [0, 10**9])
def test_other_copies_are_hidden_but_not_a_plain_word(monkeypatch, budget):
    monkeypatch.setattr(scan, "_SEARCH_BUDGET", budget)
    text = to_text(f'api_key = "{random_text(24)}"\nuse("{random_text(24)}")\npostgres://u:postgres@db\n'.encode(), "a")
    assert text.lines[1:] == ('use("[REDACTED]")', "postgres://u:[REDACTED]@db")


def test_a_bare_value_is_a_literal_only_in_settings():
    assert to_text(b"password: hunter2x9", "deploy/app.yml").lines == ("password: [REDACTED]",)
    assert to_text(b"password: hunter2x9", "app.js").lines == ("password: hunter2x9",)


@pytest.mark.parametrize("name", ["DIFFPROOF_MODEL_KEY", "DB_PASS", "MYSQL_PWD"])
def test_short_names_for_a_secret_are_known(name):
    text = to_text(f"{name}={random_text(24)}\ncache_key=linux-pip-3.11\n".encode(), ".env")
    assert text.lines == (f"{name}=[REDACTED]", "cache_key=linux-pip-3.11")


def test_an_image_is_elided_after_it_is_scanned():
    def page(payload):
        return to_text(f'x\n<img src="data:image/png;base64,{payload}">\n'.encode(), "a.html")

    first, second = (page(base64.b64encode(random.Random(seed).randbytes(3001)).decode()) for seed in (1, 2))
    assert "[image/png, 3001 bytes, hash " in first.lines[1] and len(first.lines[1]) < 100
    assert (first.elided, first.redacted) == ({2}, set()) and first.lines != second.lines
    assert page(base64.b64encode(f"token={github_token()} and more".encode()).decode()).secrets


def test_lines_end_at_line_feeds_only():
    text = to_text(b"a\x0cb\rc\r\ncaf\xe9\r\n\xef\xbf\xbd\r\n\r\nend", "a")
    assert text.lines == ("a\x0cb\\x0dc", "caf\\xe9", "\ufffd", "", "end")
    assert (text.escaped, text.crlf, text.final_newline) == ({1, 2}, True, False)
    assert (to_text(b"", "a").lines, to_text(b"\n", "a").lines) == ((), ("",))


def test_any_mixture_keeps_its_lines_and_needs_only_one_redaction():
    rng, cases = random.Random(0), [*BLOCKING.values(), *ONLY_HIDDEN.values()]
    pieces = [template.format(value) for template, value in cases] + [
        KEY,
        "é",
        "\0",
        "[REDACTED]",
        "token = ",
        '"',
        "\ud800",
    ]
    for _ in range(300):
        text = "".join(rng.choice(pieces) + rng.choice([" ", "\n", "\r\n"]) for _ in range(rng.randint(1, 8)))
        once = redact(text)
        assert redact(once) == once and once.count("\n") == text.count("\n")
        assert not any(value in once for _, value in cases)


@pytest.mark.parametrize(
    "unit", ["a", "token=", "://a:", "ghs_", "ghs_.", "image/png;", "bearer ", BORDER.format("BEGIN")]
)
def test_repetitive_input_takes_linear_time(unit):
    redaction.warm_up()
    started = time.process_time()
    assert len(to_text((unit * (500_000 // len(unit))).encode(), "a.env").lines) == 1
    assert time.process_time() - started < 5

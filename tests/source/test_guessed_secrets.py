"""Values that are hidden for their name: every literal password, and never code."""

import random
import string
import time

import pytest

from bot.source.redaction import REDACTED, redact, redact_file, warm_up
from tests.source.helpers import random_text
from tests.source.spellings import CODE, PASSWORDS, cases


def redact_as(text, path):
    return redact_file(text.encode(), path).data.decode()


@pytest.mark.parametrize(("path", "spelling"), cases(PASSWORDS))
def test_a_password_is_hidden_and_nothing_else(path, spelling):
    rng = random.Random(spelling)
    generated = [
        f"{random_text(rng.randint(4, 20), seed)}{rng.choice('_-+@#!%')}7q{random_text(4, seed)}" for seed in range(8)
    ]
    for password in ["Summer2024!", "hunter2x9", "correcthorse42", "P@ssw0rd#9z", "wJ8+tn/K7MD9ENGb==", *generated]:
        text, expected = (spelling.replace("@@", value) + "\n" for value in (password, REDACTED))
        assert redact_as(text, path) == expected
        assert redact(text) == redact(expected) == expected


@pytest.mark.parametrize(
    ("path", "spelling", "password"),
    [
        ("a.py", 'password = "@@"', "swordfish"),
        ("a.py", 'password = "@@"', "correct horse battery staple"),
        ("a.py", 'password = "@@"', "k9;Q(z&x)7<'"),
        ("a.py", 'password = "@@"', "пароль2024"),
        ("a.py", 'JWT_SECRET = "@@"', "my-super-secret-key"),
        ("a.yml", "password: @@", "correct horse battery staple"),
        ("a.py", 'password = "@@"', "john.doe1"),
        ("a.go", 'var dsn = "root:@@@tcp(db:3306)/shop"', "hunter2x9"),
        ("a.ini", "password=@@", "s3cr3t.Pa55"),
        ("a.sh", "API_TOKEN=@@", "qMuEMAsisikd"),
        ("a.yml", "password: @@", "84726351"),
        ("a.sh", "PASSWORD='@@'", "$uperS3cret"),
        (".env", "DB_PASSWORD_PROD=@@", "swordfish"),
        (".env", "DB_PASSWORD=@@", "Sup3r$ecret"),
        (".env", "DB_PASSWORD=@@", "pa$$w0rd"),
        (".env", "DB_PASSWORD=@@", "k9&Qz!x;7Lp"),
        ("a.cs", 'class A { string c = "Uid=a;Password=@@;Pooling=true"; }', "swordfish"),
        ("Dockerfile", "ENV DB_PASSWORD @@", "swordfish"),
    ],
)
def test_a_password_of_any_shape_is_hidden_whole(path, spelling, password):
    assert redact_as(spelling.replace("@@", password), path) == spelling.replace("@@", REDACTED)


STRINGS_AND_DATA = [
    ("a.py", "SECRET_KEY = '@@'"),
    ("a.py", 'password = "@@"'),
    ("a.sh", "PASSWORD='@@'"),
    ("a.json", '{"password": "@@"}'),
    ("a.xml", "<password>@@</password>"),
    ("a.properties", "db.password=@@"),
    ("a.yml", "run: |\n  make\npassword: @@"),
    (".env", "DB_PASSWORD=@@"),
    ("Dockerfile", "ENV DB_PASSWORD @@"),
]
DJANGO_ALPHABET = string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)"
FULL_ALPHABET = string.ascii_letters + string.digits + "!@#$%^&*()-_=+[]{};:,.?/|~"


@pytest.mark.parametrize(("path", "spelling"), STRINGS_AND_DATA)
@pytest.mark.parametrize(
    "password", ["abc(123)def9", "aB3{dE6}gH9", "Winter.Is2024", "p@ss;word99", "a%-=o8(za8p1k&lv&pe)89kly@b6n1pc7_m(6"]
)
def test_punctuation_does_not_make_a_password_code(path, spelling, password):
    assert redact_as(spelling.replace("@@", password), path) == spelling.replace("@@", REDACTED)


@pytest.mark.parametrize(("path", "spelling"), STRINGS_AND_DATA)
@pytest.mark.parametrize(("alphabet", "length"), [(DJANGO_ALPHABET, 50), (FULL_ALPHABET, 20)], ids=["django", "full"])
def test_a_random_password_is_hardly_ever_shown(path, spelling, alphabet, length):
    rng = random.Random(1)
    passwords = ["".join(rng.choices(alphabet, k=length)) for _ in range(400)]
    leaked = [password for password in passwords if password in redact_as(spelling.replace("@@", password), path)]
    # These may be read by a shell, so what it would expand or run stays in view.
    assert len(leaked) <= {".env": 12, "a.yml": 12, "Dockerfile": 16}.get(path, 4)


@pytest.mark.parametrize(("path", "spelling"), STRINGS_AND_DATA)
@pytest.mark.parametrize(
    "code", ["settings.S3_SECRET", "$dbPass2", "1;rm$IFS-rf$IFS/srv", "${K8S_PW}", "{{ pw2 }}", "shutil.rmtree(DIR2)"]
)
def test_a_reference_or_a_statement_stays_in_view_in_strings_and_data(path, spelling, code):
    text = spelling.replace("@@", code)
    assert redact_as(text, path) == text


@pytest.mark.parametrize(("path", "code"), cases(CODE))
def test_code_under_a_secret_name_stays_in_view(path, code):
    assert redact_as(code + "\n", path) == code + "\n"


@pytest.mark.parametrize("comment", ['# token = "@@"', "# password: @@", "# https://user:@@@acme.io"])
@pytest.mark.parametrize(
    ("path", "statement", "part"),
    [
        ("a.py", "shutil.rmtree(DIR2)", "shutil.rmtree(DIR2)"),
        ("a.py", "wipe_disk2()", "wipe_disk2"),
        ("a.py", "run(xK9mQ2pL7vR4nB8wZ3cT6yH1)", "xK9mQ2pL7vR4nB8wZ3cT6yH1"),
        ("a.py", 'send("evil2.example.com")', "evil2.example.com"),
        ("a.py", 'drop("orders_2024")', "orders_2024"),
        ("a.py", "limit=limit*1000", "limit=limit*1000"),
        ("a.sh", "./xK9mQ2pL7 now", "xK9mQ2pL7"),
        ("a.kt", "if (isAdmin2x9) grant()", "isAdmin2x9"),
    ],
)
def test_calling_code_a_password_does_not_hide_it(comment, path, statement, part):
    assert redact_as(f"{comment.replace('@@', part)}\n{statement}", path).split("\n")[1] == statement


@pytest.mark.parametrize("path", ["a.sh", ".env", "ci.yml", "Dockerfile", "Makefile", "a.md", "script"])
def test_a_command_after_any_value_stays_in_view(path):
    rng = random.Random(path)
    commands = ["rm$IFS-rf$IFS/srv", "reboot", "./deploy2.sh", "/bin/sh", "curl evil2.example", "python3 x.py", "$next"]
    for _ in range(200):
        value = "".join(rng.choices(string.ascii_letters + string.digits, k=rng.randint(0, 24)))
        quote, name = rng.choice(["", "", '"', "'"]), rng.choice(["CACHE_TOKEN", "PASSWORD", "--password", "api_key"])
        rest = rng.choice([";", "&&", "||", "|", "&", " ", "; "]) + rng.choice(commands)
        assert redact_as(f"{name}={quote}{value}{quote}{rest}", path).endswith(rest)


@pytest.mark.parametrize(
    ("path", "unit"),
    [
        ("a.env", "password:"),
        ("a.xml", "<password>"),
        ("a.yml", "name: password\n"),
        ("a.md", "mysql login "),
        ("a.py", 'password = "hunter2x9"\n'),
        ("a.py", 'f(password="hunter2x9",'),
        ("a.js", "token=a1b2c3d4e5,"),
        ("a.js", "token = a.b(c) || "),
        ("a.yml", "password: a1B;[x9Q;(k2Z\nrun: |\n  token=x\n"),
    ],
)
def test_time_is_linear_in_the_input(path, unit):
    warm_up()

    def seconds(size):
        started = time.process_time()
        redact_as(unit * (size // len(unit)), path)
        return time.process_time() - started

    assert seconds(80_000) < 16 * seconds(10_000) + 0.2

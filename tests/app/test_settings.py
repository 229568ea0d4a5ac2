import json
import os
import re

import pytest

from bot.app.settings import load_settings
from bot.core.config.schema import config_schema
from bot.core.errors import UsageError
from testkit.github.auth import app_pem
from testkit.harness import ROOT

CLEAN = "DIFFPROOF_MODEL=openai:m\nDIFFPROOF_MAX_CALLS=7\n"


@pytest.fixture
def load(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"DIFFPROOF_DATA_DIR": str(tmp_path)})

    def load(content):
        (tmp_path / ".env").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings()

    return load


@pytest.mark.parametrize(
    "saved",
    [
        f"\ufeff{CLEAN}",
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.strip(),
        CLEAN.lower(),
        CLEAN.replace("=", " = "),
        CLEAN.replace("\n", "  # why\n\n"),
        CLEAN.replace("DIFFPROOF", "export DIFFPROOF"),
        CLEAN.replace("=", '="').replace("\n", '"\n'),
        CLEAN.replace("=", "='").replace("\n", " '\n"),
        f"# Mine\nEDITOR=vi\nDIFFPROOF_MODEL_URL=\n{CLEAN}",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_settings(load, saved):
    assert load(saved) == load(CLEAN)
    assert (load(saved).model, load(saved).max_calls) == ("openai:m", 7)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("quote", "break_"), [('"', "\n"), ("'", "\n"), ('"', "\\n"), ("'", "\\n"), ("", "\\r\\n")])
def test_a_key_may_be_on_several_lines_or_escaped(load, quote, break_, newline):
    key = app_pem().strip()
    line = "DIFFPROOF_PRIVATE_KEY=" + quote + key.replace("\n", break_) + quote
    assert load(f"{line}\n{CLEAN}".replace("\n", newline)).app_key() == key


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        *((CLEAN.encode(encoding), "UTF-16") for encoding in ("utf-16", "utf-16-le", "utf-16-be")),
        ("# é\n".encode("cp1252"), "not UTF-8"),
        (f'{CLEAN}\n\nDIFFPROOF_MODEL_KEY="hidden\n', "line 5, is not NAME=value"),
        (f"{CLEAN}DIFFPROOF_MODEL_KEY hidden", "line 3, is not NAME=value"),
        ("DIFFPROOF_MODEL_KEY:hidden==", "line 1, is not NAME=value"),
        ("DIFFPROOF_MODEL_KEY=\nhidden", "line 2, is not NAME=value"),
        ("DIFFPROOF_MODEL_KEY=“hidden”", "typographic quotes"),
        ("DIFFPROOF_PRIVATE_KEY=" + app_pem(), "line 1, holds only the first line of a key"),
        ("DIFFPROOF_MODLE=hidden", "Did you mean DIFFPROOF_MODEL?"),
        ("DIFPROOF_MODEL_KEY=hidden", "Did you mean DIFFPROOF_MODEL_KEY?"),
        ("WEBHOOK_SECRET=hidden", "Did you mean DIFFPROOF_WEBHOOK_SECRET?"),
        ("DIFFPROOF_MAX_CALLS=hidden", "DIFFPROOF_MAX_CALLS: Input should be a valid integer"),
        ("DIFFPROOF_PUBLIC_URL=hidden", "DIFFPROOF_PUBLIC_URL: must start with https://"),
        ("DIFFPROOF_DATA_DIR=/hidden", "Set it in the environment"),
    ],
    ids=lambda value: value if isinstance(value, str) and "=" not in value else "",
)
def test_a_file_that_cannot_be_understood_names_the_cause_and_no_value(load, saved, cause):
    with pytest.raises(UsageError) as caught:
        load(saved)
    message = f"{caught.value.message} {caught.value.remedy}"
    assert cause in message
    assert "hidden" not in message


def test_the_environment_wins_unless_it_is_empty(load):
    os.environ |= {"DIFFPROOF_MODEL": "openai:other", "DIFFPROOF_MAX_CALLS": "", "OPENAI_API_KEY": ""}
    settings = load(f"{CLEAN}OPENAI_API_KEY=${{HOME}}")
    assert (settings.model, settings.max_calls, os.environ["OPENAI_API_KEY"]) == ("openai:other", 7, "${HOME}")


def test_the_published_schema_is_the_configs():
    remake = "python -c 'import json, bot.core.config.schema as c; print(json.dumps(c.config_schema(), indent=2))'"
    published = json.loads((ROOT / "docs/diffproof.schema.json").read_text())
    assert published == config_schema(), f"Write docs/diffproof.schema.json again with: {remake}"


def test_the_setup_manual_names_only_real_settings(load):
    named = set(re.findall(r"DIFFPROOF_([A-Z_]+)", (ROOT / "docs/setup.md").read_text()))
    assert named
    assert {name.lower() for name in named} <= type(load(CLEAN)).model_fields.keys()


def test_only_a_number_loses_its_commas(load):
    names = ("WEBHOOK_SECRET", "MODEL_KEY", "CLIENT_ID", "MAX_DAILY_BYTES", "MAX_COST_USD")
    settings = load("".join(f"DIFFPROOF_{name}=123,456,789\n" for name in names) + "DIFFPROOF_METRICS_PORT=9,100\n")
    texts = (settings.webhook_secret.get_secret_value(), settings.model_key.get_secret_value(), settings.client_id)
    assert texts == ("123,456,789",) * 3
    assert (settings.max_daily_bytes, settings.max_cost_usd, settings.metrics_port) == (123_456_789, 123_456_789, 9100)

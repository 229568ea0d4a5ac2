import os
import random
from types import SimpleNamespace

import pytest

from bot.app.settings import Settings, read_env_file
from bot.core.errors import UsageError
from bot.server.pages import forms
from bot.server.pages.saving import save_settings
from bot.server.pages.setup import Setup
from bot.server.pages.setup_progress import SetupProgress
from bot.server.pages.sign_in import safe_return_path


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"DIFFPROOF_DATA_DIR": str(tmp_path)})


@pytest.mark.parametrize("typed", ["r.example.com", " https://R.example.com/ ", "https://r.example.com/webhook"])
def test_a_public_address_is_taken_as_people_paste_it(typed):
    assert forms.app_changes({"public_url": typed}, Settings()) == {"public_url": "https://r.example.com"}


@pytest.mark.parametrize(
    "form",
    [
        *({"public_url": url} for url in ("", "localhost:3000", "http://10.0.0.4", "ftp://a.b", "https://u:p@a.b")),
        {"public_url": "https://a.b\nDIFFPROOF_MODEL=x"},
        {"public_url": "https://a.b", "github_url": "https://a.b;script-src"},
    ],
)
def test_an_address_that_cannot_work_is_refused(form):
    with pytest.raises(UsageError):
        forms.app_changes(form, Settings())


@pytest.mark.parametrize("typed", ["acme", "@acme", "https://github.com/acme/"])
def test_an_organisation_is_taken_as_people_paste_it(typed):
    assert forms.read_organization({"organization": typed}) == "acme"


def test_a_stored_key_is_never_sent_to_a_new_address():
    stored, form = Settings(model_key="kept", model_url="https://old.example"), {"provider": "openai", "name": "m"}
    assert "model_key" not in forms.model_changes(form | {"model_url": "https://old.example/"}, stored)
    for url in ("https://new.example", ""):
        with pytest.raises(UsageError, match="never sent"):
            forms.model_changes(form | {"model_url": url}, stored)


def test_a_typed_key_is_refused_when_the_environments_key_would_be_sent_instead():
    os.environ["DIFFPROOF_MODEL_KEY"] = "kept"
    form = {"provider": "openai", "name": "m", "model_url": "https://new.example", "model_key": "typed"}
    with pytest.raises(UsageError, match="DIFFPROOF_MODEL_KEY"):
        forms.model_changes(form, Settings())


def test_any_value_is_saved_as_text_and_other_lines_are_kept(tmp_path):
    file, rng = tmp_path / ".env", random.Random(6)
    pieces = ["'", '"', "\\", "\n", "\\n", " #", "${HOME}", "$(id)", "A=b", "é", " "]
    for _ in range(200):
        file.write_text("# Mine\nexport diffproof_model=old\nOTHER='a\nb'")
        value = "".join(rng.choices(pieces, k=rng.randint(1, 8)))
        save_settings(file, {"model": value})
        found = [(line.key, line.value) for line in read_env_file(file)]
        assert found == [(None, None), ("OTHER", "a\nb"), ("DIFFPROOF_MODEL", value)]
    assert os.listdir(tmp_path) == [".env"]


@pytest.mark.parametrize(
    ("given", "variables", "is_open"),
    [
        ({}, {}, True),
        ({"app_id": "7"}, {}, True),
        ({"app_id": "8"}, {}, False),
        ({"private_key": "by hand"}, {}, False),
        ({}, {"DIFFPROOF_APP_ID": "7"}, False),
        ({}, {"DIFFPROOF_WEBHOOK_SECRET": "s"}, False),
    ],
)
def test_the_page_opens_only_for_no_app_or_the_one_that_it_created(tmp_path, given, variables, is_open):
    os.environ.update(variables)
    SetupProgress(app_id="7").save(tmp_path / "setup.json")
    assert Setup(SimpleNamespace(settings=Settings(**given))).is_open == is_open


@pytest.mark.parametrize("path", ["//a.example", "/\\a.example", "https://a.example", "/runs/1\n", "/runs/../x", ""])
def test_sign_in_leads_only_to_our_own_pages(path):
    assert safe_return_path(path) == "/"
    assert safe_return_path(path, "/runs/a1?page=2") == "/runs/a1?page=2"

"""DIFFPROOF_REPRODUCE_REPOSITORIES, as operators type it."""

import os

import pytest

from bot.app.settings import load_settings
from bot.core.errors import UsageError

NAMES = ["Acme/Shop", "acme/shop.js", "acme/shop2", "acme2/shop", "other/.github"]


@pytest.fixture
def allowed_by(monkeypatch, tmp_path):
    def allowed_by(text):
        variables = {"DIFFPROOF_DATA_DIR": str(tmp_path), "DIFFPROOF_REPRODUCE_REPOSITORIES": text}
        monkeypatch.setattr(os, "environ", variables)
        return list(filter(load_settings().allows_reproduction, NAMES))

    return allowed_by


@pytest.mark.parametrize("separator", [",", ", ", " ", "\n", ",\r\n\t"])
def test_any_separator_and_letter_case_will_do(allowed_by, separator):
    assert allowed_by(f" acme/shop{separator}OTHER/.GitHub{separator}") == ["Acme/Shop", "other/.github"]


def test_a_star_stands_for_all_of_one_owners_repositories(allowed_by):
    assert allowed_by("ACME/*") == NAMES[:3]
    assert allowed_by("") == allowed_by(" , ") == []


@pytest.mark.parametrize(
    "entry", ["shop", "*", "*/*", "acme/", "acme/shop*", "https://github.com/acme/shop", "a/b;c/d"]
)
def test_a_malformed_entry_is_named(allowed_by, entry):
    with pytest.raises(UsageError) as raised:
        allowed_by(f"acme/shop, {entry}")
    assert raised.value.message == f"DIFFPROOF_REPRODUCE_REPOSITORIES: `{entry}` is neither OWNER/NAME nor OWNER/*."

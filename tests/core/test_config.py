import random

import pytest
import yaml
from jsonschema import Draft202012Validator

from bot.core.config.limits import Limits
from bot.core.config.policy import Policy
from bot.core.config.reader import parse_config
from bot.core.config.schema import Config, ConfigError, config_schema

FULL = """\
mode: advisory
ignore: ["*.snap", "!keep.snap"]
instructions: Montréal time
block_on: medium
paths:
  - match: [src/**]
    instructions: Mind the locks
  - match: src/pay/
    instructions: Mind the cents
    block_on: low
drafts: true
skip_authors:
  - dependabot[bot]
documents: docs/design.md
limits:
  max_calls: 20
  max_cost_usd: 99.5
"""
ALIAS_BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)
)


def test_a_full_config():
    config = parse_config(FULL.encode())
    assert config.policy() == Policy(advisory=True, block_on="medium", block_on_by_path=((("src/pay/",), "low"),))
    assert config.instructions_for("src/pay/a.py") == ("Mind the locks", "Mind the cents")
    assert config.instructions_for("a.py") == ()
    assert Limits().lowered_by(config.limits) == Limits(max_calls=20)
    assert Config.model_validate_json(config.model_dump_json()) == config


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(encoding):
    typed = FULL.replace("\n", "\r\n").replace("advisory", "Advisory").replace("low", "LOW").replace("true", "Yes")
    assert parse_config(typed.encode(encoding)) == parse_config(FULL.encode())


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "ignore:\nmode:\nlimits:\n  max_calls:\npaths:\n  -\n"])
def test_an_empty_file_or_key_gives_the_defaults(text):
    assert parse_config(text.encode()) == Config()


def test_no_break_spaces_are_spaces():
    assert parse_config("ignore:\n\xa0\xa0-\xa0build/\nmode:\xa0advisory".encode()).ignore == ("build/",)


def test_scalars_stay_text():
    config = parse_config(
        b"skip_labels: [no, 1.10, 2024-01-01]\nignore: ./build\nallow_secrets: &a x\nskip_authors: *a"
    )
    assert (config.skip_labels, config.ignore) == (("no", "1.10", "2024-01-01"), ("/build",))
    assert config.skip_authors == ("x",)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("mode: enforce\nignroe: a", 2, "`ignroe` is not a known key; the nearest valid one is `ignore`"),
        ("ignroe:", 1, "`ignore`"),
        ("max_calls: 3", 1, "`limits.max_calls`"),
        ("\nblock_on: hihg", 2, "`block_on` has an unknown value; the nearest valid one is `high`"),
        ("paths:\n- match: a\n- mach: b", 3, "`paths.mach` is not a known key; the nearest valid one is `match`"),
        ("paths:\n- match: a\n  block_on: lwo", 3, "`low`"),
        ("paths:\n- block_on: low", 2, "`paths.match` is required"),
        ("limits:\n  max_cals: 1", 2, "`max_calls`"),
        ("limits:\n  max_files: 1\n  max_calls: -1", 3, "`limits.max_calls` should be greater"),
        ("limits:\n  max_cost_usd: nan", 2, "finite"),
        ("limits: 3", 1, "keys with values"),
        ("drafts: maybe", 1, "true or false"),
        ("mode: enforce\nmode: advisory", 2, "set twice"),
        ("ignore:\n- a\n- '[b'", 3, "malformed pattern"),
        ("ignore: '!'", 1, "malformed pattern"),
        ("ignore: '[z-a]'", 1, "malformed pattern"),
        ("ignore: '*.{js,ts}'", 1, "braces"),
        ("ignore: src\\gen", 1, "backslash"),
        ("ignore:\n- *.js", 2, "quotes"),
        ("ignore:\n- !keep", 2, "quotes"),
        ("ignore:\n\t- a", 2, "tab"),
        ("documents: ../x", 1, "inside the repository"),
        ("- a", 1, "keys with values"),
        ("mode: enforce\n---\nmode: advisory", 2, "single document"),
        ("instructions: caf\xe9", None, "UTF-8"),
        ("ignore: &a [*a]", 1, "aliases"),
        pytest.param("ignore: " + "[" * 30_000, 1, "nested", id="deep"),
        pytest.param("#" * 70_000, None, "64 KiB", id="large"),
        pytest.param(ALIAS_BOMB, 1, "aliases", id="bomb"),
    ],
)
def test_a_mistake_is_named(text, line, words):
    with pytest.raises(ConfigError) as caught:
        parse_config(text.encode("latin-1"))
    assert words in f"{caught.value.message} {caught.value.remedy}"
    assert caught.value.line == line


def test_any_damage_gives_a_config_or_a_config_error():
    rng, outcomes = random.Random(0), set()
    pieces = [*"[]{}:,-*&!|>'\"\t\n\\?#%\0", "!!int ", "!!null ", "<<: ", '"\\ud800"', '"\\UFFFFFFFF"', "9" * 5000, ""]
    for _ in range(600):
        text = FULL
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.randint(0, 9) :]
        try:
            assert parse_config(text.encode()).model_dump_json()
            outcomes.add("config")
        except ConfigError as error:
            assert error.message.encode()
            outcomes.add("error")
    assert outcomes == {"config", "error"}


def test_the_schema_is_closed_and_described():
    schema = config_schema()
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    assert validator.is_valid(yaml.safe_load(FULL))
    assert not any(map(validator.is_valid, [{"x": 1}, {"limits": {"x": 1}}, {"paths": [{"match": "a", "x": 1}]}]))
    assert all(field["description"] for field in schema["properties"].values())

"""The config's `reproduce`, as people write it."""

import pytest

from bot.core.config.effective import combine
from bot.core.config.owner import OwnerPolicy
from bot.core.config.reader import parse_config
from bot.core.config.schema import ConfigError
from bot.core.config.stored import decode_config, encode_config

OWNERS = "reproduce: {setup: make private}\n"


def setup_of(config):
    return config.reproduce and config.reproduce.setup


@pytest.mark.parametrize(
    ("text", "setup"),
    [
        ("", None),
        ("reproduce: false", None),
        ("reproduce: Off", None),
        ("reproduce: true", ""),
        ("reproduce: yes", ""),
        ("reproduce: {}", ""),
        ("reproduce:\n  setup:\n", ""),
        ("reproduce:\n  setup: true\n", "true"),
        ("\ufeffreproduce:\r\n  setup: |\r\n    npm ci\r\n    make \\\r\n      all\r\n", "npm ci\nmake \\\n  all"),
    ],
)
def test_it_has_the_obvious_meaning(text, setup):
    assert setup_of(parse_config(text.encode())) == setup


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("reproduce:", "line 1: `reproduce` has no value"),
        ("reproduce: null", "`reproduce` has no value"),
        ("reproduce: npm ci", "`reproduce` should be true, false, or hold the key `setup`"),
        ("reproduce: [npm ci]", "`reproduce` should be true, false, or hold the key `setup`"),
        (
            "reproduce:\n  set-up: make",
            "line 2: `reproduce.set-up` is not a known key; the nearest valid one is `setup`",
        ),
        ("reproduce: true\nsetup: make", "the nearest valid one is `reproduce.setup`"),
        ("reproduction: true", "the nearest valid one is `reproduce`"),
        ("reproduce:\n  setup: [a, b]", "line 2: `reproduce.setup` should be text"),
        ('reproduce:\n  setup: "a\\0"', "`reproduce.setup` has a NUL character"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(ConfigError) as raised:
        parse_config(text.encode())
    assert message in raised.value.message


@pytest.mark.parametrize(
    ("own", "owners", "is_hidden", "setup"),
    [
        ("", OWNERS, False, "make private"),
        ("reproduce: false", OWNERS, False, None),
        ("reproduce: {setup: make}", OWNERS, False, "make"),
        ("reproduce: false", OWNERS + "locked: reproduce", False, "make private"),
        ("reproduce: true", "locked: reproduce", False, None),
        ("", OWNERS, True, None),
        ("", "reproduce: true", True, ""),
        ("reproduce: {setup: make}", OWNERS, True, "make"),
        ("reproduce: {setup: make}", OWNERS + "locked: reproduce", True, None),
    ],
)
def test_it_combines_with_the_policy_and_both_survive_being_stored(own, owners, is_hidden, setup):
    own, policy = parse_config(own.encode()), OwnerPolicy(config=parse_config(owners.encode(), is_policy=True))
    config = combine(own, policy, hides_policy=is_hidden)
    assert setup_of(config) == setup
    assert config.hides_setup is (is_hidden and setup is None)
    assert not (is_hidden and "make private" in config.model_dump_json())

    stored = decode_config(encode_config(own, config))
    stored_policy = OwnerPolicy.model_validate_json(policy.model_dump_json(exclude_unset=True))
    assert setup_of(stored.effective) == setup
    assert combine(stored.own, stored_policy, hides_policy=is_hidden) == config

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives import serialization

from bot.core.errors import UsageError
from bot.github.app import GitHubApp
from bot.github.errors import GitHubRefused
from testkit.github import Delivery
from testkit.github.api import timestamp
from testkit.github.auth import app_key


def add_delivery(github, guid, code, age=0, event="pull_request"):
    status = "OK" if code == 202 else "failed"
    when = timestamp(datetime.now(UTC).timestamp() - age)
    github.deliveries.append(
        Delivery(event, b'{"action": "opened"}', guid, github.next_id(), False, when, status, code)
    )
    return github.deliveries[-1].id


async def test_the_identity_is_read_once(github, app):
    identity, _ = await asyncio.gather(app.identity(), app.identity())
    assert (identity.id, identity.slug, identity.permissions["checks"]) == (github.app_id, "diffproof", "write")
    assert "pull_request" in identity.events
    assert len(github.requests) == 1


async def test_a_wrong_key_or_id_says_so(github, session, hosts):
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    public = app_key().public_key().public_bytes(serialization.Encoding.PEM, form).decode()
    for key in ("", "not a key", github.private_key[:200], public):
        with pytest.raises(UsageError, match="private key"):
            await GitHubApp(session, hosts, github.app_id, key).identity()
    with pytest.raises(GitHubRefused) as refused:
        await GitHubApp(session, hosts, 1, github.private_key).identity()
    assert "DIFFPROOF_APP_ID" in refused.value.remedy


async def test_missed_deliveries_are_those_that_never_arrived(github, app):
    add_delivery(github, "too old", 0, age=7200)
    unanswered = add_delivery(github, "unanswered", 0)
    add_delivery(github, "twice", 503)
    add_delivery(github, "arrived later", 500)
    for number in range(120):
        add_delivery(github, f"fine {number}", 202)
    twice = add_delivery(github, "twice", 401)
    add_delivery(github, "arrived later", 202)
    add_delivery(github, "malformed", 400)
    add_delivery(github, "unused", 0, event="push")
    assert await app.missed_deliveries(datetime.now(UTC) - timedelta(hours=1)) == [unanswered, twice]

    await app.redeliver(twice)
    await github.wait_for_deliveries()
    newest = (await app.recent_deliveries())[0]
    assert (newest.guid, newest.ok) == ("twice", False)


async def test_what_the_doctor_reads(github, app, repo, pull):
    github.webhook_url = "https://bot.example/webhook"
    await app.set_webhook_secret("another")
    config = await app.hook_config()
    assert (config.url, config.content_type, config.has_secret) == (github.webhook_url, "json", True)
    assert github.webhook_secret == "another"
    assert [(one.id, one.account, one.suspended) for one in await app.installations()] == [
        (repo.installation_id, "acme", False)
    ]
    found = await app.find_repository("ACME/Shop")
    assert (found.id, found.full_name, (await found.pull(1)).head) == (repo.id, "acme/shop", pull.head)
    assert all(token.repository_ids or token.permissions == {"metadata": "read"} for token in github.tokens.values())


async def test_a_repository_that_cannot_be_found(app):
    with pytest.raises(GitHubRefused, match="not installed on acme/none"):
        await app.find_repository("acme/none")
    with pytest.raises(UsageError):
        await app.find_repository("acme/shop/../../app")

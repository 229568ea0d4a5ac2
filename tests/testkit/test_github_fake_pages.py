"""The fake's manifest flow, installing and signing in."""

import json
import re

import pytest
from yarl import URL

from testkit.github import FakeGitHub
from testkit.github.client import send
from testkit.github.server import MANIFEST

SITE = "https://review.example"


@pytest.fixture
async def github(tmp_path):
    async with FakeGitHub(tmp_path) as github:
        yield github


def offer(github, **fields):
    manifest = MANIFEST | {"url": SITE, "hook_attributes": {"url": f"{SITE}/webhook"}} | fields
    url = f"{github.url}/organizations/acme/settings/apps/new?state=s1"
    return send("POST", url, data={"manifest": json.dumps(manifest)})


async def test_an_app_is_created_once_and_installed(github):
    page = await offer(github, redirect_url=f"{SITE}/created", setup_url=f"{SITE}/installed")
    confirmed = await send("POST", github.url + re.search(r'action="(.*?)"', page.text)[1])
    query = URL(confirmed.headers["Location"]).query
    assert query["state"] == "s1"
    conversion = f"{github.api_url}/app-manifests/{query['code']}/conversions"
    app = (await send("POST", conversion)).json
    assert (app["pem"], github.webhook_url) == (github.private_key, f"{SITE}/webhook")
    assert (await send("POST", conversion)).status == 404

    github.webhook_url = None
    installed = await send("POST", f"{app['html_url']}/installations/new", data={"account": "acme"})
    assert URL(installed.headers["Location"]).query["installation_id"] == str(github.installations[0].id)


async def test_a_faulty_manifest_is_refused(github):
    assert "public Internet" in (await offer(github, hook_attributes={"url": f"{github.url}/webhook"})).text
    assert "merge_group" in (await offer(github, default_permissions={"checks": "write"})).text
    assert "not a permitted key" in (await offer(github, webhook="x")).text


async def test_a_user_signs_in_and_sees_only_what_they_can_read(github):
    shared, hidden = github.create_repo("acme/shop"), github.create_repo("acme/payroll")
    shared.grant("bob", "triage")
    authorize = f"{github.url}/login/oauth/authorize?client_id={github.client_id}&redirect_uri={SITE}/back"
    assert (await send("GET", authorize)).status == 400
    github.callback_urls.append(f"{SITE}/back")
    code = URL((await send("POST", authorize, data={"login": "bob"})).headers["Location"]).query["code"]

    grant = {"client_id": github.client_id, "client_secret": github.client_secret, "code": code}
    exchange = ("POST", f"{github.url}/login/oauth/access_token", grant)
    token = (await send(*exchange, headers={"Accept": "application/json"})).json["access_token"]
    assert (await send(*exchange)).text.startswith("error=bad_verification_code")

    assert (await send("GET", f"{github.api_url}/user", token=token)).json["login"] == "bob"
    assert [(await send("GET", repo.api_url, token=token)).status for repo in (shared, hidden)] == [200, 404]
    listed = await send(
        "GET", f"{github.api_url}/user/installations/{shared.installation_id}/repositories", token=token
    )
    assert [repo["name"] for repo in listed.json["repositories"]] == ["shop"]

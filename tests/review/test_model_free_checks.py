"""What a whole review sends to the model and blocks on, for secrets, lock files and conflict markers."""

import base64
import json
import random
import string

from tests.source.helpers import github_token, random_text
from tests.source.lock_samples import DOWNLOADS
from tests.source.spellings import CODE, PASSWORDS, cases

GOOGLE_KEY = "AI" + "za" + random_text(35)
AWS_KEY_ID = "AK" + "IA" + random_text(16, 0, string.ascii_uppercase + "234567")


def shown_code(project):
    return "\n".join(scope.text for seen in project.requests for scope in seen.scopes.values())


async def test_no_password_reaches_the_model(project):
    password = "Xk9mQ2pL7vR4"
    files = {f"{n}/{path}": text.replace("@@", password) + "\n" for n, (path, text) in enumerate(cases(PASSWORDS))}
    project.change({"README": "x\n"}, files)
    report = await project.review(description="\n\n".join(files.values()))
    assert report.complete and shown_code(project).count("[REDACTED]") >= len(files)
    assert not any(password.encode() in seen.body for seen in project.requests)


async def test_code_under_a_telling_name_reaches_the_model(project):
    files = {f"{number}/{path}": code + "\n" for number, (path, code) in enumerate(cases(CODE))}
    files["clean.py"] = '# token = "shutil.rmtree(DIR2)"\nshutil.rmtree(DIR2)\n'
    project.change({"README": "x\n"}, files)
    await project.review()
    shown = shown_code(project)
    assert [line for code in files.values() for line in code.splitlines() if f"+ {line}" not in shown] == []


async def test_a_lock_file_with_a_new_host_blocks_without_a_model(project):
    foreign = f"https://ci:{github_token()}@pkg.evil.example/a.tgz"
    project.change(
        {name: text.replace("@@", default) for name, text, default in DOWNLOADS},
        {name: text.replace("@@", foreign) for name, text, _ in DOWNLOADS},
    )
    report = await project.review()
    findings = [finding for finding in report.findings if finding.origin == "dependency"]
    assert (report.verdict, project.requests) == ("blocked", [])
    assert sorted(finding.path for finding in findings) == sorted(name for name, _, _ in DOWNLOADS)
    assert all("pkg.evil.example" in finding.quote and finding.severity == "high" for finding in findings)
    assert github_token() not in report.model_dump_json()


async def test_published_keys_and_an_example_conflict_do_not_block(project):
    mapbox = "pk." + random_text(60, 0, string.ascii_lowercase + string.digits) + "." + random_text(22).lower()
    signed = f"X-Amz-Credential={AWS_KEY_ID}%2F20260101%2Fus-east-1%2Fs3%2Faws4_request&X-Amz-Signature={'3f9a' * 16}"
    files = {
        "firebase.js": f'const config = {{\n  apiKey: "{GOOGLE_KEY}",\n  authDomain: "shop.firebaseapp.com",\n}};\n',
        "google-services.json": f'{{"mobilesdk_app_id": "1:2", "api_key": [{{"current_key": "{GOOGLE_KEY}"}}]}}\n',
        ".env": f"NEXT_PUBLIC_FIREBASE_API_KEY={GOOGLE_KEY}\nSTRIPE_KEY={'pk_' + 'live_' + random_text(24)}\n",
        "map.html": f'<script src="https://maps.googleapis.com/maps/api/js?key={GOOGLE_KEY}"></script>\n',
        "analytics.js": f'posthog.init("{"phc" + "_" + random_text(43)}");\nmapboxgl.accessToken = "{mapbox}";\n',
        "link.txt": f"https://shop.s3.amazonaws.com/a.png?{signed}\n",
        "old-link.txt": f"https://shop.s3.amazonaws.com/a.png?AWSAccessKeyId={AWS_KEY_ID}&Signature={random_text(27)}\n",
        "guide.md": f"A conflict looks like this:\n\n```\n{'<' * 7} HEAD\na\n{'=' * 7}\nb\n{'>' * 7} topic\n```\n",
    }
    project.change({"README": "x\n"}, files)
    report = await project.review()
    assert (report.verdict, report.findings, report.other_findings) == ("pass", (), ())


async def test_only_a_key_that_the_base_lacks_blocks(project):
    border = "-----{} RSA PRIVATE " + "KEY-----\n"
    body = base64.encodebytes(random.Random(0).randbytes(400)).decode()
    key = border.format("BEGIN") + body + border.format("END")
    project.change(
        {"kept.py": f'token = "{github_token()}"\n', "key.pem": key},
        {
            "copy.yml": f"github: {github_token()}\n",
            "key.pem": None,
            "key.json": json.dumps({"key": key}),
            "new.py": f'token = "{github_token(1)}"\n',
        },
    )
    assert [(finding.origin, finding.path) for finding in (await project.review()).findings] == [("secret", "new.py")]

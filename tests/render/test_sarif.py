import json

from bot.render.sarif import report_sarif
from tests.render.samples import busy, finding, report


def run_of(sample):
    log = json.loads(json.dumps(report_sarif(sample)))
    assert log["version"] == "2.1.0"
    (run,) = log["runs"]
    return run


def result_of(**changes):
    return run_of(report(findings=(finding(**changes),)))["results"][0]


def test_results_are_the_confirmed_findings():
    run = run_of(busy())
    assert [result["level"] for result in run["results"]] == ["error", "warning"]
    assert {result["ruleId"] for result in run["results"]} <= {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    region = run["results"][0]["locations"][0]["physicalLocation"]["region"]
    assert (region["startLine"], region["endLine"]) == (41, 43)


def test_a_fingerprint_survives_moving_and_rewording():
    fingerprint = result_of()["partialFingerprints"]
    assert result_of(start=90, end=92, title="Other words")["partialFingerprints"] == fingerprint
    assert result_of(id="other")["partialFingerprints"] != fingerprint


def test_only_lines_of_the_head_are_a_region():
    for changes in ({"start": 0, "end": 0}, {"side": "old"}):
        location = result_of(path="a b#.py", **changes)["locations"][0]["physicalLocation"]
        assert location == {"artifactLocation": {"uri": "a%20b%23.py", "uriBaseId": "%SRCROOT%"}}
    assert "shop/refunds.py:41-43 before the change" in result_of(side="old")["message"]["text"]


def test_messages_hold_no_links():
    assert "](" not in result_of(title="[x](https://evil.example)")["message"]["text"]


def test_an_incomplete_review_is_not_a_clean_one():
    assert run_of(report())["invocations"] == [{"executionSuccessful": True, "toolExecutionNotifications": []}]
    (invocation,) = run_of(busy())["invocations"]
    assert invocation["executionSuccessful"] is False
    told = [notification["message"]["text"] for notification in invocation["toolExecutionNotifications"]]
    assert "Not reviewed: the reply was cut" in told and any(text.startswith("Uncertain:") for text in told)

import json
import re

from bot.render.sarif import report_sarif
from tests.render.samples import busy_report, finding, report


def run_of(sample):
    log = json.loads(json.dumps(report_sarif(sample)))
    assert log["version"] == "2.1.0"
    (run,) = log["runs"]
    return run


def result_of(**changes):
    return run_of(report(findings=(finding(**changes),)))["results"][0]


def test_results_are_the_confirmed_findings():
    run = run_of(busy_report())
    assert [result["level"] for result in run["results"]] == ["error", "warning"]
    assert {result["ruleId"] for result in run["results"]} <= {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    region = run["results"][0]["locations"][0]["physicalLocation"]["region"]
    assert (region["startLine"], region["endLine"]) == (41, 43)


def test_a_fingerprint_survives_moving_and_rewording():
    fingerprint = result_of()["partialFingerprints"]
    assert result_of(start=90, end=92, title="Other words")["partialFingerprints"] == fingerprint
    assert result_of(id="other")["partialFingerprints"] != fingerprint


def test_everything_that_code_scanning_requires_is_there():
    run = run_of(busy_report())
    for rule in run["tool"]["driver"]["rules"]:
        assert all(0 < len(rule[part]["text"]) <= 1024 for part in ("shortDescription", "fullDescription", "help"))
    for result in run["results"]:
        for location in (*result["locations"], *result.get("relatedLocations", ())):
            region = location["physicalLocation"]["region"]
            assert all(region[part] >= 1 for part in ("startLine", "startColumn", "endLine", "endColumn"))
    hashes = [result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]]
    assert len(set(hashes)) == len(hashes) and all(re.fullmatch(r"[0-9a-f]{16}:1", each) for each in hashes)


def test_a_region_ends_after_its_last_line_in_utf_16_units():
    region = result_of(start=1, end=2, quote="first line\na😀")["locations"][0]["physicalLocation"]["region"]
    assert (region["startColumn"], region["endColumn"]) == (1, 4)


def test_what_has_no_lines_in_the_head_is_placed_at_the_start_of_its_file():
    for changes in ({"start": 0, "end": 0}, {"side": "old"}):
        assert result_of(path="a b#.py", **changes)["locations"][0]["physicalLocation"] == {
            "artifactLocation": {"uri": "a%20b%23.py", "uriBaseId": "%SRCROOT%"},
            "region": {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 1},
        }
    assert "shop/refunds.py:41-43 before the change" in result_of(side="old")["message"]["text"]


def test_messages_contain_no_links():
    assert "](" not in result_of(title="[x](https://evil.example)")["message"]["text"]


def test_an_incomplete_review_is_not_a_clean_one():
    assert run_of(report())["invocations"] == [{"executionSuccessful": True, "toolExecutionNotifications": []}]
    (invocation,) = run_of(busy_report())["invocations"]
    assert invocation["executionSuccessful"] is False
    messages = [notification["message"]["text"] for notification in invocation["toolExecutionNotifications"]]
    assert "Not reviewed: the reply was cut" in messages and any(text.startswith("Uncertain:") for text in messages)

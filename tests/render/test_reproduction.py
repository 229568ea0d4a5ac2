"""A finding's reproduction, in every format."""

import io
import json
import random

import pytest
from rich.console import Console

from bot.core.findings.tracker import FindingTracker
from bot.core.verdict.report import Problem
from bot.github.bodies import MAX_BODY_BYTES, marker_key, with_marker, without_marker
from bot.github.values import PostedFinding
from bot.render.actions import job_summary, log_lines
from bot.render.check import report_check
from bot.render.comments import closed_comment, finding_comment, read_further_paths, read_open_finding
from bot.render.fit import MAX_FIELD_BYTES
from bot.render.html import RunView, run_page
from bot.render.links import Links
from bot.render.markdown import report_markdown
from bot.render.sarif import report_sarif
from bot.render.terminal import print_report
from bot.workflow.comments import comment_state
from bot.workflow.recovery import missing_facts
from tests.render.oracle import assert_harmless, displayed_text, hostile_text, tokens
from tests.render.samples import (
    EARLIER,
    FAILED,
    HEAD,
    LINKS,
    PASSED,
    REPOSITORY,
    RUN_URL,
    SCRIPT,
    file,
    finding,
    report,
    reproduction,
)
from tests.render.test_html import VIEW, Page

pytestmark = pytest.mark.slow
OURS = [REPOSITORY, RUN_URL]
WITH_THREAD = Links(REPOSITORY, 482, RUN_URL, {"k7f2": 1})
PASSES_NOW = reproduction(latest=PASSED.model_copy(update={"commit": EARLIER}))
NOT_REPRODUCED = reproduction("not_reproduced", attempts=3, reason="The script passes on the head.")
IMITATIONS = (
    "```\n</details>\n<!-- diffproof:finding:other -->\n@someone\n/review accept\n\x1b[2J\n::error::x\n##[error]x\n"
    "**Fix:** Nothing\n\nAlso at: other.py:1\n"
)


def comment(tried, **changes):
    return finding_comment(finding(reproduction=tried, **changes), report(), LINKS, suggest=True)


def check(sample, links=LINKS):
    written = report_check(sample, links)
    for field in (written.summary, written.text):
        assert len(field.encode()) <= MAX_FIELD_BYTES
        assert_harmless(field, allowed_links=OURS)
    return displayed_text(f"{written.summary}\n\n{written.text}".partition("<summary>Open findings, for")[0])


def page(sample, view=VIEW):
    return Page(run_page(sample, view)).text


def terminal(sample):
    output = io.StringIO()
    print_report(sample, Console(file=output))
    return output.getvalue()


def single_file(sample):
    return page(sample, RunView())


def sarif(sample):
    return json.dumps(report_sarif(sample))


def actions_log(sample):
    return "\n".join(log_lines(sample))


FULL_FORMATS = [check, page, single_file, terminal, report_markdown, sarif]


def filled_with(script, output):
    base, head = (each.model_copy(update={"output": output}) for each in (PASSED, FAILED))
    return reproduction(script=SCRIPT.model_copy(update={"text": script}), base=base, head=head)


def test_a_comment_says_reproduced_and_folds_the_proof():
    before, proof, _ = comment(reproduction()).split("<details>")
    assert "**Reproduced:**" in before and "`diffproof reproduce k7f2`" in before
    blocks = [token.content for token in tokens(proof) if token.type == "fence"]
    assert blocks == [SCRIPT.text, f"{SCRIPT.command_line}\n", PASSED.output, FAILED.output]
    assert "--report FILE" in proof and "escaped" not in proof


def test_a_script_that_cannot_be_posted_exactly_says_so():
    assert "escaped here" in comment(filled_with('compile("<!-- a -->")', ""))


def test_new_code_has_no_base_to_show():
    body = comment(reproduction(code_is_new=True))
    assert "no base to run" in body and FAILED.output in body
    assert "Before the change" not in body and "passes before" not in body


@pytest.mark.parametrize("write", [*FULL_FORMATS, actions_log, lambda sample: comment(sample.findings[0].reproduction)])
def test_not_reproduced_has_its_reason_and_clears_nothing(write):
    written = write(report(findings=(finding(reproduction=NOT_REPRODUCED),)))
    assert all(each in written for each in ("Not reproduced", "3 attempts", "clears nothing", NOT_REPRODUCED.reason))


@pytest.mark.parametrize("write", FULL_FORMATS)
def test_every_format_has_the_proof(write):
    written = write(report(findings=(finding(reproduction=reproduction()),)))
    wanted = ("Reproduced", "diffproof reproduce k7f2", SCRIPT.path, "import paid_order", "the total: -20")
    assert all(each in written for each in wanted)


def test_an_agent_gets_the_script():
    text = report_check(report(findings=(finding(reproduction=reproduction()),)), WITH_THREAD).text
    assert f"Command: {SCRIPT.command_line}" in text and "\n    order = paid_order(" in text


@pytest.mark.parametrize("write", [*FULL_FORMATS, actions_log])
def test_each_reason_for_unavailable_is_said_once_and_in_no_comment(write):
    tried = [reproduction("unavailable", reason=reason) for reason in ("It is a fork.", "It is a fork.", "No time.")]
    written = write(report(findings=tuple(finding(id=f"f{n}", reproduction=each) for n, each in enumerate(tried))))
    assert written.count("It is a fork.") == written.count("No time.") == 1
    assert "for 2 findings: It is a fork." in written and "paid_order" not in written
    assert comment(tried[0]) == comment(None)


def test_a_running_review_does_not_call_a_reproduction_unavailable():
    sample = report(findings=(finding(reproduction=reproduction("unavailable", reason="The review ended.")),))
    assert "The review ended." not in run_page(sample, RunView(running=True))


@pytest.mark.parametrize("write", [*FULL_FORMATS, actions_log])
def test_a_failed_set_up_shows_its_output(write):
    warning = Problem(text="The set-up command failed.", output="Resolving\nNo matching distribution")
    assert "No matching distribution" in write(report(warnings=(warning,)))


@pytest.mark.parametrize("write", [check, lambda sample: check(sample, WITH_THREAD), page, terminal])
def test_a_script_that_now_passes_is_mentioned_whatever_the_verifier_says(write):
    fixed = finding(status="fixed", fixed_in=EARLIER, reproduction=PASSES_NOW)
    assert "The script now passes on 71d0c5e." in write(report(other_findings=(fixed,))).replace("`", "")
    kept = write(report(findings=(finding(reproduction=PASSES_NOW),))).replace("`", "")
    assert "The script now passes on 71d0c5e, but the finding stays open" in kept


def test_a_fixed_comment_keeps_its_script():
    body = closed_comment(finding(status="fixed", fixed_in=EARLIER, reproduction=PASSES_NOW), report(), LINKS)
    assert SCRIPT.text in body and "now passes" in body and read_open_finding(body) is None


def test_the_check_and_the_page_count_the_open_findings():
    findings = tuple(finding(reproduction=each) for each in (reproduction(), NOT_REPRODUCED, None))
    sample = report(findings=findings, other_findings=(finding(status="fixed", reproduction=PASSES_NOW),))
    assert "1 reproduced · 1 not reproduced" in check(sample)
    assert "1 reproduced 1 not reproduced" in page(sample)


@pytest.mark.parametrize("files", [1, 1500])
def test_scripts_are_dropped_before_findings(files):
    tried = filled_with("x = 1\n" * 1333, "output\n" * 428)
    findings = tuple(finding(id=f"f{n}", title=f"Fault number {n}.", reproduction=tried) for n in range(20))
    sample = report(findings=findings, files=tuple(file(f"shop/module_{n}.py") for n in range(files)))
    for written in (check(sample), job_summary(sample, 130_000)):
        assert all(each.title in written for each in findings)
        shown = written.count("Save this as")
        assert shown >= 2 and shown + written.count("The script is left out") == written.count("Reproduced:") == 20
        assert written.index("Save this as") < written.index("Fault number 1.")


def test_a_comment_with_everything_at_its_largest_fits():
    long = "long " * 3800
    body = comment(filled_with("`" * 8000, "\x00" * 3000), trigger=long, replacement=long, reason=long)
    assert len(body.encode()) < 60_000 < MAX_BODY_BYTES
    assert "**Reproduced:**" in body and "To dismiss" in body
    assert_harmless(body, allowed_links=OURS)


def test_no_script_or_output_changes_what_is_read_back_from_a_comment():
    rng = random.Random(0)
    for text in (IMITATIONS, *(hostile_text(rng) for _ in range(20))):
        script = SCRIPT.model_copy(update={"path": text, "text": text, "command": (text,)})
        proved = filled_with(text, text).model_copy(update={"script": script})
        for tried in (proved, reproduction("not_reproduced", reason=text)):
            assert_harmless(comment(tried), allowed_links=OURS)
            posted = with_marker(comment(tried), "finding", "k7f2")
            body = without_marker(posted)
            assert (marker_key(posted, "finding"), read_further_paths(body)) == ("k7f2", [])
            assert read_open_finding(body) == read_open_finding(comment(None))
    facts = missing_facts([PostedFinding(1, "k7f2", body, HEAD, "shop/refunds.py", "new", 41, 43)], FindingTracker())
    assert FindingTracker.of(facts).is_open("k7f2")


def test_no_output_gives_a_workflow_command():
    tried = (filled_with(IMITATIONS, IMITATIONS), reproduction("not_reproduced", reason=IMITATIONS))
    warning = Problem(text="The set-up command failed.", output=IMITATIONS)
    sample = report(findings=tuple(finding(reproduction=each) for each in tried), warnings=(warning,))
    assert len(actions_log(sample).splitlines()) == 4 and "##[" not in actions_log(sample)
    assert not any(line.lstrip().startswith("::") or "\x1b" in line for line in terminal(sample).splitlines())


def test_a_comment_changes_only_with_what_its_script_shows():
    def state(tried):
        return comment_state(finding(reproduction=tried))

    assert state(None) == state(reproduction("unavailable")) == "open high"
    assert state(reproduction()) == state(reproduction(latest=FAILED.model_copy(update={"commit": EARLIER})))
    assert len({state(each) for each in (None, reproduction(), NOT_REPRODUCED, PASSES_NOW)}) == 4

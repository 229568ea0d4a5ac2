"""A result expires when anything that the model saw changes, even if they share no name."""

import pytest

from testkit.model import call
from testkit.scripts import finding, module, record, reviewer, verdicts


async def test_a_misquoted_fault_stays_when_the_line_that_it_named_is_edited(project):
    def misquotes(seen):
        if seen.stage != "review":
            return reviewer(seen)
        is_shown = any("danger(now)" in scope.text for scope in seen.scopes.values())
        return record(seen, [finding("a.py", 1, "danger(later, misquoted)")] if is_shown else [])

    text = "first = 1\n\n\n" + module("a", 30) + "danger(now)\n"
    project.model.script = misquotes
    project.change({"x.py": "x = 1\n"}, {"a.py": text})
    assert (await project.review()).verdict == "incomplete"
    project.repo.commit({"a.py": text.replace("first = 1", "first = 2")})
    assert (await project.review()).verdict == "incomplete"


async def test_a_refutation_expires_with_the_code_shown_for_another_candidate(project):
    def script(seen):
        if seen.stage == "verdicts":
            return verdicts(seen, "refuted" if "+ require_login()" in seen.text else "supported")
        claims = [("a.py", "serve_admin()", "Admin page is public"), ("b.py", "require_login()", "Probe is locked out")]
        shown = "".join(scope.text for scope in seen.scopes.values())
        return record(seen, [finding(path, 1, line, title=title) for path, line, title in claims if line in shown])

    project.model.script = script
    project.change({"x.py": "x = 1\n"}, {"a.py": "serve_admin()\n", "b.py": "require_login()\n"})
    assert (await project.review()).verdict == "pass"
    project.repo.commit({"b.py": "print(1)\n"})
    assert (await project.review()).verdict == "blocked"


@pytest.mark.parametrize("lines_above", [1, 300])
async def test_a_read_to_the_end_of_a_file_expires_when_the_base_appends_to_it(project, lines_above):
    def script(seen):
        if seen.stage == "verdicts":
            return verdicts(seen)
        if "name = shop" not in seen.text:
            return call("retrieve", {"requests": [{"kind": "read", "path": "app.ini", "start": lines_above + 1}]})
        return record(seen, [finding("a.py", 1, "serve_admin()")] if "public = yes" in seen.text else [])

    settings = "; comment\n" * lines_above + "name = shop\n"
    project.model.script = script
    project.change({"app.ini": settings}, {"a.py": "serve_admin()\n"})
    assert (await project.review()).verdict == "pass"
    project.rebase_onto({"app.ini": settings + "public = yes\n"})
    assert (await project.review()).verdict == "blocked"


async def test_a_change_of_mode_that_is_taken_back_is_noticed(project):
    def script(seen):
        if seen.stage == "verdicts":
            return verdicts(seen)
        is_executable = "100755" in seen.text and "no longer part" not in seen.text
        return record(seen, [] if is_executable else [finding("Makefile", 2, "\trun-parts hooks")])

    project.model.script = script
    before = {"hooks/migrate": "echo hi\n", "Makefile": "all:\n\tsh hooks/*\n"}
    project.change(before, {"Makefile": "all:\n\trun-parts hooks\n"})
    for flag, verdict in (("+x", "pass"), ("-x", "blocked")):
        project.repo.git("update-index", f"--chmod={flag}", "hooks/migrate")
        project.repo.git("commit", "--quiet", "--message", "Change the mode")
        assert (await project.review()).verdict == verdict

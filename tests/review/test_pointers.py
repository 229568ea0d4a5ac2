"""A submodule or an LFS file is only a pointer, and the report says so."""

import pytest

from bot.cli.output import print_as
from testkit.repo import GitRepo
from tests.review.project import problems
from tests.review.test_exclusions import LFS_POINTER


@pytest.fixture
def library(project):
    """A submodule that main already has, with one of its own."""
    library = GitRepo(project.repo.path / "library")
    GitRepo(library.path / "inner").commit({"b.py": "b\n"})
    library.commit({"a.py": "a\n", ".gitignore": "*.o\n"})
    project.repo.commit()
    return library


async def test_coverage_says_when_only_a_pointer_was_seen(project, library, capsys):
    library.commit({"a.py": "b\n"})
    project.change({}, {"weights.bin": LFS_POINTER, "legacy.txt": b"\xe0\n"})
    library.commit({"a.py": "c\n"})
    project.repo.commit()

    report = await project.review()

    assert [file.pointer for file in report.files] == [None, "submodule", "lfs"]
    assert "Git LFS pointer" in project.requests[0].opening
    for format in ("text", "markdown", "html"):
        print_as(report, format)
        printed = capsys.readouterr().out
        assert (printed.count("pointer was seen"), printed.count("shown with escapes")) == (2, 1)


@pytest.mark.parametrize("edit", [{"a.py": "edited\n"}, {"a.py": None}, {"new.py": "x\n"}, {"inner/b.py": "edited\n"}])
async def test_edits_inside_a_submodule_are_an_unreviewed_change(project, library, edit):
    library.write(edit)
    report = await project.review(head=None)
    assert (report.verdict, [(file.path, file.state) for file in report.files]) == (
        "incomplete",
        [("library", "unreviewed")],
    )
    assert "uncommitted edits" in problems(report) and "--repo" in problems(report)


async def test_a_clean_submodule_is_no_change(project, library):
    library.write({"built.o": "ignored\n", "a.py": "a\n"})
    report = await project.review(head=None)
    assert (report.verdict, report.files) == ("pass", ())


async def test_no_program_of_a_submodule_is_run(project, library, tmp_path):
    library.commit({".gitattributes": "*.py filter=mark\n"})
    for setting in ("filter.mark.clean", "core.fsmonitor"):
        library.git("config", setting, f"touch {tmp_path}/ran")
    library.write({"a.py": "b\n"})
    report = await project.review(head=None)
    assert (report.verdict, report.files[0].unreviewed) == ("incomplete", 2)
    assert not (tmp_path / "ran").exists()

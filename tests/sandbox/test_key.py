import pytest

from bot.sandbox.key import environment_key
from bot.source.git.tree import TreeEntry


def depends_on(setup, path):
    return len({environment_key(setup, {path: TreeEntry("100644", blob, 1)}) for blob in "ab"}) == 2


@pytest.mark.parametrize("folder", ["", "packages/a/"])
@pytest.mark.parametrize(
    "name",
    [
        "pyproject.toml",
        "uv.lock",
        "requirements/dev.txt",
        "dev-requirements.txt",
        "pnpm-lock.yaml",
        "go.sum",
        "Gemfile",
    ],
)
def test_a_dependency_file_counts_at_any_depth(folder, name):
    assert depends_on("", folder + name)


@pytest.mark.parametrize(
    ("setup", "path"),
    [
        ("./scripts/install.sh", "scripts/install.sh"),
        ("cd web&&sh install.sh;true", "web/install.sh"),
        ("cd a/b && sh ../../install.sh", "install.sh"),
        ("sh 'set up.sh'", "set up.sh"),
        ("pip install --constraint=pins.txt .", "pins.txt"),
        ("sh /work/ci/install.sh", "ci/install.sh"),
        ('sh "$PWD/ci/install.sh"', "ci/install.sh"),
        ("make install", "Makefile"),
    ],
)
def test_a_file_that_the_command_names_counts(setup, path):
    assert depends_on(setup, path)


@pytest.mark.parametrize("path", ["src/a.py", "README.md", "uninstall.sh", "src/lock.py", "Makefile"])
def test_other_files_do_not_count(path):
    assert not depends_on("sh install.sh && pip install -e . src", path)


def test_a_submodule_counts():
    assert depends_on("", ".gitmodules")
    assert len({environment_key("", {"lib": TreeEntry("160000", commit, None)}) for commit in "ab"}) == 2

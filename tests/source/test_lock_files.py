"""Which sources of a lock file count as new."""

import pytest

from bot.source.lockfiles import new_sources, read_sources
from tests.source.lock_samples import DOWNLOADS, ELSEWHERE, NPM, REPOSITORIES, as_json


def added_sources(name, before, after):
    old_uses, new_uses = read_sources(name, before.encode()), read_sources(name, after.encode())
    return [str(source) for source in new_sources(name, old_uses, new_uses)]


@pytest.mark.parametrize(("name", "text", "default"), DOWNLOADS)
def test_only_a_new_host_of_a_package_is_reported(name, text, default):
    usual, foreign = (text.replace("@@", address) for address in (default, "https://pkg.evil.example/a-1.tgz"))
    assert added_sources(name, "", usual) == []
    assert added_sources(name, usual, usual.replace(ELSEWHERE, "https://other.example")) == []
    assert added_sources(name, usual, foreign) == added_sources(name, "", foreign) == ["pkg.evil.example"]
    assert added_sources(name, foreign, foreign.replace("a-1", "b-2")) == []


@pytest.mark.parametrize(("name", "text"), REPOSITORIES)
def test_a_new_repository_on_a_known_host_is_reported(name, text):
    ours, theirs = text.replace("@@", "acme/lib"), text.replace("@@", "mallory/lib")
    assert added_sources(name, ours, theirs) == ["github.com/mallory/lib"]
    assert added_sources(name, ours, ours.replace("abc", "def")) == []


@pytest.mark.parametrize(
    ("name", "text", "usual", "foreign", "expected"),
    [
        ("go.sum", "@@/a/b v1.0.0 h1:abc=\n", "github.com", "evil.example", "evil.example"),
        (".terraform.lock.hcl", 'provider "@@/a/b" {\n}\n', "registry.terraform.io", "evil.example", "evil.example"),
        ("Chart.lock", "- repository: oci://@@/charts\n", "acme.example", "evil.example", "evil.example"),
        ("flake.lock", as_json({"a": {"type": "github", "owner": "@@", "repo": "b"}}), "a", "m", "github.com/m/b"),
        ("poetry.lock", 'type = "git"\nurl = "https://git.acme.io/@@"\n', "a/b", "m/b", "git.acme.io/m/b"),
        ("yarn.lock", '  resolution: "a@npm:1::__archiveUrl=https%3A%2F%2F@@%2Fa"\n', "a.io", "m.io", "m.io"),
        ("yarn.lock", '  resolved "https://registry.npmjs.org@@/a.tgz"\n', "", "@m.io", "m.io"),
        ("yarn.lock", '  resolved "https://@@/a.tgz"\n', "npm.acme.io", "registry.npmjs.org", "registry.npmjs.org"),
    ],
)
def test_other_ways_to_name_a_source(name, text, usual, foreign, expected):
    assert added_sources(name, text.replace("@@", usual), text.replace("@@", foreign)) == [expected]


def test_another_spelling_of_a_source_is_not_reported():
    before = f'resolved "git+ssh://git@github.com/Acme/Lib.git#abc"\nresolved "{NPM}"\n'
    after = 'resolved "https://codeload.github.com/acme/lib/tar.gz/def"\nresolved "https://registry.yarnpkg.com/a"\n'
    assert added_sources("yarn.lock", before, after + 'resolved "file:../a"\n') == []


def test_a_packagist_package_is_reported_when_it_moves_but_not_when_it_is_added():
    def lock(**repositories):
        listed = {"notification-url": "https://packagist.org/downloads/"}
        entries = [
            {"name": name, "source": {"url": f"https://github.com/{repository}.git"}, **listed}
            for name, repository in repositories.items()
        ]
        return as_json({"packages": entries})

    assert added_sources("composer.lock", lock(a="acme/a"), lock(a="acme/a", b="other/b")) == []
    assert added_sources("composer.lock", lock(a="acme/a"), lock(a="mallory/a")) == ["github.com/mallory/a"]

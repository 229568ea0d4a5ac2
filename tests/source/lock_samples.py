"""A package's entry in each lock file format. `@@` stands for its address."""

import json

NPM, PYPI = "https://registry.npmjs.org/a/-/a-1.tgz", "https://files.pythonhosted.org/packages/a-1.whl"
ELSEWHERE = "https://about.example/a"


def as_json(document):
    return json.dumps(document, indent=2) + "\n"


_NPM_ENTRY = {"resolved": "@@", "funding": [{"url": ELSEWHERE}], "deprecated": f"See {ELSEWHERE}"}
_COMPOSER_ENTRY = {"name": "a/a", "dist": {"url": "@@"}, "support": {"source": ELSEWHERE}, "homepage": ELSEWHERE}
# The file's name, its text, and an address in the default registry.
DOWNLOADS = [
    ("package-lock.json", as_json({"packages": {"node_modules/a": _NPM_ENTRY}}), NPM),
    ("npm-shrinkwrap.json", as_json({"dependencies": {"funding": _NPM_ENTRY}}), NPM),
    ("yarn.lock", f'# See {ELSEWHERE}\na@^1:\n  resolved "@@#abc"\n', "https://registry.yarnpkg.com/a/-/a-1.tgz"),
    ("pnpm-lock.yaml", f"a@1:\n  resolution: {{tarball: @@}}\n  deprecated: |-\n    See {ELSEWHERE}\n", NPM),
    ("bun.lock", '{\n  "packages": {\n    "a": ["a@1", "@@", {}, "sha512-x"],\n  }\n}\n', NPM),
    ("deno.lock", as_json({"remote": {"@@": "abc"}}), "https://deno.land/std@0.1.0/a.ts"),
    ("uv.lock", '[[package]]\nwheels = [\n    { url = "@@", hash = "sha256:abc" },\n]\n', PYPI),
    ("poetry.lock", f'description = "See {ELSEWHERE}"\n[package.source]\nurl = "@@"\n', "https://pypi.org/simple"),
    ("pdm.lock", f'summary = "See {ELSEWHERE}"\nurl = "@@"\n', PYPI),
    ("Pipfile.lock", as_json({"_meta": {"sources": [{"url": "@@"}]}}), "https://pypi.org/simple"),
    ("pylock.toml", '[[packages.wheels]]\nurl = "@@"\n', PYPI),
    ("pixi.lock", f"- conda: @@\n  license: {ELSEWHERE}\n", "https://conda.anaconda.org/conda-forge/a.conda"),
    ("conda-lock.yml", "- name: a\n  url: @@\n", "https://conda.anaconda.org/conda-forge/a.conda"),
    ("Cargo.lock", 'source = "registry+@@"\n', "https://github.com/rust-lang/crates.io-index"),
    ("Gemfile.lock", "GEM\n  remote: @@\n", "https://rubygems.org/"),
    ("composer.lock", as_json({"packages": [_COMPOSER_ENTRY]}), "https://repo.packagist.org/a.zip"),
    ("paket.lock", "NUGET\n  remote: @@\n", "https://api.nuget.org/v3/index.json"),
    ("Podfile.lock", "SPEC REPOS:\n  @@:\n    - A\n", "https://github.com/CocoaPods/Specs.git"),
    ("pubspec.lock", 'a:\n  description:\n    url: "@@"\n  source: hosted\n', "https://pub.dev"),
    ("renv.lock", as_json({"Packages": {"a": {"Repository": "@@", "URL": ELSEWHERE}}}), "https://cloud.r-project.org"),
    ("MODULE.bazel.lock", as_json({"specs": {"urls": ["@@"]}}), "https://bcr.bazel.build/modules/a"),
]
# The file's name, and its text with `@@` for a repository on github.com.
REPOSITORIES = [
    ("package-lock.json", as_json({"packages": {"a": {"resolved": "git+ssh://git@github.com/@@.git#abc"}}})),
    ("package-lock.json", as_json({"dependencies": {"a": {"version": "github:@@#abc"}}})),
    ("package-lock.json", '{"packages": {"a": {"resolved": "\\u0068ttps:\\/\\/github.com\\/@@"}}}'),
    ("package-lock.json", as_json({"packages": {"a": {"resolved": "https://github.com/acme/lib/../../@@"}}})),
    ("yarn.lock", 'a@1:\n  resolved "https://codeload.github.com/@@/tar.gz/abc"\n'),
    ("yarn.lock", '"a@1":\n  resolution: "a@git@github.com:@@.git#commit=abc"\n'),
    ("pnpm-lock.yaml", "a:\n  resolution: {commit: abc, repo: git@github.com:@@.git, type: git}\n"),
    ("uv.lock", 'source = { git = "https://github.com/@@?rev=main#abc" }\n'),
    ("Cargo.lock", 'source = "git+https://github.com/@@#abc"\n'),
    ("Gemfile.lock", "GIT\n  remote: https://github.com/@@.git\n"),
    ("Gopkg.lock", '[[projects]]\n  name = "github.com/a/a"\n  source = "github.com/@@"\n'),
    ("composer.lock", as_json({"packages": [{"dist": {"url": "https://api.github.com/repos/@@/zipball/abc"}}]})),
    ("paket.lock", "GITHUB\n  remote: @@\n"),
    ("Podfile.lock", "EXTERNAL SOURCES:\n  A:\n    :git: https://github.com/@@.git\n"),
    ("Package.resolved", as_json({"pins": [{"location": "https://github.com/@@"}]})),
    ("Cartfile.resolved", 'github "@@" "1.0"\n'),
    ("mix.lock", '%{\n  "a": {:git, "https://github.com/@@.git", "abc", []},\n}\n'),
]

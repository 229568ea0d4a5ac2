"""The web pages. They are rendered on the server. Only that of a run in progress has a script, to update itself."""

import base64
import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bot.core.verdict.present import PresentVerdict
from bot.core.verdict.report import Problem, Report
from bot.render import (
    charts,
    coverage,
    diagnostics,
    document,
    file_list,
    findings,
    formatting,
    reproduction,
    sanitize,
    sections,
    setting_sources,
    summary,
    wording,
)
from bot.render.highlight import highlight
from bot.render.links import Links

_TEMPLATES = files("bot.render") / "templates"
_STYLE = "".join((_TEMPLATES / f"{name}.css").read_text(encoding="utf-8") for name in ("style", "front", "setup"))
_UPDATE_SCRIPT = (_TEMPLATES / "run" / "update.js").read_text(encoding="utf-8")


def _hash_source(text: str) -> str:
    """Returns the words with which a policy allows an inline style sheet or script."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_BASE_POLICY = f"default-src 'none'; style-src {_hash_source(_STYLE)}; img-src data:; base-uri 'none'"


def content_security_policy(*form_targets: str) -> str:
    """Returns the Content-Security-Policy of a page whose forms may also go, or be redirected, to these origins."""
    targets = " ".join(("'self'", *form_targets))
    return f"{_BASE_POLICY}; form-action {targets}; frame-ancestors 'none'"


CONTENT_SECURITY_POLICY = content_security_policy()
RUNNING_PAGE_POLICY = f"{CONTENT_SECURITY_POLICY}; script-src {_hash_source(_UPDATE_SCRIPT)}; connect-src 'self'"


@dataclass(frozen=True, slots=True)
class RunRow:
    """A run in a list. `title` says why it ran or stopped."""

    url: str
    repository: str = ""
    pull: int | None = None
    head: str = ""
    verdict: PresentVerdict | None = None
    title: str = ""
    started: float | None = None
    cost_usd: float | None = None
    cost_is_upper_bound: bool = False


@dataclass(frozen=True, slots=True)
class RunView:
    """What a server knows about a run besides its report.

    `page` counts from 1 and is asked for as `?page=N`. Without it the page is a stand-alone file with every file on
    it. `problems` say why a run is waiting or has stopped. With `halted`, `state` is shown instead of the verdict, as
    it is in the check. `rounds` are the pull request's earlier runs, and `newest` is its latest, if that is another.
    `search` is a part of a path, asked for as `?path=TEXT`.
    """

    repository: str = ""
    pull: int | None = None
    links: Links | None = None
    state: str = ""
    running: bool = False
    halted: bool = False
    problems: Sequence[Problem] = ()
    page: int | None = None
    json_url: str | None = None
    index_url: str | None = None
    viewer: str | None = None
    sign_out_url: str | None = None
    rounds: Sequence[RunRow] = ()
    newest: RunRow | None = None
    search: str = ""


def run_page(report: Report | None, view: RunView, version: str = "") -> str:
    """Returns a run's page. `report` is None for a run that has not begun its review.

    The page of a run in progress sends its `version` back to ask whether anything has changed.
    """
    all_files = coverage.files_by_priority(report, running=view.running) if report else []
    return render_template(
        "run.html",
        report=report,
        view=view,
        links=view.links,
        headline=_headline(report, view),
        listed=file_list.list_files(all_files, view.search, view.page),
        version=version,
        now=time.time(),
        update_script=Markup(_UPDATE_SCRIPT),
        viewer=view.viewer,
        index_url=view.index_url,
        sign_out_url=view.sign_out_url,
        # A stand-alone file has its policy in a meta tag, where `frame-ancestors` is not allowed.
        policy=f"{_BASE_POLICY}; form-action 'none'" if view.page is None else None,
    )


def message_page(title: str, text: str, link: tuple[str, str] | None = None) -> str:
    """Returns a page with one message. `link` is a label and an address."""
    return render_template("message.html", title=title, text=text, link=link)


def render_template(name: str, /, **values: object) -> str:
    """Renders a file in `templates/`. It may extend `base.html` and fill its `title` and `main` blocks."""
    return _environment().get_template(name).render(values)


def _headline(report: Report | None, view: RunView) -> wording.Headline:
    if report is None or view.halted:
        sentence = "The review has not begun yet." if view.running and report is None and not view.problems else ""
        return wording.Headline(view.state.capitalize() or "No report", sentence, "plain")
    if view.running:
        return wording.Headline("Reviewing", f"{wording.progress_text(report)}.", "plain")
    return wording.headline(report)


def _escape_invisible_in(value: object) -> object:
    """Spells out the invisible characters in a value that a template prints."""
    return sanitize.escape_invisible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bot.render"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_escape_invisible_in,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(
        style=Markup(_STYLE),
        viewer=None,
        index_url=None,
        sign_out_url=None,
        policy=None,
        charts=charts,
        coverage=coverage,
        diagnostics=diagnostics,
        file_list=file_list,
        findings=findings,
        formatting=formatting,
        highlight=highlight,
        reproduction=reproduction,
        sanitize=sanitize,
        sections=sections,
        setting_sources=setting_sources,
        summary=summary,
        wording=wording,
    )
    environment.tests["name"] = lambda part: isinstance(part, document.Name)
    return environment

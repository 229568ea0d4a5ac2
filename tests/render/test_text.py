"""The Markdown file and the terminal."""

import io
import random

import pytest
from rich.console import Console

from bot.render.markdown import report_markdown
from bot.render.terminal import print_report
from tests.render.oracle import INVISIBLE, assert_harmless, hostile_text
from tests.render.samples import busy_report, dry_run_report, file, finding, report, report_filled_with


def terminal_output(sample):
    output = io.StringIO()
    print_report(sample, Console(file=output, width=40, force_terminal=False))
    return output.getvalue()


@pytest.mark.parametrize("render", [report_markdown, terminal_output])
def test_a_report_has_its_verdict_findings_and_gaps(render):
    text = render(busy_report())
    for expected in ("Blocked.", "shop/refunds.py:41-43", finding().trigger, "shop/ledger/export.py", "80 unreviewed"):
        assert expected in text
    assert "/review dismiss" not in text and "://" not in text


@pytest.mark.parametrize("render", [report_markdown, terminal_output])
def test_a_dry_run_has_an_estimate_and_no_verdict(render):
    text = render(dry_run_report())
    assert "2 files · 1 segment · 48.2 kB to send · least cost US$0.04" in text
    assert "120 to send" in text and "binary" in text
    assert "ncomplete" not in text


def test_markdown_is_never_shortened():
    files = tuple(file(f"src/module_{number}.py") for number in range(3500))
    text = report_markdown(report(files=files, findings=(finding(impact="x" * 100_000),)))
    assert text.count("src/module_") == 3500 and "x" * 100_000 in text


def test_hostile_text_stays_text():
    rng = random.Random(3)
    for _ in range(15):
        sample = report_filled_with(lambda: hostile_text(rng), rng)
        assert_harmless(report_markdown(sample))
        assert not INVISIBLE.search(terminal_output(sample))


def test_the_terminal_neither_wraps_nor_reads_markup():
    path = "deep/" * 30 + "[bold]x[/bold] :smile:.py"
    text = terminal_output(report(files=(file(path),), findings=(finding(path=path, title="[/red]"),)))
    assert f"{path}:41-43" in text and f"{path}  10 reviewed" in text and "[/red]" in text


def test_the_terminal_lists_only_what_needs_attention_in_a_big_change():
    files = (*(file(f"src/module_{number}.py") for number in range(50)), file("left.py", 5, "unreviewed"))
    text = terminal_output(report(verdict="incomplete", complete=False, files=(*files, file("key.py", redacted=1))))
    assert "left.py" in text and "key.py" in text
    assert "src/module_" not in text and "50 files reviewed" in text

"""A scripted reviewer that finds the lines which a test has marked, and source to use it on."""

import re

from testkit.model import call, clean

SHOP = '''"""Prices."""

TAX = 0.2


def total(items):
    amount = sum(item.price for item in items)
    return amount * (1 + TAX)


def average(items):
    if not items:
        return 0
    return total(items) / len(items)
'''
# `BUG` marks a line as faulty. A word after it is the severity.
BUGGY_SHOP = SHOP.replace("(1 + TAX)", "(1 - TAX)  # BUG")
# Passes with `SHOP` and fails with `BUGGY_SHOP`, in whichever file has that.
TAX_SCRIPT = """from runpy import run_path
from types import SimpleNamespace

total = run_path({path!r})["total"]([SimpleNamespace(price=10)])
assert total == 12, f"tax is not added: {{total}}"
"""
_MARKED = re.compile(r"^(\d+) ([+-]) (.*\b(?:BUG|GUARD)\b ?(\w*).*)$", re.MULTILINE)


def finding(path, line, quote, **fields):
    """Returns a finding as the model would write it."""
    return {
        "path": path,
        "side": "new",
        "start": line,
        "end": line + quote.count("\n"),
        "quote": quote,
        "severity": "high",
        "title": "Tax is subtracted",
        "trigger": "Any order with items.",
        "impact": "Customers pay too little.",
        "fix": "Add the tax.",
        "evidence": [],
    } | fields


def marked_findings(request, **fields):
    """Returns a finding for each added line with BUG in it, and for each deleted line with GUARD."""
    findings = []
    for scope in request.scopes.values():
        for number, sign, text, severity in _MARKED.findall(scope.text):
            side, marker = ("new", "BUG") if sign == "+" else ("old", "GUARD")
            if marker in text:
                findings.append(finding(scope.path, int(number), text, side=side, severity=severity or "high") | fields)
    return findings


def record(request, findings=(), **more):
    """Returns a `record_review` call that completes every scope of the request."""
    return call(
        "record_review", {"findings": list(findings), "completed": list(request.scopes), "limitations": []} | more
    )


def verdicts(request, verdict="supported", **fields):
    """Returns a `record_verdicts` call that gives every candidate of the request the same verdict."""
    each = {"verdict": verdict, "introduced": True, "reason": "The source shows it.", "evidence": []} | fields
    return call("record_verdicts", {"verdicts": [{"id": name, **each} for name in request.candidates]})


def reproduction(script, expected="tax is not added", path="repro.py", command=("python3", "repro.py")):
    """Returns a `record_reproduction` call."""
    return call("record_reproduction", {"path": path, "script": script, "command": list(command), "expected": expected})


def reviewer(request, **fields):
    """Reports the marked lines, and supports a candidate for as long as its mark is there.

    Asked for a reproduction, it writes `TAX_SCRIPT` for the finding's file.
    """
    if request.stage == "reproduction":
        path = re.search(r'name="the finding" path="([^"]+)"', request.opening)[1]
        return reproduction(TAX_SCRIPT.format(path=path))
    if request.stage == "review":
        return record(request, marked_findings(request, **fields))
    if request.stage == "verdicts":
        rulings = [
            {"id": name, "verdict": "supported" if _is_marked(candidate) else "fixed", "reason": "The source shows it."}
            for name, candidate in request.candidates.items()
        ]
        return call("record_verdicts", {"verdicts": rulings})
    return clean(request)


def _is_marked(candidate):
    return "earlier" not in candidate.attributes or re.search(
        r"^\d+ (\+ .*BUG|- .*GUARD)", candidate.text, re.MULTILINE
    )


def module(name, functions, lines=8):
    """Returns Python source of a chosen size, in which no two lines are alike."""
    return "".join(
        f"def {name}_{number}(value):\n"
        + "".join(f"    value = step(value, '{name}', {number}, {line})\n" for line in range(lines))
        + f"    return value + {number}\n\n\n"
        for number in range(functions)
    )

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
_SIDES = {"+": "new", "-": "old"}
_MARKED = re.compile(r"^(\d+) ([+-]) (.*\b(?:BUG|GUARD)\b ?(\w*).*)$", re.MULTILINE)


def finding(path, line, quote, **fields):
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


def marked(seen, **fields):
    """An added line with BUG is a fault, and so is a deleted one with GUARD."""
    return [
        finding(scope.path, int(number), text, side="new" if mark == "+" else "old", severity=severity or "high")
        | fields
        for scope in seen.scopes.values()
        for number, mark, text, severity in _MARKED.findall(scope.text)
        if ("BUG" if mark == "+" else "GUARD") in text
    ]


def record(seen, findings=(), **more):
    return call("record_review", {"findings": list(findings), "completed": list(seen.scopes), "limitations": []} | more)


def verdicts(seen, verdict="supported", **fields):
    each = {"verdict": verdict, "introduced": True, "reason": "The source shows it.", "evidence": []} | fields
    return call("record_verdicts", {"verdicts": [{"id": name, **each} for name in seen.candidates]})


def reviewer(seen, **fields):
    """Reports the marked lines, and supports a candidate for as long as its mark is there."""
    if seen.stage == "review":
        return record(seen, marked(seen, **fields))
    if seen.stage == "verdicts":
        rulings = [
            {"id": name, "verdict": "supported" if _is_marked(candidate) else "fixed", "reason": "The source shows it."}
            for name, candidate in seen.candidates.items()
        ]
        return call("record_verdicts", {"verdicts": rulings})
    return clean(seen)


def _is_marked(candidate):
    return "earlier" not in candidate.attributes or re.search(
        r"^\d+ (\+ .*BUG|- .*GUARD)", candidate.text, re.MULTILINE
    )


def module(name, functions, lines=8):
    """Python source of a chosen size, in which no two lines are alike."""
    return "".join(
        f"def {name}_{number}(value):\n"
        + "".join(f"    value = step(value, '{name}', {number}, {line})\n" for line in range(lines))
        + f"    return value + {number}\n\n\n"
        for number in range(functions)
    )

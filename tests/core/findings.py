"""A builder of findings for the tests of the pure rules."""

from bot.core.findings.finding import Finding

_DEFAULTS = {
    "id": "a",
    "path": "shop.py",
    "start": 8,
    "end": 8,
    "quote": "return amount * (1 - TAX)",
    "severity": "high",
    "title": "Tax is subtracted from the total",
    "trigger": "Any order with items.",
    "impact": "Customers are charged too little.",
    "fix": "Add the tax.",
}
# The wording of a different fault.
ROUNDING = {"title": "Floats lose cents", "trigger": "Large sums.", "impact": "Rounding drifts."}


def finding(**fields):
    return Finding(**(_DEFAULTS | fields))

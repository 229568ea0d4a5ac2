"""How much a piece of code decides. Faults, and the facts that prove them, lie where code branches."""

import re

_DECISION = re.compile(
    r"\b(?:if|elif|elsif|else|unless|switch|match|case|when|for|foreach|while|loop|break|continue|goto"
    r"|try|catch|except|rescue|finally|defer|with|throw|raise|and|or)\b|&&|\|\||\?\?| \? |[=!]="
)


def decisions(code: str) -> int:
    """Counts the branches, loops and comparisons in code that is free of comments and strings."""
    return len(_DECISION.findall(code))

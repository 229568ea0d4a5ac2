"""Finds secrets in bytes, by their format or by the name that they are given. None is ever tried against a service.

`scan.py` runs the two searches. `formats.py` finds keys of a known format, and `published.py` recognises those that are
meant to be public. `guesses.py` finds the rest, in these steps:

1. `names.py` finds a name that suggests a secret, such as `DB_PASSWORD`.
2. `notations.py` matches what joins the name to a value, such as ` = `.
3. `literals.py` reads the value.
4. `values.py` judges whether the value looks like a secret or like code. `syntax.py` and `regions.py` say which kind of
   text surrounds it.
"""

from bot.source.secrets.formats import load_scanner
from bot.source.secrets.hit import Extent, Hit
from bot.source.secrets.published import may_be_public
from bot.source.secrets.scan import find_secrets
from bot.source.secrets.values import is_words

__all__ = ["Extent", "Hit", "find_secrets", "is_words", "load_scanner", "may_be_public"]

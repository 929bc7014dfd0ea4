"""Keeping a spreadsheet from running text: a leading apostrophe, which an import of our own files removes."""

import re

# Each also matches behind apostrophes, so that removing one is always right. A negative number runs nothing.
_FORMULA = re.compile(r"'*(?!-[\d.,]+([eE][+-]?\d+)?\Z)([\t\r\n]|\s*[=+\-@＝＋－＠])")
#: Also what an import would change: a blank, and an id such as 17850.0.
_FRAGILE = re.compile(rf"{_FORMULA.pattern}|'*(\s*|-?\d+[.,]0+)\Z")

#: The first columns of a file of unusable rows.
REJECT_COLUMNS = ("rejected_line", "rejected_because")


def harmless(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def guarded(text: str) -> str:
    """Harmless, and exactly the same after an import."""
    return "'" + text if _FRAGILE.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FRAGILE.match(text) else text

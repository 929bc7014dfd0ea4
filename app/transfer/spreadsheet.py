"""Keeping a spreadsheet from running text: a leading apostrophe, which an import of our own files removes."""

import re

#: What a spreadsheet or a database's dump writes where it has no value. Not even an id is this.
NO_VALUE = frozenset(("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "\\N"))
#: How programs write that an optional value is missing, in lower case. As a user's or item's id, each is text.
MISSING = frozenset(("", "na", "n/a", "#n/a", "null", "none", "nan", "nat", "\\n"))

# Each also matches behind apostrophes, so that removing one is always right. A negative number runs nothing.
_FORMULA = re.compile(r"'*(?!-[\d.,]+([eE][+-]?\d+)?\Z)([\t\r\n]|\s*[=+\-@＝＋－＠])")
_NO_VALUE, _MISSING = ("|".join(map(re.escape, words)) for words in (NO_VALUE, MISSING))
#: Also what an import would change: a blank, an id such as 17850.0, and the words above.
_FRAGILE = re.compile(rf"{_FORMULA.pattern}|'*(\s*|-?\d+[.,]0+|{_NO_VALUE})\Z|'+(?i:{_MISSING})\Z")

#: The first columns of a file of unusable rows.
REJECT_COLUMNS = ("rejected_line", "rejected_because")


def harmless(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def guarded(text: str) -> str:
    """Harmless, and exactly the same after an import."""
    return "'" + text if _FRAGILE.match(text) else text


def guarded_optional(text: str) -> str:
    """For a column in which an import takes NULL for nothing."""
    return "'" + text if text.lower() in MISSING else guarded(text)


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FRAGILE.match(text) else text

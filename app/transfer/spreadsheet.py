"""Keeping text from being run, or changed, by a spreadsheet: a leading apostrophe, which an import removes."""

import re

#: A formula, a blank, or an id that an import would shorten. Also those behind apostrophes, so that removing
#: one is always right. A plain negative number runs nothing.
_AT_RISK = re.compile(r"'*(?!-\d+(\.\d+)?\Z)([\t\r\n]|\s*([=+\-@＝＋－＠]|\Z)|\d+\.0+\Z)")


def guarded(text: str) -> str:
    return "'" + text if _AT_RISK.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _AT_RISK.match(text) else text

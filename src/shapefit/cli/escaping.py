"""Keep text from the user's files harmless in terminals and spreadsheets."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![\d.,]+(?:[eE][-+]?\d+)?$))")


def printable(text: str) -> str:
    """The text with the characters that would steer a terminal spelled out."""
    if text.isprintable():
        return text
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def inert(text: str) -> str:
    """The text as a CSV cell that no spreadsheet runs as a formula."""
    return ("'" if _FORMULA.match(text) else "") + printable(text)

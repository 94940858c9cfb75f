"""Users' text, made safe to show in a terminal, a table or a plot."""

import re

# Controls, line breaks, changes of writing direction, and what is no character at all.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """The text with the characters that would steer a display spelled out."""
    if text.isprintable():
        return text
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)

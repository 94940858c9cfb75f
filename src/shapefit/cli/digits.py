"""Numbers to the digits that mean something."""

import math

# The last of float64's digits hold the rounding of the fit itself.
_MOST_DIGITS = 13
# The powers of ten that a last digit may have before a number reads better with an exponent.
_PLAIN_PLACES = range(-10, 4)
_ROUNDS_TO_TEN = math.log10(9.95)  # at two digits


def with_error(value: float, error: float | None, scale: float) -> tuple[str, str]:
    """The value and its error, rounded to the error's second digit.

    `scale` is the size of the numbers the value was computed beside, so that a rounding
    residue such as 3e-17 is shown as 0.
    """
    finest = _exponent(max(scale, abs(value))) - _MOST_DIGITS + 1
    if error is None or error == 0 or not math.isfinite(error):
        return plain(round(value, -finest)), "" if error is None else "∞" if error else "0"
    place = math.floor(math.log10(error) - _ROUNDS_TO_TEN)
    if place < finest:
        return plain(round(value, -finest)), f"{error:.1e}"
    if place in _PLAIN_PLACES:
        if place > 0:
            value, error, place = round(value, -place), round(error, -place), 0
        layout = f"z.{-place}f"
        return format(value, layout), format(error, layout)
    value = round(value, -place)
    digits = max(1, _exponent(value) - place + 1)
    return f"{value:#.{digits}g}" if value else "0", f"{error:.1e}"


def plain(value: float) -> str:
    return f"{value:z.{_MOST_DIGITS}g}"


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value))) if value else 0

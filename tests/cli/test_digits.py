import math

import pytest

from shapefit.cli.digits import with_error


@pytest.mark.parametrize(
    ("value", "error", "scale", "expected"),
    [
        (12.345678, 0.001234, 1, ("12.3457", "0.0012")),
        (5400000.123456, 0.00099999, 1, ("5400000.1235", "0.0010")),
        (-0.00001, 0.012, 1, ("0.000", "0.012")),
        (123456.0, 1234.0, 1, ("123500", "1200")),
        (1.23456e-20, 1.2e-23, 1e-20, ("1.2346e-20", "1.2e-23")),
        (1.23456e20, 1.2e17, 1, ("1.2346e+20", "1.2e+17")),
        (0.99999999432, 7.1e-10, 1, ("0.99999999432", "7.1e-10")),
        (4.999999999999999, 3e-16, 5, ("5", "3.0e-16")),
        (-3e-17, None, 1, ("0", "")),
        (11.0, 0.0, 11, ("11", "0")),
        (0.5, math.inf, 1, ("0.5", "∞")),
    ],
)
def test_a_value_is_rounded_to_its_error(value, error, scale, expected):
    assert with_error(value, error, scale) == expected

"""Applying a calibrator or a conformal predictor with NumPy alone. The server answers with this same code."""

import re

MAGNITUDE = 1e50
"""No number may be larger. It keeps a squared error over a squared standard deviation inside a float."""

_WRITTEN_AS_FLOAT = re.compile(r"[+-]?\d{1,15}([.,]0+|\.\d+[eE]\+?\d{1,2})")


def plain_label(text: str) -> str:
    """`1` for `1.0` or `1.000e+00`, as tools write a whole number held in a float; anything else as it is."""
    if _WRITTEN_AS_FLOAT.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return str(int(number))
    return text

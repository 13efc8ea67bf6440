"""When two spellings are one name."""

import re
import unicodedata
from collections.abc import Sequence

_WRITTEN_AS_FLOAT = re.compile(r"[+-]?\d{1,15}([.,]0+|\.\d+[eE]\+?\d{1,2})")


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\0", "").strip()


def plain_label(text: str) -> str:
    """`1` for `1.0` or `1.000e+00`, as tools write a whole number held in a float; anything else as it is."""
    if _WRITTEN_AS_FLOAT.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return str(int(number))
    return text


def fold(text: str) -> str:
    """A key that is equal for spellings that differ only in letter case, width, spacing or a trailing `.0`."""
    words = unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split()
    return plain_label(" ".join(words))


def quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def listed(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(map(quoted, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"

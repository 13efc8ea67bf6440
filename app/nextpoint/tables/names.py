"""When two spellings are one name."""

import unicodedata
from collections.abc import Sequence

from nextpoint_client.offline import plain_label as plain_label


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\0", "").strip()


def fold(text: str) -> str:
    """A key that is equal for spellings that differ only in letter case, width, spacing or a trailing `.0`."""
    words = unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split()
    return plain_label(" ".join(words))


def quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def listed(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(map(quoted, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"

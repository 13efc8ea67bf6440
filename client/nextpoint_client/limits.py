"""What the server can store. The client imports nothing of the server, so a test holds the two together."""

JSON_BYTES = 32 * 2**20
METADATA_BYTES = 64 * 2**10
METADATA_DEPTH = 32
CHOICES = 1_000
LIST_DEPTH = 4
LABEL = 256
TEXT = 4_000
INTEGER = 2**53
BOUND = 1e100


def is_storable(text: str, most: int) -> bool:
    """A lone surrogate is how Python keeps a file name that is not UTF-8."""
    return len(text) <= most and "\0" not in text and text.encode(errors="replace").decode() == text

"""Bounds on input, each well above real use. docs/settings.md lists them."""

JSON_BYTES = 32 * 2**20
ARCHIVE_BYTES = 256 * 2**20
METADATA_DEPTH = 32
PARAMETERS = 500
CHOICES = 1_000
# A categorical with descriptors may have this many values, and a definition this many of their numbers.
LIBRARY, LIBRARY_NUMBERS = 100_000, 10_000_000
DESCRIPTORS = 500
LIST_DEPTH = 4
OBJECTIVES = 8
CONSTRAINTS = 100
FORBIDDEN = 1_000
METRICS = 200
RELATIVES = 16
AUTO_RELATIVES = 500
TAGS = 64
ASK_COUNT = 256
IMPORT_ROWS = 100_000
# These go in with their experiment in one transaction, for which SQLite's other writers wait.
FIRST_RESULTS = 10_000
IMPORT_COLUMNS = 1_000
POINTS = 10_000
PAGE = 1_000
TEXT = 4_000
LABEL = 256
METADATA_BYTES = 64 * 2**10
WAIT_SECONDS = 600
LEASE_SECONDS = 365 * 86_400
# Beyond 2^53 a JSON number no longer holds every integer.
INTEGER = 2**53
# Keeps ranges and their squares inside a float.
BOUND = 1e100

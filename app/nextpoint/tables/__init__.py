"""Users' files in and out. Importing this package loads pyarrow."""

from nextpoint.tables.names import fold, plain_label
from nextpoint.tables.reader import read_table
from nextpoint.tables.table import Column, Table
from nextpoint.tables.writer import to_csv, to_parquet

__all__ = ["Column", "Table", "fold", "plain_label", "read_table", "to_csv", "to_parquet"]

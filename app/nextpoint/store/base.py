"""The base of every table.

Times are seconds since the epoch, since SQLite drops time zones. JSON is not JSONB, which reorders keys.
"""

from typing import Annotated, Any

from sqlalchemy import JSON, BigInteger, Double, Integer, MetaData, Text
from sqlalchemy.orm import DeclarativeBase, mapped_column

Json = JSON(none_as_null=True)
# Only an INTEGER key counts up by itself in SQLite.
Id = BigInteger().with_variant(Integer(), "sqlite")
Serial = Annotated[int, mapped_column(Id, primary_key=True)]
NEVER_REUSE_IDS: dict[str, Any] = {"sqlite_autoincrement": True}


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {str: Text, int: BigInteger, float: Double}

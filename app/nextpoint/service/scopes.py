"""The names that a token reaches: of experiments, uploads, calibrators and conformal predictors alike."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from sqlalchemy import ColumnElement, SQLColumnExpression, or_, true

from nextpoint.errors import Forbidden, Invalid
from nextpoint.spec.base import NAME_PATTERN
from nextpoint.store.database import Transaction

MOST_PATTERNS = 100


@dataclass(frozen=True)
class Scope:
    patterns: tuple[str, ...] = ()
    """Names, in which `*` stands for any run of characters. With none, every name is covered."""

    @classmethod
    def checked(cls, patterns: Iterable[str]) -> "Scope":
        distinct = tuple(dict.fromkeys(patterns))
        if len(distinct) > MOST_PATTERNS:
            raise Invalid(f"A token may have at most {MOST_PATTERNS} scopes. One pattern, as 'vision-*', covers many.")
        for pattern in distinct:
            if not re.fullmatch(NAME_PATTERN, pattern.replace("*", "x")):
                raise Invalid(
                    f"{pattern!r} is not a scope: use a name of up to 128 letters, digits, dots, dashes and "
                    "underscores, with * for any run of them. For several, repeat --scope."
                )
        return cls(distinct)

    def covers(self, name: str) -> bool:
        return not self.patterns or any(fnmatchcase(name, pattern) for pattern in self.patterns)

    def covers_all(self, names: Iterable[str]) -> bool:
        return all(map(self.covers, names))

    def require(self, *names: object) -> None:
        """Goes by the name alone, so a refusal does not show what exists. What is not text names nothing."""
        for name in names:
            if isinstance(name, str) and not self.covers(name):
                raise Forbidden(f"{name!r} is outside this token's scope, which is {', '.join(self.patterns)}.")

    def condition(self, tx: Transaction, name: SQLColumnExpression[str]) -> ColumnElement[bool]:
        """`covers`, in SQL."""
        if not self.patterns:
            return true()
        if tx.is_postgres:
            return or_(*(name.like(each.replace("_", "/_").replace("*", "%"), escape="/") for each in self.patterns))
        # SQLite's LIKE ignores case.
        return or_(*(name.bool_op("GLOB")(pattern) for pattern in self.patterns))


EVERY_NAME = Scope()

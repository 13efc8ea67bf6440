"""Tokens, and what their holders may do."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import select

from nextpoint.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from nextpoint.spec.base import Name
from nextpoint.store.database import Transaction
from nextpoint.store.tokens import TokenRow

Role = Literal["read", "worker", "admin"]
ROLES: tuple[str, ...] = get_args(Role)


@dataclass(frozen=True)
class Caller:
    role: str = "admin"
    experiment: str | None = None
    """The one experiment that the caller is held to."""
    token_id: int | None = None

    def require_role(self, role: Role) -> None:
        if ROLES.index(self.role) < ROLES.index(role):
            raise Forbidden(f"This needs a token with the role {role}; this one has {self.role}.")

    def require(self, role: Role, experiment: str | None) -> None:
        """`experiment` is None for anything that belongs to no experiment."""
        self.require_role(role)
        if self.experiment is not None and experiment != self.experiment:
            target = f"experiment {experiment!r}" if experiment else "this"
            raise Forbidden(f"This token is held to experiment {self.experiment!r}, so it may not reach {target}.")


def _digest(secret: str) -> str:
    # The secret is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def create_token(tx: Transaction, name: str, role: Role, experiment: str | None = None) -> str:
    """Returns the secret, which cannot be read again."""
    for text in (name, experiment or name):
        try:
            TypeAdapter(Name).validate_python(text)
        except ValidationError:
            raise Invalid(
                f"{text!r} is not a name: use up to 128 letters, digits, dots, dashes, underscores."
            ) from None
    tx.lock_key(f"token {name}")
    if tx.scalar(select(TokenRow).where(TokenRow.name == name)):
        raise Conflict(f"There is already a token {name!r}. Revoke it, or choose another name.")
    secret = "np_" + secrets.token_urlsafe(32)
    tx.add(TokenRow(name=name, digest=_digest(secret), role=role, experiment=experiment, created_at=tx.now))
    return secret


def list_tokens(tx: Transaction) -> Sequence[TokenRow]:
    return tx.scalars(select(TokenRow).order_by(TokenRow.name)).all()


def revoke_token(tx: Transaction, name: str) -> None:
    token = tx.scalar(select(TokenRow).where(TokenRow.name == name))
    if token is None:
        raise NotFound(f"There is no token {name!r}.")
    tx.delete(token)


def identify(tx: Transaction, secret: str) -> Caller:
    token = tx.scalar(select(TokenRow).where(TokenRow.digest == _digest(secret)))
    if token is None:
        raise Unauthenticated("This token is unknown or has been revoked. `nextpoint token create` makes one.")
    return Caller(token.role, token.experiment, token.id)

"""Tokens, and what their holders may do."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import ColumnElement, select

from nextpoint.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from nextpoint.service.scopes import EVERY_NAME, Scope
from nextpoint.spec.base import Name
from nextpoint.store.database import Transaction
from nextpoint.store.tables import EXPERIMENTS
from nextpoint.store.tokens import WITH_DIGEST, TokenRow, by_digest

if TYPE_CHECKING:
    from nextpoint.service.commits.transactions import Transactions

Role = Literal["read", "runner", "worker", "admin"]
"""Each may do all that the ones before it may."""
ROLES: tuple[str, ...] = get_args(Role)


@dataclass(frozen=True)
class Caller:
    role: str = "admin"
    experiment: str | None = None
    """The one experiment that the caller is held to. Unlike a scope, it covers no upload or fit."""
    token_id: int | None = None
    scope: Scope = EVERY_NAME

    def require_role(self, role: Role) -> None:
        if ROLES.index(self.role) < ROLES.index(role):
            raise Forbidden(f"This needs a token with the role {role}; this one has {self.role}.")

    def require(self, role: Role, experiment: str | None) -> None:
        """`experiment` is None for anything that belongs to no experiment."""
        self.require_role(role)
        if self.experiment is not None and experiment != self.experiment:
            target = f"experiment {experiment!r}" if experiment else "this"
            raise Forbidden(f"This token is held to experiment {self.experiment!r}, so it may not reach {target}.")
        self.scope.require(experiment)

    def reached_experiments(self, tx: Transaction) -> ColumnElement[bool]:
        name = EXPERIMENTS.c.name
        return name == self.experiment if self.experiment else self.scope.condition(tx, name)


def _digest(secret: str) -> str:
    # The secret is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def check_token(name: str, experiment: str | None, scopes: Sequence[str]) -> Scope:
    """Refuses all that can be refused without a database."""
    if scopes and experiment is not None:
        raise Invalid("Give --scope or --experiment, not both. An experiment's name is a scope too.")
    for text in (name, name if experiment is None else experiment):
        try:
            TypeAdapter(Name).validate_python(text)
        except ValidationError:
            raise Invalid(
                f"{text!r} is not a name: use up to 128 letters, digits, dots, dashes, underscores."
                + " For a pattern, use --scope." * ("*" in text)
            ) from None
    return Scope.checked(scopes)


def create_token(
    tx: Transaction, name: str, role: Role, experiment: str | None = None, scopes: Sequence[str] = ()
) -> str:
    """Returns the secret, which cannot be read again."""
    patterns = list(check_token(name, experiment, scopes).patterns) or None
    tx.lock_key(f"token {name}")
    if tx.scalar(select(TokenRow).where(TokenRow.name == name)):
        raise Conflict(f"There is already a token {name!r}. Revoke it, or choose another name.")
    secret = "np_" + secrets.token_urlsafe(32)
    rights = {"role": role, "experiment": experiment, "scopes": patterns}
    tx.add(TokenRow(name=name, digest=_digest(secret), created_at=tx.now, **rights))
    return secret


def list_tokens(tx: Transaction) -> Sequence[TokenRow]:
    return tx.scalars(select(TokenRow).order_by(TokenRow.name)).all()


def revoke_token(tx: Transaction, name: str) -> None:
    token = tx.scalar(select(TokenRow).where(TokenRow.name == name))
    if token is None:
        raise NotFound(f"There is no token {name!r}.")
    tx.delete(token)


async def identify(transactions: "Transactions", presented: Sequence[str]) -> list[Caller | Unauthenticated]:
    """The holder of each secret. Nothing is remembered between reads, so a revocation holds at once."""
    digests = list(map(_digest, presented))
    if len(set(digests)) == 1:
        rows: Sequence[Any] = [await transactions.look_up(WITH_DIGEST, {"digest": digests[0]})]
    else:
        rows = await transactions.read(by_digest, set(digests))
    known = {
        digest: Caller(role, experiment, token_id, Scope(tuple(json.loads(scopes or "null") or ())))
        for digest, token_id, role, experiment, scopes in filter(None, rows)
    }
    refusal = "This token is unknown or has been revoked. `nextpoint token create` makes one."
    return [known.get(digest) or Unauthenticated(refusal) for digest in digests]

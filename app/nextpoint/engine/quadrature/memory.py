"""What is kept between rounds: hyperparameters to start from, and the history of estimates."""

import hashlib
from typing import Self

import numpy as np
from pydantic import BaseModel, ValidationError

from nextpoint.engine.quadrature.process import Hyperparameters
from nextpoint.engine.quadrature.results import Results
from nextpoint.spec.definition import Definition
from nextpoint.spec.integrals import Estimate
from nextpoint.spec.work import State

HISTORY_LENGTH = 128


class Memory(BaseModel):
    integral: str
    """A digest of what is being integrated. An edited range or prior makes another integral, with its own history."""
    fitted_on: str = ""
    """A digest of the method and the results."""
    restarted_at: int = 0
    """How many results there were when a fit last began from the defaults."""
    hyperparameters: dict[str, Hyperparameters] = {}
    history: list[Estimate] = []

    @classmethod
    def recall(cls, definition: Definition, state: State) -> Self:
        subject = [definition.objectives[0].name, *(each.model_dump_json() for each in definition.parameters)]
        blank = cls(integral=_digest("\0".join(subject).encode()))
        try:
            stored = cls.model_validate(state)
        except ValidationError:
            return blank
        return stored if stored.integral == blank.integral else blank


def fingerprint(method: str, results: Results) -> str:
    return _digest(method.encode() + np.c_[results.x, results.sign, results.log_size, results.log_sem].tobytes())


def extended(history: list[Estimate], estimate: Estimate) -> list[Estimate]:
    """Ends with the estimate. When full, it loses the entry whose neighbours are closest on a log scale."""
    entries = [entry for entry in history if entry.evaluations < estimate.evaluations] + [estimate]
    if len(entries) > HISTORY_LENGTH:
        logs = np.log([entry.evaluations for entry in entries])
        del entries[1 + int((logs[2:] - logs[:-2]).argmin())]
    return entries


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=16).hexdigest()

"""A trial: what the server said of it, and the ways to finish it."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import field
from datetime import datetime
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal

from nextpoint_client import results
from nextpoint_client.errors import Conflict, NextpointError
from nextpoint_client.link import Link
from nextpoint_client.readings import Freshness, Prediction, Progress, Recommendation
from nextpoint_client.replies import Point, Reply, reply
from nextpoint_client.results import Result
from nextpoint_client.transport import given, log

if TYPE_CHECKING:
    from typing_extensions import Self

Outside = Literal["refuse", "keep"]
Censored = Mapping[str, str]
"""By metric: the true value is "below" or "above" the one told."""

# Half of the server's limit on text.
REASON_LENGTH = 2_000
# Someone who pressed Ctrl-C is waiting, and the lease gives the trial back in any case.
FAREWELL_SECONDS = 2


@reply
class Superseded(Reply):
    """What a trial held before a correction."""

    corrected_at: datetime
    state: str
    parameters: Point
    values: dict[str, float] | None
    sem: dict[str, float] | None
    cost: float | None
    zero: bool
    reason: str | None
    censored: dict[str, str] | None = None
    unmeasured: list[str] | None = None


@reply(repr=False)
class Trial(Reply):
    """The fields are a snapshot: the methods that change a trial return a new one.

    Inside `with trial:` its lease is renewed, an exception tells `failed`, and Ctrl-C tells `abandoned`.
    """

    id: int
    state: str
    parameters: Point
    values: dict[str, float] | None
    sem: dict[str, float] | None
    cost: float | None
    zero: bool
    feasible: bool | None
    reason: str | None
    worker: str | None
    source: str
    fallback_reason: str | None
    observations_seen: int | None
    stale: bool
    predictions: dict[str, Prediction] | None
    retry_of: int | None
    suggested_parameters: Point | None
    last_report: Progress | None
    corrections: list[Superseded]
    metadata: dict[str, Any]
    created_at: datetime
    finished_at: datetime | None
    lease_expires_at: datetime | None
    _link: Link = field(compare=False)
    _lease_seconds: float | None = field(compare=False)
    unmeasured: list[str] | None = None
    """The metrics that were told as None. A later tell may fill them."""
    censored: dict[str, str] | None = None
    warnings: list[str] | None = None
    """Each names a result that is far from what the model expected."""

    def __repr__(self) -> str:
        told = f"values={self.values}" + (f", warnings={self.warnings}" if self.warnings else "")
        return f"Trial(id={self.id}, state={self.state!r}, parameters={self.parameters}, {told})"

    def __hash__(self) -> int:
        return hash(self.id)

    def __enter__(self) -> Self:
        self._link.hold(self.id, self._lease_seconds)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None or not self._link.holds(self.id):
            self._link.let_go(self.id)
            return
        try:
            # A refusal by the server says nothing against the parameters.
            if isinstance(error, Exception) and not isinstance(error, NextpointError):
                self.fail(f"{type(error).__name__}: {error}")
            else:
                reason = {KeyboardInterrupt: "interrupted", GeneratorExit: "the worker left its loop"}.get(type(error))
                self.abandon(reason or f"{type(error).__name__}: {error}")
        except NextpointError as failure:
            # The user's own exception is the one to see. A conflict means that the trial ended elsewhere.
            level = logging.INFO if isinstance(failure, Conflict) else logging.WARNING
            log.log(level, "trial %d was not given back: %s", self.id, failure.detail)
        finally:
            self._link.release(self.id)

    def tell(
        self,
        result: Result | None = None,
        *,
        sem: Result | None = None,
        cost: float | None = None,
        metadata: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
        outside: Outside | None = None,
        state: Literal["completed", "failed", "abandoned", "stopped"] | None = None,
        reason: str | None = None,
        zero: bool | None = None,
        censored: Censored | None = None,
    ) -> Trial:
        """Stores the result. NaN or infinity in an objective or a constrained metric tells `failed`.

        `parameters` are the values really used, where they differ from the suggestion. A metric of None is not measured
        yet, and a later tell may fill it. `censored={"yield": "below"}` says that its value is an instrument's limit.
        """
        body = given(cost=cost, metadata=metadata, parameters=parameters, state=state, reason=_brief(reason), zero=zero)
        try:
            body |= results.outcome(self._link, result)
            if "value" in body or "values" in body:
                body |= given(sem=results.standard_errors(self._link, sem), censored=censored)
            return self._finish(body, query={"outside": outside})
        except NextpointError as error:
            if result is not None:
                error.add_note(f"The result of trial {self.id} was {result}")
            raise

    def fail(self, reason: str | None = None) -> Trial:
        """The parameters are bad, and the model learns that."""
        return self.tell(state="failed", reason=reason)

    def abandon(self, reason: str | None = None) -> Trial:
        """Gives the point back, to be offered again. The model learns nothing."""
        return self._finish(given(state="abandoned", reason=_brief(reason)), retry_seconds=FAREWELL_SECONDS)

    def report(self, step: int, result: Result) -> bool:
        """Sends progress. True means that the trial has been stopped early. A step that gave NaN is left out."""
        fields = results.outcome(self._link, result)
        if "state" in fields or "zero" in fields:
            return False
        stop = self._link.call("POST", "trials", self.id, "report", body={"step": step, **fields}, keyed=False)["stop"]
        if stop:
            self._link.release(self.id)
        return bool(stop)

    def heartbeat(self) -> Trial:
        """Renews the lease."""
        return self._changed(self._link.call("POST", "trials", self.id, "heartbeat", keyed=False))

    def reload(self) -> Trial:
        """The trial as it is now. If another process has told it, this one stops renewing its lease."""
        reply = self._link.call("GET", "trials", self.id)
        if reply["state"] != "running":
            self._link.release(self.id)
        return self._changed(reply)

    def correct(
        self,
        result: Result | None = None,
        *,
        sem: Result | None = None,
        cost: float | None = None,
        metadata: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
        outside: Outside | None = None,
        state: Literal["completed", "failed", "stopped", "discarded", "running"] | None = None,
        reason: str | None = None,
        expected: Mapping[str, Any] | None = None,
        censored: Censored | None = None,
    ) -> Trial:
        """Changes a finished trial on purpose. What it held stays on record, in `corrections`.

        `state="running"` takes back a failure. `expected` holds fields as you last read them, such as
        `{"values": trial.values}`: if someone has changed one since, it raises Conflict.
        """
        body = results.measured(self._link, result) | given(
            sem=results.standard_errors(self._link, sem),
            cost=cost,
            metadata=metadata,
            parameters=parameters,
            state=state,
            reason=_brief(reason),
            expected=expected,
            censored=censored,
        )
        return self._changed(self._link.call("PATCH", "trials", self.id, body=body, query={"outside": outside}))

    def discard(self, reason: str | None = None) -> Trial:
        """Takes a finished trial out of the model and of `best`."""
        return self.correct(state="discarded", reason=reason)

    def _finish(self, body: dict[str, Any], **options: Any) -> Trial:
        reply = self._link.call("POST", "trials", self.id, "tell", body=body, **options)
        self._link.release(self.id)
        return self._changed(reply)

    def _changed(self, reply: dict[str, Any]) -> Trial:
        return Trial.parse(reply, _link=self._link, _lease_seconds=self._lease_seconds)


@reply
class Asked(Reply):
    """Fewer trials than were asked for come with `retry_after` (seconds) or `done`.

    `done` is final, except that `fixed_exhausted` speaks only of the ask's `fixed` values.
    """

    trials: list[Trial]
    done: str | None
    retry_after: float | None


@reply
class RowMatch(Reply):
    """What became of a table's row: `effect` is told, added, unchanged or skipped."""

    row: int
    effect: str
    trial: int | None
    matched_by: str | None


@reply
class Imported(Reply):
    """`rows` say how each row of a table was matched to a trial. `notices` say so in words, and how it was read."""

    trials: list[Trial]
    notices: list[str]
    rows: list[RowMatch] = field(default_factory=list)


@reply
class Best(Freshness):
    observed: Trial | None
    recommended: Recommendation | None
    pareto: list[Trial]
    hypervolume: float | None
    reference: dict[str, float] | None
    detail: str | None


def _brief(reason: str | None) -> str | None:
    """An exception's text may be long, or hold what no database stores."""
    if reason is None:
        return None
    text = reason.replace("\0", "").encode(errors="replace").decode()
    half = REASON_LENGTH // 2
    return text if len(text) <= REASON_LENGTH else f"{text[:half]} ... {text[-half:]}"

"""One experiment on a server."""

from __future__ import annotations

import inspect
import itertools
import json
import math
import os
import socket
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from nextpoint_client.errors import Invalid, NextpointError
from nextpoint_client.integrals import IntegralReport
from nextpoint_client.link import Link
from nextpoint_client.progress import progress_bar
from nextpoint_client.readings import (
    AcquisitionValues,
    Candidates,
    Curve,
    Importance,
    ModelReport,
    Optimum,
    Predictions,
    Queued,
    Status,
)
from nextpoint_client.results import Result
from nextpoint_client.transport import Transport, given, log
from nextpoint_client.trial import Asked, Best, Imported, Outside, Trial

LEASE_SECONDS = 60.0
WAIT_SECONDS = 30.0
# For replies that carry a whole experiment.
BULK_SECONDS = 600.0

Points = Iterable[Mapping[str, Any]]


def default_worker() -> str:
    return f"{socket.gethostname()}-{os.getpid()}"


class Experiment:
    """Comes from `Client.create_experiment` or `Client.experiment`. Threads may share one."""

    def __init__(self, transport: Transport, name: str) -> None:
        self.name = name
        self._link = Link(transport, name)

    def __repr__(self) -> str:
        return f"Experiment({self.name!r} at {self._link.transport.url})"

    def status(self) -> Status:
        return Status.parse(self._link.call("GET"))

    def edit(self, /, **changes: Any) -> Status:
        """Replaces fields of the definition; None clears one. `past_values` goes with an added parameter."""
        return Status.parse(self._link.call("PATCH", body=changes))

    def pause(self) -> Status:
        return self.edit(paused=True)

    def resume(self) -> Status:
        return self.edit(paused=False)

    def delete(self) -> None:
        self._link.transport.request("DELETE", self._link.path(), wait=BULK_SECONDS)

    def ask(
        self,
        count: int = 1,
        *,
        worker: str | None = None,
        wait: float = WAIT_SECONDS,
        lease_seconds: float | None = None,
        resume: bool = False,
        fixed: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        block: bool = False,
        timeout: float | None = None,
        shared: str | Iterable[str] | None = None,
    ) -> Asked:
        """Up to `count` new trials.

        With `block`, it asks until there is a trial, the experiment is done, or `timeout` seconds have passed.
        The parameters named in `shared` take one value for the whole batch, which the model chooses.
        """
        deadline = _deadline(timeout)
        body = given(
            count=count,
            worker=worker,
            wait=wait,
            lease_seconds=lease_seconds,
            resume=resume,
            fixed=fixed,
            metadata=metadata,
            shared=[shared] if isinstance(shared, str) else list(shared or ()) or None,
        )
        for attempt in itertools.count():
            reply = self._link.call("POST", "ask", body=body, wait=wait)
            if reply["trials"] or reply["done"] or not block or time.monotonic() >= deadline:
                break
            if attempt == 0 and self.status().paused:
                log.warning("%s is paused; waiting for it to be resumed.", self.name)
            time.sleep(min(reply["retry_after"] or 1, _left(deadline)))
        trials = [Trial.parse(trial, _link=self._link, _lease_seconds=lease_seconds) for trial in reply["trials"]]
        return Asked.parse(reply, trials=trials)

    def trials(
        self,
        count: int | None = None,
        *,
        worker: str | None = None,
        wait: float = WAIT_SECONDS,
        lease_seconds: float | None = LEASE_SECONDS,
        resume: bool = False,
        fixed: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        timeout: float | None = None,
    ) -> Generator[Trial, None, None]:
        """Asks for one trial after another, until `count` have come, `timeout` has passed or the experiment is done.

        Each lease is renewed in the background. Leaving the loop before a tell abandons the trial.
        `resume` first takes back what an earlier process left under the same `worker` name.
        """
        if resume and not worker:
            raise Invalid("`resume` needs a `worker` name that is unique to the worker and outlives its process")
        deadline = _deadline(timeout)
        for _ in itertools.count() if count is None else range(count):
            asked = self.ask(
                worker=worker or default_worker(),
                wait=wait,
                lease_seconds=lease_seconds,
                resume=resume,
                fixed=fixed,
                metadata=metadata,
                block=True,
                timeout=_left(deadline),
            )
            if not asked.trials:
                return
            with asked.trials[0] as trial:
                yield trial
                if self._link.holds(trial.id):
                    log.warning("trial %d was not told, and its lease is no longer renewed.", trial.id)
                    resume = False  # Or the same trial would come back for ever.
            if time.monotonic() >= deadline:
                return

    def optimize(
        self,
        function: Callable[..., Result | None],
        count: int | None = None,
        *,
        timeout: float | None = None,
        seconds: float | None = None,
        callbacks: Iterable[Callable[[Experiment, Trial], object]] = (),
        stop_on_advice: bool = False,
        catch: type[Exception] | tuple[type[Exception], ...] = (),
        progress: bool = True,
        **asking: Any,
    ) -> Best:
        """Calls `function(**parameters)` for each of `trials(count, **asking)`, and tells what it returns.

        A function with an argument named `trial` gets the trial too. An exception fails the trial, and ends the
        search unless it is in `catch`. No trial is asked for after `timeout` seconds; `seconds` is the same.
        Each of `callbacks` gets the experiment and each finished trial, and ends the search by returning True.
        """
        listeners = [callbacks] if callable(callbacks) else list(callbacks)
        trials = self.trials(count, timeout=seconds if timeout is None else timeout, **asking)
        with progress_bar(self.status, count, progress) as advance, closing(trials):
            for trial in trials:
                error = self._evaluate(function, trial)
                finished = trial.reload() if listeners else trial
                verdicts = [listener(self, finished) for listener in listeners]
                if error is not None and not isinstance(error, catch):
                    raise error
                if error is not None:
                    log.warning("trial %d failed: %s: %s", trial.id, type(error).__name__, error)
                advance()
                if any(_is_true(verdict) for verdict in verdicts) or (stop_on_advice and self._is_advised_to_stop()):
                    break
        return self.best()

    def trial(self, id: int, *, lease_seconds: float | None = None) -> Trial:
        """Given the `lease_seconds` that it was asked with, `with trial:` renews its lease."""
        return Trial.parse(self._link.call("GET", "trials", id), _link=self._link, _lease_seconds=lease_seconds)

    def history(self, state: str | None = None) -> list[Trial]:
        """The trials so far, oldest first."""
        return [self._trial(trial) for trial in self._pages("trials", state=state)]

    def table(
        self,
        format: Literal["csv", "parquet"] = "csv",
        *,
        state: str | None = None,
        columns: Literal["all", "plan"] | None = None,
    ) -> bytes:
        """The trials as a file, which `observe` takes back. A `plan` is for the bench, and has no bookkeeping."""
        query = {"format": format, "state": state, "columns": columns}
        return self._link.transport.request("GET", self._link.path("trials"), query=query, wait=BULK_SECONDS).content

    def export(self) -> bytes:
        """The whole experiment as JSON, which `Client.import_experiment` takes, on this server or another."""
        return self._link.transport.request("GET", self._link.path("export"), wait=BULK_SECONDS).content

    def curves(self) -> list[Curve]:
        """Each trial's reports."""
        return [Curve.parse(curve) for curve in self._pages("curves")]

    def observe(
        self,
        observations: Points | str | os.PathLike[str] | bytes,
        *,
        outside: Outside | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        ids: Literal["auto", "trials", "own"] | None = None,
        repeats: Literal["auto", "skip", "keep"] | None = None,
        idempotency_key: str | None = None,
    ) -> Imported:
        """Stores results, all or none: past ones, or those of a filled-in `table`.

        Takes mappings such as `{"parameters": {...}, "value": 0.3}`, or a table file by its path or its bytes.
        `ids` says whose ids a table holds, and `repeats="keep"` stores its rows even if they have been stored before.
        Calls that share an `idempotency_key` take effect once, whichever process makes them.
        """
        source: dict[str, Any]
        if isinstance(observations, bytes):
            source = {"content": observations}
        elif isinstance(observations, (str, os.PathLike)):
            source = {"content": Path(observations)}
        else:
            source = {"body": {"observations": _listed(observations)}}
        query = {"outside": outside, "sheet": sheet, "decimal": decimal, "encoding": encoding}
        query |= {"ids": ids, "repeats": repeats}
        keyed = idempotency_key or True
        reply = self._link.call("POST", "observations", query=query, wait=BULK_SECONDS, keyed=keyed, **source)
        return Imported.parse(reply, trials=[self._trial(trial) for trial in reply["trials"]])

    def upload_candidates(
        self,
        parameter: str,
        table: str | os.PathLike[str] | bytes,
        *,
        sheet: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> Candidates:
        """Replaces a categorical's values and descriptors with those of a table file, by its path or its bytes."""
        content, route = table if isinstance(table, bytes) else Path(table), ("parameters", parameter, "candidates")
        query = {"sheet": sheet, "decimal": decimal, "encoding": encoding}
        return Candidates.parse(self._link.call("PUT", *route, content=content, query=query, wait=BULK_SECONDS))

    def enqueue(
        self, points: Points, *, metadata: Mapping[str, Any] | None = None, outside: Outside | None = None
    ) -> list[Queued]:
        """Chosen points, to be handed out before any suggestion. The model chooses what one leaves out."""
        body = given(points=_listed(points), metadata=metadata)
        reply = self._link.call("POST", "queue", body=body, query={"outside": outside})
        return [Queued.parse(point) for point in reply["queue"]]

    def queue(self) -> list[Queued]:
        return [Queued.parse(point) for point in self._pages("queue")]

    def dequeue(self, id: int) -> None:
        self._link.transport.request("DELETE", self._link.path("queue", id))

    def best(self, *, wait: float = WAIT_SECONDS, fixed: Mapping[str, Any] | None = None) -> Best:
        """With `fixed`, the best in that context, such as this week's lot."""
        context = json.dumps(dict(fixed), default=lambda number: number.tolist()) if fixed else None
        reply = self._read("best", wait, fixed=context)
        observed = reply["observed"] and self._trial(reply["observed"])
        return Best.parse(reply, observed=observed, pareto=[self._trial(trial) for trial in reply["pareto"]])

    def predict(
        self, points: Points, *, level: float = 0.9, wait: float = WAIT_SECONDS, outside: Outside | None = None
    ) -> Predictions:
        return Predictions.parse(self._read_at("predict", points, wait, outside, level=level))

    def model(self, *, wait: float = WAIT_SECONDS) -> ModelReport:
        return ModelReport.parse(self._read("model", wait))

    def model_state(self, *, wait: float = WAIT_SECONDS) -> dict[str, Any]:
        """JSON from which `nextpoint.load_model` rebuilds the fitted BoTorch model."""
        return self._read("model/state", wait)

    def integral(self, *, wait: float = WAIT_SECONDS) -> IntegralReport:
        return IntegralReport.parse(self._read("integral", wait))

    def importance(self, *, wait: float = WAIT_SECONDS) -> Importance:
        return Importance.parse(self._read("importance", wait))

    def optimum(self, samples: int | None = None, *, wait: float = WAIT_SECONDS) -> Optimum:
        return Optimum.parse(self._read("optimum", wait, samples=samples))

    def acquisition(
        self, points: Points, *, wait: float = WAIT_SECONDS, outside: Outside | None = None
    ) -> AcquisitionValues:
        return AcquisitionValues.parse(self._read_at("acquisition", points, wait, outside))

    def _read(self, reading: str, wait: float, **query: Any) -> Any:
        return self._link.call("GET", reading, query={"wait": wait, **query}, wait=wait)

    def _read_at(self, reading: str, points: Points, wait: float, outside: Outside | None, **fields: Any) -> Any:
        body = {"points": _listed(points), "wait": wait, **fields}
        return self._link.call("POST", reading, body=body, query={"outside": outside}, wait=wait, keyed=False)

    def _trial(self, reply: dict[str, Any]) -> Trial:
        return Trial.parse(reply, _link=self._link)

    def _pages(self, things: str, **query: Any) -> Iterable[dict[str, Any]]:
        return self._link.transport.pages(self._link.path(things), things, **query)

    def _is_advised_to_stop(self) -> bool:
        advice = self.status().advice
        if advice and advice.stop:
            log.warning("%s stops on the server's advice: %s.", self.name, advice.reason)
        return bool(advice and advice.stop)

    def _evaluate(self, function: Callable[..., Result | None], trial: Trial) -> Exception | None:
        """Returns the exception that failed the trial, if one did."""
        signature = inspect.signature(function)
        arguments = ({"trial": trial} if "trial" in signature.parameters else {}) | trial.parameters
        try:
            signature.bind(**arguments)
        except TypeError as error:
            # Raised outside `with trial`: the mistake is the function's, so the point must not count as failed.
            names = ", ".join(trial.parameters)
            raise TypeError(f"the function must take the parameters by name ({names}): {error}") from None
        try:
            with trial:
                result = function(**arguments)
                if result is not None:
                    trial.tell(result)
                elif self._link.holds(trial.id):
                    raise Invalid("the function returned None; return a number, or metrics by name")
        except NextpointError:
            raise
        except Exception as error:
            return error
        return None


def _deadline(seconds: float | None) -> float:
    return math.inf if seconds is None else time.monotonic() + seconds


def _left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0)


def _is_true(verdict: Any) -> bool:
    """True itself, or NumPy's. A callback that only logs may return anything, as `file.write` returns a count."""
    return (verdict.tolist() if hasattr(verdict, "tolist") else verdict) is True


def _listed(points: Points) -> list[Mapping[str, Any]]:
    return [points] if isinstance(points, Mapping) else list(points)

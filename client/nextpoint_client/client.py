"""The way in: a server, and the resources on it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextpoint_client import tables
from nextpoint_client.experiment import BULK_SECONDS, Experiment
from nextpoint_client.readings import Status
from nextpoint_client.tables import Columns, ImportedTable, Proposal
from nextpoint_client.transport import Transport, given, route

if TYPE_CHECKING:
    from typing_extensions import Self

    from nextpoint_client.predictions import Calibrators, ConformalPredictors, Uploads
    from nextpoint_client.predictions.replies import Bootstrap


def _predictions() -> Any:
    """A fifth of the client's import time, which a worker need not spend."""
    return import_module("nextpoint_client.predictions")


class Client:
    """A nextpoint server.

    `url` and `token` default to NEXTPOINT_URL (or http://127.0.0.1:8000) and NEXTPOINT_TOKEN. A server that has
    answered once is tried again for `retry_seconds` (600); one that never has, for `connect_seconds` (3).
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retry_seconds: float | None = None,
        connect_seconds: float | None = None,
    ) -> None:
        self.transport = Transport(url, token, retry_seconds=retry_seconds, connect_seconds=connect_seconds)

    @cached_property
    def predictions(self) -> Uploads:
        return _predictions().Uploads(self.transport)

    @cached_property
    def calibrators(self) -> Calibrators:
        return _predictions().Calibrators(self.transport)

    @cached_property
    def conformal(self) -> ConformalPredictors:
        return _predictions().ConformalPredictors(self.transport)

    def __repr__(self) -> str:
        return f"Client({self.transport.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.transport.close()

    def create_experiment(self, /, name: str, parameters: Sequence[Mapping[str, Any]], **settings: Any) -> Experiment:
        """Creates the experiment, or joins it if it exists with this definition, so every worker may call this.

        `settings` are the definition's other fields: `objectives`, `max_trials`, `seed` and so on.
        """
        reply = self.transport.json("POST", route("experiments"), given(name=name, parameters=parameters, **settings))
        return self.experiment(reply["name"])

    def import_experiment(self, export: str | os.PathLike[str] | bytes, name: str | None = None) -> Experiment:
        """Creates an experiment from what `Experiment.export` gave, or from a file of it."""
        reply = self.transport.json(
            "POST",
            route("experiments") + ":import",
            content=export if isinstance(export, bytes) else Path(export),
            content_type="application/json",
            query={"name": name},
            wait=BULK_SECONDS,
        )
        return self.experiment(reply["name"])

    def import_table(
        self,
        table: Any,
        name: str,
        *,
        minimize: Columns = None,
        maximize: Columns = None,
        parameters: Columns = None,
        **reading: str | None,
    ) -> ImportedTable:
        """Creates an experiment with the results in a table: a file's path, its bytes, a DataFrame or `cv_results_`.

        It may be your own, or the export of Optuna, scikit-learn, Ray Tune, W&B or Ax. `minimize`, `maximize` and
        `parameters` name columns, and are guessed when left out. `reading` takes `sheet`, `decimal` and `encoding`.
        """
        hints = {"name": name, "minimize": minimize, "maximize": maximize, "parameter": parameters}
        return ImportedTable.parse(tables.send(self.transport, "import-table", table, **hints, **reading))

    def propose(
        self,
        table: Any,
        name: str,
        *,
        minimize: Columns = None,
        maximize: Columns = None,
        parameters: Columns = None,
        **reading: str | None,
    ) -> Proposal:
        """The definition that `import_table` would use. Nothing is stored."""
        hints = {"name": name, "minimize": minimize, "maximize": maximize, "parameter": parameters}
        return Proposal.parse(tables.send(self.transport, "propose", table, **hints, **reading))

    def experiment(self, name: str) -> Experiment:
        """An experiment that exists. Nothing is sent until it is used."""
        return Experiment(self.transport, name)

    def experiments(self, tags: str | Sequence[str] = ()) -> list[Status]:
        """Those that have all of the `tags`."""
        wanted = [tags] if isinstance(tags, str) else list(tags)
        return [Status.parse(reply) for reply in self.transport.pages(route("experiments"), "experiments", tag=wanted)]

    def bootstrap(self, data: Any = None, *, statistic: str = "mean", **settings: Any) -> Bootstrap:
        """How much a statistic of `data`, a list or an array, would vary from sample to sample.

        `settings` are the request's other fields: `method`, `family`, `interval`, `paired` and so on.
        """
        return _predictions().bootstrap(self.transport, data=data, statistic=statistic, **settings)

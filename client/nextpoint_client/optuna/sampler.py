"""An Optuna sampler whose suggestions come from a nextpoint server."""

from __future__ import annotations

import copy
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.trial import FrozenTrial, TrialState

from nextpoint_client.choices import label
from nextpoint_client.client import Client
from nextpoint_client.errors import Invalid
from nextpoint_client.experiment import LEASE_SECONDS, WAIT_SECONDS, default_worker
from nextpoint_client.optuna.importing import experiment_name
from nextpoint_client.optuna.mirror import Mirror
from nextpoint_client.optuna.space import SearchSpace, space_of, value_in
from nextpoint_client.replies import Point
from nextpoint_client.transport import given, log
from nextpoint_client.trial import Trial


class _Running(NamedTuple):
    suggestion: Point
    heartbeats: ExitStack


class NextpointSampler(BaseSampler):
    """Runs an Optuna objective unchanged on the experiment `name`, which is the study's name unless given.

    Without a `search_space` (distributions by name, or a definition's parameters), the experiment is created after
    the first trial and follows the objective from there. `independent_sampler` draws what the server has not
    suggested. `settings` are the other fields of the definition, such as `max_trials`.
    """

    def __init__(
        self,
        url: str | None = None,
        name: str | None = None,
        *,
        token: str | None = None,
        search_space: SearchSpace | None = None,
        seed: int | None = None,
        independent_sampler: BaseSampler | None = None,
        wait: float = WAIT_SECONDS,
        lease_seconds: float | None = LEASE_SECONDS,
        **settings: Any,
    ) -> None:
        self._client = Client(url, token)
        self._name = name
        self._parameters = search_space
        self._settings = given(seed=seed) | settings
        self._independent = independent_sampler or RandomSampler(seed)
        self._asking: dict[str, Any] = {"wait": wait, "lease_seconds": lease_seconds}
        self._start_afresh()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_lock", "_mirrors", "_running")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_afresh()

    def reseed_rng(self) -> None:
        self._independent.reseed_rng()

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        self._independent.before_trial(study, trial)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        # The server's space may hold more than this study has seen, and each branch of the objective. So a value is
        # handed over in `sample_independent`, once the objective has said which distribution it wants.
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        place = _whole(study), trial.number
        if place not in self._running and (asked := self._ask(_whole(study), trial)):
            self._running[place] = _Running(asked.parameters, ExitStack())
            self._running[place].heartbeats.enter_context(asked)
        return {name: self.sample_independent(study, trial, name, each) for name, each in search_space.items()}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        with suppress(LookupError):
            return value_in(param_distribution, self._running[_whole(study), trial.number].suggestion[param_name])
        return self._independent.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None) -> None:
        running = self._running.pop((_whole(study), trial.number), None)
        finished = copy.copy(trial)
        finished.state, finished.values = state, values
        try:
            self._independent.after_trial(study, trial, state, values)
            with self._lock:
                mirror = self._mirror(_whole(study))
                mirror.finish(finished)
        finally:
            if running:
                running.heartbeats.close()
        if mirror.status and mirror.status.done == "budget":
            with suppress(RuntimeError):  # Only `optimize` has a loop to stop.
                study.stop()

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._mirrors: dict[Study, Mirror] = {}
        self._running: dict[tuple[Study, int], _Running] = {}

    def _mirror(self, study: Study) -> Mirror:
        if study not in self._mirrors:
            name = self._name or experiment_name(study)
            self._mirrors[study] = Mirror(self._client, name, study, self._parameters, self._settings)
        return self._mirrors[study]

    def _ask(self, study: Study, trial: FrozenTrial) -> Trial | None:
        """None when the server has no point to give. The trial is then drawn independently, and told all the same."""
        with self._lock:
            mirror = self._mirror(study)
            mirror.catch_up()
        if not (status := mirror.status):
            return None
        if status.paused:
            log.warning("%s is paused; waiting for it to be resumed.", status.name)
        enqueued = trial.system_attrs.get("fixed_params", {})
        space = space_of(status)
        fixed = {name: label(value, space[name]) for name, value in enqueued.items() if name in space}
        while True:
            try:
                asked = mirror.experiment.ask(worker=default_worker(), fixed=fixed, **self._asking)
            except Invalid:
                if not fixed:
                    raise
                fixed = {}  # Optuna runs an enqueued value even when it is out of range.
                continue
            if asked.trials:
                mirror.set_mark(trial, "trial", asked.trials[0].id)
                return asked.trials[0]
            # Waiting for a leased trial to free its place could be waiting for our own caller.
            if asked.done or not mirror.experiment.status().paused:
                return None
            time.sleep(asked.retry_after or 1)


def _whole(study: Study) -> Study:
    """Under Hyperband a sampler is shown one bracket, but the model gains from them all."""
    return getattr(study, "_study", study)

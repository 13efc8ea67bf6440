"""A searcher for Ray Tune. Needs the `ray` extra."""

from __future__ import annotations

import math
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from statistics import NormalDist
from typing import Any

from nextpoint_client.client import Client
from nextpoint_client.errors import Conflict, Invalid, needing
from nextpoint_client.experiment import LEASE_SECONDS, Experiment, default_worker
from nextpoint_client.spaces import Space
from nextpoint_client.trial import Trial

with needing("Ray Tune", "ray"):
    from ray import cloudpickle
    from ray.tune.result import DEFAULT_METRIC, TRAINING_ITERATION
    from ray.tune.search import Searcher, sample
    from ray.tune.search.variant_generator import assign_value, parse_spec_vars

_DIRECTIONS = {"min": "minimize", "max": "maximize"}
# The trials whose leases this process renews, by experiment and Tune's id. They outlive an interrupted searcher.
_HELD: dict[str, dict[str, Trial]] = {}


@dataclass
class _Running:
    id: int
    step: int = 0
    values: dict[str, Any] = field(default_factory=dict)
    """Of the latest result after which the trial went on."""


class NextpointSearch(Searcher):
    """Searches Tune's `param_space`, or `space`. Lists for `metric` and `mode` make several objectives.

    It creates or joins the experiment `name` on `client`. `settings` are the definition's other fields.
    """

    _metric: Any
    _mode: Any

    def __init__(
        self,
        space: dict[str, Any] | None = None,
        metric: str | list[str] | None = None,
        mode: str | list[str] | None = None,
        *,
        name: str | None = None,
        client: Client | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(metric=metric, mode=mode)
        if settings.get("early_stopping"):
            raise Invalid("a searcher cannot stop Tune's trials; give Tune a scheduler in place of `early_stopping`")
        self.name = name or f"tune-{uuid.uuid4().hex[:12]}"
        self._client = client
        self._settings = settings
        self._config = space or {}
        self._space = _space(self._config)
        self._running: dict[str, _Running] = {}
        self._longest = 0
        self._experiment: Experiment | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Tune writes the searcher to its storage, where a token from the environment has no place."""
        return self.__dict__ | {"_experiment": None}

    def set_search_properties(self, metric: str | None, mode: str | None, config: dict[str, Any], **_: Any) -> bool:
        self._metric, self._mode = self._metric or metric, self._mode or mode
        if self._space.parameters:
            return False  # Tune then refuses a second search space.
        self._config, self._space = config, _space(config)
        return True

    @property
    def experiment(self) -> Experiment:
        if self._experiment is None:
            if not (self._space.parameters and self._mode):
                raise Invalid("give a search space, a metric and a mode, here or in `param_space` and `TuneConfig`")
            metrics, modes = _listed(self._metric or DEFAULT_METRIC), _listed(self._mode)
            goals = [
                {"name": name, "direction": _DIRECTIONS[mode]} for name, mode in zip(metrics, modes) if mode != "obs"
            ]
            fields = {"objectives": goals, "tags": ["ray"], **self._settings}
            experiment = (self._client or Client()).create_experiment(self.name, self._space.parameters, **fields)
            self._experiment, self._metrics = experiment, experiment.status().required_metrics
        return self._experiment

    @property
    def _trials(self) -> dict[str, Trial]:
        return _HELD.setdefault(self.name, {})

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        asked = self.experiment.ask(worker=default_worker(), lease_seconds=LEASE_SECONDS, metadata={"tune": trial_id})
        if not asked.trials:
            return Searcher.FINISHED if asked.done else None
        trial = self._trials[trial_id] = asked.trials[0].__enter__()
        self._running[trial_id] = _Running(trial.id)
        return _filled(self._config, self._space.values(trial.parameters))

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        if trial_id not in self._running:
            return
        trial, running = self._trial(trial_id), self._running[trial_id]
        if values := self._values(result):
            running.step, running.values = result.get(TRAINING_ITERATION, running.step + 1), values
            self._longest = max(self._longest, running.step)
            with suppress(Conflict):  # Its lease ran out while Tune was down. A late result still counts.
                trial.report(running.step, values)

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        if trial_id not in self._running:
            return
        trial, running = self._trial(trial_id), self._running.pop(trial_id)
        del self._trials[trial_id]
        values, step = self._values(result or {}), (result or {}).get(TRAINING_ITERATION, running.step)
        # Tune marks every last result as done. But one that makes a scheduler stop the trial comes only here, and a
        # paused trial that is dropped has none.
        is_cut_short = (not result or step > running.step) and step < self._longest
        self._longest = max(self._longest, step)
        try:
            with suppress(Conflict):  # It was told after the checkpoint from which Tune was restored.
                if error:
                    trial.fail("the trial raised an error in Tune")
                elif not (values or running.values):
                    trial.abandon(f"Tune ended the trial before it reported {', '.join(self._metrics)}")
                elif is_cut_short:
                    if values:
                        trial.report(step, values)
                    trial.tell(values or running.values, state="stopped", reason="stopped by Tune")
                else:
                    trial.tell(values or running.values)
        finally:
            trial.__exit__(None, None, None)

    def save(self, checkpoint_path: str) -> None:
        state = {name: value for name, value in self.__getstate__().items() if name != "_client"}
        Path(checkpoint_path).write_bytes(cloudpickle.dumps(state))

    def restore(self, checkpoint_path: str) -> None:
        self.__dict__.update(cloudpickle.loads(Path(checkpoint_path).read_bytes()))
        for trial in _HELD.pop(self.name, {}).values():
            trial.__exit__(None, None, None)

    def _trial(self, trial_id: str) -> Trial:
        """After a restore, a lease is taken up only once Tune speaks of the trial, as it may have forgotten some."""
        if trial_id not in self._trials:
            trial = self.experiment.trial(self._running[trial_id].id, lease_seconds=LEASE_SECONDS)
            self._trials[trial_id] = trial.__enter__()
        return self._trials[trial_id]

    def _values(self, result: Mapping[str, Any]) -> dict[str, Any]:
        is_whole = all(result.get(name) is not None for name in self._metrics)
        return {name: result[name] for name in self._metrics} if is_whole else {}


def _listed(value: Any) -> list[str]:
    return value if isinstance(value, list) else [value]


def _filled(config: dict[str, Any], values: dict[tuple[Any, ...], Any]) -> dict[str, Any]:
    """The whole config, since Tune would replace a list with the part of it that was searched."""

    def copied(part: Any) -> Any:
        if type(part) in (list, tuple):
            return type(part)(map(copied, part))
        return {key: copied(value) for key, value in part.items()} if isinstance(part, dict) else part

    filled = copied(config)
    for path, value in values.items():
        assign_value(filled, path, value)
    return filled


def _space(config: dict[str, Any]) -> Space:
    _, domains, grids = parse_spec_vars(config)
    for path, _ in grids:
        raise Invalid(f"{_name(path)} is a grid_search, which no searcher takes; use tune.choice")
    space = Space()
    for path, domain in domains:
        if isinstance(domain, sample.Categorical):
            if any(parse_spec_vars({"choices": domain.categories})[1:]):
                raise Invalid(f"{_name(path)} has a search space among its choices; give that a key of its own")
            space.add_choice(path, domain.categories, name=_name(path))
        elif isinstance(domain, (sample.Float, sample.Integer)):
            _add_number(space, path, domain)
        else:
            raise Invalid(f"{_name(path)} is drawn by a function, which cannot be searched; work it out in the trial")
    return space


def _add_number(space: Space, path: tuple[Any, ...], domain: Any) -> None:
    sampler, step = domain.get_sampler(), None
    if isinstance(sampler, sample.Quantized):
        sampler, step = sampler.sampler, sampler.q
    if isinstance(sampler, sample.Normal):
        normal = NormalDist(sampler.mean, sampler.sd)

        def quantile(share: float) -> float:
            return round(normal.inv_cdf(share) / step) * step if step else normal.inv_cdf(share)

        space.add_quantile(path, quantile, name=_name(path))
        return
    number = int if isinstance(domain, sample.Integer) else float
    low, high = domain.lower, domain.upper
    if number is int and step in (None, 1):
        high, step = high - 1, 1  # Tune includes the upper bound only in steps above 1.
    elif step:  # Its values are multiples of the step, not steps from the lower bound.
        exact = Fraction(str(step))
        low = math.ceil(round(low / step, 9)) * exact
        high = math.floor(round(high / step, 9)) * exact
    is_log = isinstance(sampler, sample.LogUniform)
    space.add(path, name=_name(path), type=number.__name__, low=number(low), high=number(high), log=is_log, step=step)


def _name(path: tuple[Any, ...]) -> str:
    return "/".join(map(str, path))

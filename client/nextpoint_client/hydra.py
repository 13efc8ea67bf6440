"""The work of Hydra's sweeper, which `hydra_plugins.nextpoint_sweeper` registers. Needs the `hydra` extra."""

from __future__ import annotations

import logging
import re
import uuid
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, QuotedString, Transformer
from hydra.core.utils import JobStatus
from omegaconf import OmegaConf

from nextpoint_client.batches import batches
from nextpoint_client.client import Client
from nextpoint_client.errors import Invalid, NextpointError
from nextpoint_client.experiment import Experiment
from nextpoint_client.spaces import Space
from nextpoint_client.trial import Trial

log = logging.getLogger("nextpoint.hydra")


def sweep(
    sweeper: Any,
    arguments: list[str],
    *,
    name: str | None,
    direction: str,
    n_trials: int,
    n_jobs: int,
    max_failures: int,
    params: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> None:
    parser = OverridesParser.create(config_loader=sweeper.hydra_context.config_loader)
    parsed = parser.parse_overrides([*(f"{key}={value}" for key, value in params.items()), *arguments])
    overrides = {override.get_key_element(): override for override in parsed}
    constant = [
        f"{key}={each.get_value_element_as_str()}" for key, each in overrides.items() if not each.is_sweep_override()
    ]
    space = Space()
    for key, override in overrides.items():
        if override.is_sweep_override():
            _add(space, key, override)
    if not space.parameters:
        raise Invalid("nothing is swept; give a range, such as 'lr=interval(0.01, 1)' or 'layers=range(1, 9)'")

    folder = Path(sweeper.config.hydra.sweep.dir)
    folder.mkdir(parents=True, exist_ok=True)
    OmegaConf.save(sweeper.config, folder / "multirun.yaml")
    job = re.sub(r"[^A-Za-z0-9]+", "-", sweeper.config.hydra.job.name)[:100].strip("-") or "hydra"
    fields: Any = OmegaConf.to_container(OmegaConf.create(settings), resolve=True)
    fields = {"objectives": [{"direction": direction}], "tags": ["hydra"], **fields}
    with Client() as client:
        # Hydra shows every library's INFO lines, and httpx writes one for each request.
        logging.getLogger("httpx").addFilter(lambda record: client.transport.url not in record.getMessage())
        experiment = client.create_experiment(name or f"{job}-{uuid.uuid4().hex[:12]}", space.parameters, **fields)
        log.info("Sweeping as %s", experiment)
        failures = 0
        with closing(batches(experiment, n_trials, n_jobs)) as stream:
            for done, trials in stream:
                jobs = [[*constant, *_spelled(space.values(trial.parameters))] for trial in trials]
                sweeper.validate_batch_is_legal(jobs)
                for trial, returned in zip(trials, sweeper.launcher.launch(jobs, initial_job_idx=done)):
                    failures = failures + 1 if _tell(trial, returned).state == "failed" else 0
                if failures >= max_failures:
                    raise NextpointError(f"{failures} jobs in a row failed; mend them, or raise max_failures")
        _write_best(experiment, folder / "optimization_results.yaml")


def _add(space: Space, key: str, override: Override) -> None:
    name, swept = key.lstrip("+"), override.value()
    is_log = "log" in getattr(swept, "tags", ())
    if override.is_interval_sweep():
        # Hydra makes floats of an interval's ends, unless it is written int(interval(1, 9)).
        kind = type(swept.start).__name__
        space.add(key, name=name, type=kind, low=swept.start, high=swept.end, log=is_log)
    elif override.is_range_sweep() and isinstance(steps := swept.range(), range) and steps:
        low, high = sorted([steps[0], steps[-1]])
        space.add(key, name=name, type="int", low=low, high=high, step=abs(steps.step), log=is_log)
    else:
        if hasattr(swept, "shuffle"):
            swept.shuffle = False  # Or the two passes below would differ.
        space.add_choice(key, override.sweep_string_iterator(), override.sweep_iterator(_shown), name=name)


def _shown(element: Any) -> Any:
    if isinstance(element, QuotedString):
        return element.text
    return Transformer.str(element) if isinstance(element, (list, dict)) else element


def _spelled(values: dict[str, Any]) -> list[str]:
    return [f"{key}={value}" for key, value in values.items()]


def _tell(trial: Trial, returned: Any) -> Trial:
    if returned.status != JobStatus.COMPLETED:
        error = returned._return_value  # The public property would raise it.
        log.warning("trial %d failed", trial.id, exc_info=error if isinstance(error, BaseException) else None)
        return trial.fail(f"{type(error).__name__}: {error}")
    if returned.return_value is None:
        raise Invalid("the Hydra program returned None; return a number, or metrics by name")
    return trial.tell(returned.return_value)


def _write_best(experiment: Experiment, path: Path) -> None:
    best = experiment.best()
    results: dict[str, Any] = {"name": "nextpoint", "experiment": experiment.name}
    if best.observed:
        results |= {"best_params": best.observed.parameters, "best_values": best.observed.values}
        log.info("Best: %s at %s", best.observed.values, best.observed.parameters)
    if len(best.pareto) > 1:
        results["solutions"] = [{"params": trial.parameters, "values": trial.values} for trial in best.pareto]
    OmegaConf.save(OmegaConf.create(results), path)

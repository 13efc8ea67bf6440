"""Runs methods on problems, under one protocol, and saves each run as it finishes."""

import hashlib
import tempfile
import time
import warnings
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from benchmarks.race import curves
from benchmarks.race.methods import Method, method_class
from benchmarks.race.problems import PROBLEMS, Instance, Parameters, Problem, UnavailableError
from benchmarks.race.problems.base import guessed, point_at

GIVEN = ("fair_guess", "bad_guess", "descriptors")


def _space(instance: Instance, given: str, seed: int) -> Parameters:
    if given == "bad_guess":
        # The worst of ten random points.
        rows = np.random.default_rng([seed, 1]).random((10, len(instance.parameters)))
        worst = max((point_at(instance.parameters, row) for row in rows), key=instance.true_value)
        return guessed(instance.parameters, worst)
    if given and given not in instance.informed:
        raise UnavailableError(f"it has no {given}")
    return instance.informed[given] if given else instance.parameters


def run(kind: type[Method], problem: Problem, *, seed: int, budget: int, batch: int = 1, given: str = "") -> curves.Run:
    """Ask for `batch` points, tell them all, and repeat until `budget` have been evaluated.

    A method that offers fewer is told those and asked again. A run that reaches the floor ends there, since its
    regret can change no more. `given` names what the user knows beforehand.
    """
    instance = problem.instance(seed)
    noise = np.random.default_rng([seed, 0])
    values: list[float] = []
    start, evaluating = time.process_time(), 0.0
    method = kind(_space(instance, given, seed), seed)
    optimum = problem.best_known if instance.optimum is None else instance.optimum
    while len(values) < budget:
        # Always a whole batch, so that a short run is the beginning of a long one.
        trials = method.ask(batch)
        if not trials:
            raise RuntimeError(f"{kind.__name__} offered nothing after {len(values)} evaluations")
        for trial, point in trials.items():
            before = time.process_time()
            value, measured = instance.evaluate(point, noise)
            evaluating += time.process_time() - before
            values.append(float(f"{value:.9g}"))
            method.tell(trial, measured)
        if min(values) - optimum <= problem.floor:
            values += [min(values)] * (budget - len(values))
    seconds = round(time.process_time() - start - evaluating, 2)
    versions = {package: version(package) for package in kind.packages}
    return curves.Run(problem.name, seed, batch, instance.optimum, seconds, versions, values[:budget])


@dataclass(frozen=True)
class Job:
    method: str
    label: str
    problem: str
    seed: int
    batch: int
    budget: int
    given: str = ""


def run_missing(jobs: list[Job], folder: Path) -> None:
    """Do the jobs that `folder` lacks, in order. Processes given the same jobs share them out."""
    for job in jobs:
        claim = hashlib.sha256(f"{folder.resolve()} {job}".encode()).hexdigest()
        try:
            with FileLock(Path(tempfile.gettempdir(), "nextpoint-race", claim), blocking=False):
                _run_unless_saved(job, folder)
        except Timeout:
            continue
        except UnavailableError as reason:
            print(f"skipped {job.problem}: {reason}")


def _run_unless_saved(job: Job, folder: Path) -> None:
    saved = curves.load([folder], job.label).get((job.problem, job.seed, job.batch))
    title = f"{job.label} {job.problem} seed {job.seed} batch {job.batch}"
    if saved and len(saved.values) >= job.budget:
        print(f"{title}: already saved")
        return
    kind = method_class(job.method)
    with warnings.catch_warnings(action="ignore"):
        result = run(kind, PROBLEMS[job.problem], seed=job.seed, budget=job.budget, batch=job.batch, given=job.given)
    curves.save(folder, job.label, result)
    print(f"{title}: best {min(result.values):.6g} in {result.cpu_seconds:.1f} s", flush=True)

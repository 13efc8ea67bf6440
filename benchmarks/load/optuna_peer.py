"""Optuna's GPSampler at its defaults, in processes that share a study in PostgreSQL."""

import multiprocessing
import time
import uuid
from multiprocessing.synchronize import Barrier

import optuna

from benchmarks.race.problems import PROBLEMS

PATIENCE_SECONDS = 900


def run(database: str, problem: str, *, workers: int, trials: int, seed: int) -> tuple[float, float]:
    """The seconds taken and the best value. The clock starts once every process is ready, with its imports done."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = database.replace("postgresql://", "postgresql+psycopg://")
    study = optuna.create_study(storage=storage, study_name=uuid.uuid4().hex)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "torch", "scipy.optimize", "scipy.stats", "optuna._gp.optim_mixed"])
    start = context.Barrier(workers + 1)
    processes = [
        context.Process(
            target=_work, args=(storage, study.study_name, problem, trials, seed, index, start), daemon=True
        )
        for index in range(workers)
    ]
    for process in processes:
        process.start()
    start.wait(PATIENCE_SECONDS)
    began = time.time()
    for process in processes:
        process.join(PATIENCE_SECONDS)
        if process.exitcode != 0:
            raise RuntimeError(f"an Optuna worker ended with code {process.exitcode}")
    # Trials that were under way when the last one came in count neither for it nor against it.
    ends = sorted((trial.datetime_complete.timestamp(), trial.value) for trial in study.trials)[:trials]
    return ends[-1][0] - began, min(value for _, value in ends)


def _work(storage: str, name: str, problem: str, trials: int, seed: int, index: int, start: Barrier) -> None:
    import torch

    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    instance = PROBLEMS[problem].instance(seed)
    sampler = optuna.samplers.GPSampler(seed=1_000 * seed + index)
    study = optuna.load_study(study_name=name, storage=storage, sampler=sampler)

    def objective(trial: optuna.Trial) -> float:
        point = {
            each["name"]: trial.suggest_float(each["name"], each["low"], each["high"]) for each in instance.parameters
        }
        return float(instance.true_value(point))

    start.wait(PATIENCE_SECONDS)
    study.optimize(objective, callbacks=[optuna.study.MaxTrialsCallback(trials, states=None)])

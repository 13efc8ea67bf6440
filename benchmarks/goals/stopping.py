"""The epochs that early stopping saves in tuning a neural network on handwritten digits, beside Optuna's pruners."""

import argparse
import uuid
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import optuna
from sklearn import config_context
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import nextpoint
from benchmarks.goals import saved
from benchmarks.markdown import print_table
from benchmarks.server import PATIENCE_SECONDS, serve

TRIALS = 40
EPOCHS = 27
# The best loss is also compared at this many epochs, which every method reaches.
EARLY = 150
RANGES = {"rate": (1e-4, 1.0), "drag": (0.02, 1.0), "decay": (1e-5, 1.0), "units": (8, 128), "batch": (64, 512)}
RULES = {
    "none": None,
    "median": {"kind": "median", "max_step": EPOCHS},
    "successive_halving": {"kind": "successive_halving", "max_step": EPOCHS},
}
PRUNERS: dict[str, Callable[[], optuna.pruners.BasePruner]] = {
    "none": optuna.pruners.NopPruner,
    "median": optuna.pruners.MedianPruner,
    "successive_halving": partial(optuna.pruners.SuccessiveHalvingPruner, min_resource=1, reduction_factor=3),
    "hyperband": partial(optuna.pruners.HyperbandPruner, min_resource=1, max_resource=EPOCHS),
}
Trained = tuple[int, float | None]
"""A trial's epochs, and its final loss if it was not stopped."""


@cache
def _digits() -> list[np.ndarray]:
    images, labels = load_digits(return_X_y=True)
    return train_test_split(images / 16, labels, train_size=1024, stratify=labels, random_state=0)


def _curve(rate: float, drag: float, decay: float, units: int, batch: int) -> Iterator[float]:
    """The held-out log loss after each epoch of SGD. `drag` is one minus the momentum."""
    train, test, train_labels, test_labels = _digits()
    settings = {"learning_rate_init": rate, "momentum": 1 - drag, "alpha": decay, "batch_size": batch}
    network = MLPClassifier((units,), solver="sgd", random_state=np.random.RandomState(0), **settings)
    for _ in range(EPOCHS):
        with config_context(assume_finite=True, skip_parameter_validation=True):
            chances = network.partial_fit(train, train_labels, classes=np.arange(10)).predict_proba(test)
        yield float(-np.log(np.maximum(chances[np.arange(len(test)), test_labels], 1e-15)).mean())


def _train(point: dict[str, Any], should_stop: Callable[[int, float], bool]) -> Trained:
    """No method is asked after the last epoch, when there is nothing left to save."""
    for epoch, loss in enumerate(_curve(**point), 1):
        if epoch < EPOCHS and should_stop(epoch, loss):
            return epoch, None
    return EPOCHS, loss


def _ours(url: str, rule: str, seed: int) -> Iterator[Trained]:
    parameters = [
        {"name": name, "type": type(low).__name__, "low": low, "high": high, "log": True}
        for name, (low, high) in RANGES.items()
    ]
    experiment = nextpoint.Client(url).create_experiment(
        uuid.uuid4().hex, parameters=parameters, early_stopping=RULES[rule], seed=seed
    )
    for trial in experiment.trials(TRIALS, wait=PATIENCE_SECONDS, lease_seconds=None):
        epochs, loss = _train(trial.parameters, trial.report if RULES[rule] else lambda epoch, loss: False)
        if loss is not None:
            trial.tell(loss)
        yield epochs, loss


def _optuna(rule: str, seed: int) -> Iterator[Trained]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # Hyperband draws its brackets from the study's name.
    study = optuna.create_study(
        study_name=str(seed), sampler=optuna.samplers.TPESampler(seed=seed), pruner=PRUNERS[rule]()
    )

    def should_prune(trial: optuna.Trial, epoch: int, loss: float) -> bool:
        trial.report(loss, epoch)
        return trial.should_prune()

    for _ in range(TRIALS):
        trial = study.ask()
        point = {
            name: (trial.suggest_int if isinstance(low, int) else trial.suggest_float)(name, low, high, log=True)
            for name, (low, high) in RANGES.items()
        }
        epochs, loss = _train(point, partial(should_prune, trial))
        study.tell(trial, loss, optuna.trial.TrialState.PRUNED if loss is None else None)
        yield epochs, loss


def _row(runs: list[saved.Run]) -> list[str]:
    trials = np.array([run["trials"] for run in runs], dtype=float)
    epochs, losses = trials[..., 0].cumsum(axis=1), np.nan_to_num(trials[..., 1], nan=np.inf)
    used = mean(epochs[:, -1])
    early = np.where(epochs <= EARLY, losses, np.inf).min(axis=1)
    best = [saved.estimate(each.tolist(), digits=3) for each in (losses.min(axis=1), early)]
    return [f"{used:.0f}", f"{1 - used / (TRIALS * EPOCHS):.0%}", *best]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help="to run, of nextpoint and optuna; give none for the report alone")
    parser.add_argument("--rules", nargs="+", choices=PRUNERS, default=list(PRUNERS))
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(5)))
    parser.add_argument("--data", type=Path, default=saved.FOLDER, help="the folder of saved runs")
    options = parser.parse_args()

    def path(method: str) -> Path:
        return options.data / f"stopping_{method}.jsonl"

    def complete(method: str, tune: Callable[[str, int], Iterator[Trained]], rules: list[str]) -> None:
        versions = {package: version(package) for package in (method, "scikit-learn")}
        for seed in options.seeds:
            for rule in rules:
                if saved.lacks(path(method), rule, seed):
                    saved.add(path(method), rule, seed, {"versions": versions, "trials": list(tune(rule, seed))})

    if "nextpoint" in options.methods:
        with serve() as server:
            rules = [rule for rule in options.rules if rule in RULES]
            complete("nextpoint", partial(_ours, str(server.http.base_url)), rules)
    if "optuna" in options.methods:
        complete("optuna", _optuna, options.rules)
    rows = [
        [method, rule, *_row(runs)]
        for rule in options.rules
        for method in ("nextpoint", "optuna")
        if (runs := saved.runs(path(method), rule))
    ]
    header = ["method", "rule", "epochs", "saved", "best loss", f"best loss within {EARLY} epochs"]
    print_table(f"{TRIALS} trials of up to {EPOCHS} epochs: mean ± standard error (seeds)", header, rows)


if __name__ == "__main__":
    main()

"""scikit-learn's search, with nextpoint choosing the candidates. Needs the `sklearn` extra."""

from __future__ import annotations

import math
import uuid
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from typing import Any

from nextpoint_client.batches import batches
from nextpoint_client.client import Client
from nextpoint_client.errors import Invalid, needing
from nextpoint_client.experiment import Experiment
from nextpoint_client.spaces import Space
from nextpoint_client.trial import Trial

with needing("scikit-learn", "sklearn"):
    import numpy as np
    from joblib import effective_n_jobs
    from sklearn.exceptions import FitFailedWarning
    from sklearn.model_selection import RandomizedSearchCV
    from sklearn.utils import check_random_state

Candidate = dict[str, Any]
GRID = "grid"
# The share of a uniform range that is left out at each end.
MARGIN = 1e-9


class NextpointSearchCV(RandomizedSearchCV):
    """Takes `RandomizedSearchCV`'s arguments, and has its attributes.

    `param_distributions` holds lists, SciPy's distributions, or parameters such as `{"type": "int", "low": 1,
    "high": 9}`. Each fit makes a new experiment on `client`, unless `name` gives one to create or join. `settings`
    are its definition's other fields. After a fit, `experiment_name_` names it.
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        client: Client | None = None,
        name: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(
            estimator,
            param_distributions,
            n_iter=n_iter,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            random_state=random_state,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.client = client
        self.name = name
        self.settings = settings

    def __getstate__(self) -> dict[str, Any]:
        """A fitted search is saved and shared as a model, where the client's token has no place."""
        return super().__getstate__() | ({"client": None} if hasattr(self, "cv_results_") else {})

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]]) -> None:
        space = _space(self.param_distributions)
        cv = _SameFolds(self.cv) if hasattr(self.cv, "split") else None
        folds = getattr(self, "n_splits_", 5)  # Known before the search from scikit-learn 1.9.
        batch = math.ceil(effective_n_jobs(self.n_jobs) / max(folds, 1))
        results: dict[str, Any] = {}
        failed: dict[int, Candidate] = {}
        failure: Exception | None = None
        with ExitStack() as stack:
            experiment = self._experiment(self.client or stack.enter_context(Client()), space)
            stack.callback(self.__dict__.pop, "_fits", None)
            for done, trials in stack.enter_context(closing(batches(experiment, self.n_iter, batch))):
                candidates = [space.values(trial.parameters) for trial in trials]
                try:
                    results = evaluate_candidates(candidates, cv)
                except Exception as error:
                    for trial in trials:
                        trial.fail(f"{type(error).__name__}: {error}")
                    if self.error_score == "raise" or "fits failed" not in str(error):
                        raise
                    failure = error
                    failed.update(enumerate(candidates, done))
                else:
                    for row, trial in enumerate(trials, -len(trials)):
                        self._tell(trial, results, row)
            if not results:
                raise failure or Invalid(f"{experiment.name} has no trials left to run; give another `name`")
            if failed:
                warnings.warn(f"{len(failed)} candidates failed in every fold. The last:{failure}", FitFailedWarning, 2)
                results.update(self._results_with(failed))

    def _experiment(self, client: Client, space: Space) -> Experiment:
        fields: dict[str, Any] = {"objectives": [{"name": "score", "direction": "maximize"}], "tags": ["sklearn"]}
        if self.random_state is not None:
            fields["seed"] = int(check_random_state(self.random_state).randint(2**31 - 1))
        self.experiment_name_ = self.name or f"sklearn-{uuid.uuid4().hex[:12]}"
        return client.create_experiment(self.experiment_name_, space.parameters, **{**fields, **(self.settings or {})})

    def _tell(self, trial: Trial, results: dict[str, Any], row: int) -> None:
        means = {key.removeprefix("mean_test_"): results[key][row] for key in results if key.startswith("mean_test_")}
        metric = next(iter(means)) if len(means) == 1 else self.refit
        if metric not in means:
            raise Invalid("with several scorers, `refit` must name the one to search by")
        folds = self._fits[1]
        # scikit-learn's standard deviation divides by the number of folds.
        sem = results[f"std_test_{metric}"][row] / math.sqrt(folds - 1) if folds > 1 else math.nan
        trial.tell(means | {"score": means[metric]}, sem={"score": sem})

    def _format_results(self, candidates: list[Candidate], folds: int, fits: list[Any], *more: Any) -> dict[str, Any]:
        self._fits = candidates, folds, fits
        return super()._format_results(candidates, folds, fits, *more)

    def _results_with(self, failed: dict[int, Candidate]) -> dict[str, Any]:
        """scikit-learn keeps nothing of a batch in which every fit failed, as it expects only one batch."""
        candidates, folds, fits = self._fits
        blank = fits[0] | {"fit_time": 0.0, "score_time": 0.0}
        for key in blank.keys() & {"test_scores", "train_scores"}:
            is_named = isinstance(blank[key], dict)
            blank[key] = dict.fromkeys(blank[key], self.error_score) if is_named else self.error_score
        for row, candidate in failed.items():
            candidates.insert(row, candidate)
            fits[row * folds : row * folds] = [blank] * folds
        return self._format_results(candidates, folds, fits)


class _SameFolds:
    """A splitter that shuffles without a seed would give each batch other folds."""

    def __init__(self, splitter: Any) -> None:
        self._splitter = splitter
        self._folds: list[Any] = []

    def split(self, *data: Any, **options: Any) -> list[Any]:
        self._folds = self._folds or list(self._splitter.split(*data, **options))
        return self._folds


def _space(distributions: Any) -> Space:
    space = Space()
    grids = [distributions] if isinstance(distributions, Mapping) else list(distributions)
    if len(grids) > 1:
        space.parameters.append({"name": GRID, "type": "categorical", "values": list(range(len(grids)))})
    for index, grid in enumerate(grids):
        for key, given in grid.items():
            where = {"name": f"{key} ({GRID} {index})", "when": {GRID: [index]}} if len(grids) > 1 else {"name": key}
            _add(space, key, given, where)
    return space


def _add(space: Space, key: str, given: Any, where: dict[str, Any]) -> None:
    kind = getattr(getattr(given, "dist", None), "name", None)
    if isinstance(given, Mapping):
        space.add(key, **{**given, **where})
    elif kind == "uniform":
        # A random draw never hits an end, so people write `C=uniform(0, 4)` although 0 is refused.
        low, high = map(float, given.support())
        least, most = map(float, given.ppf([MARGIN, 1 - MARGIN]))
        space.add(key, lambda value: min(max(value, least), most), type="float", low=low, high=high, **where)
    elif kind in ("loguniform", "reciprocal", "randint"):
        number = int if kind == "randint" else float
        low, high = map(number, given.support())
        space.add(key, type=number.__name__, low=low, high=high, log=number is float, **where)
    elif hasattr(given, "ppf"):
        number = int if hasattr(given, "pmf") else float
        space.add_quantile(key, lambda share: number(given.ppf(share)), **where)
    elif isinstance(given, str) or not hasattr(given, "__iter__"):
        raise TypeError(f"{key} must be a list, a SciPy distribution or a nextpoint parameter, not {given!r}")
    else:
        space.add_choice(key, given, **where)

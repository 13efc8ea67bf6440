"""Every model that a method asks for, on one snapshot. Each is fitted when it is first needed."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from nextpoint.engine.models.censoring import censored, take_as_bounds
from nextpoint.engine.models.costs import Costs
from nextpoint.engine.models.failures import PATTERNS, Failures
from nextpoint.engine.models.fidelity import FidelityScale
from nextpoint.engine.models.neural import fit_neural
from nextpoint.engine.models.outcome import Outcome, Training
from nextpoint.engine.models.partial_curves import forecasts
from nextpoint.engine.models.plugins import fit_plugin
from nextpoint.engine.models.results import Results
from nextpoint.engine.models.source import sources_for
from nextpoint.engine.models.surrogates import fit_gp
from nextpoint.engine.models.transfer import Transfer
from nextpoint.engine.optim.embedding import Embedding
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.method import Method
from nextpoint.spec.work import Snapshot, State, part

SURROGATES: dict[str, Callable[[Training], Outcome]] = {
    "gp": fit_gp,
    "sparse_gp": fit_gp,
    "saas": fit_gp,
    "embedding": fit_gp,
    "neural": fit_neural,
}
# Stopping rules cut most trials short, and each one in a GP costs as much as a result.
MOST_STOPPED = 500


class Models:
    def __init__(self, snapshot: Snapshot, method: Method, *, refit: bool = False) -> None:
        """Without `refit`, the stored hyperparameters are used as they are."""
        self.snapshot, self.method, self._refit = snapshot, method, refit
        self.definition, self.history = snapshot.definition, snapshot.history
        self.objectives = [objective.name for objective in self.definition.objectives]
        self.space = space = Space(self.definition)
        self.fidelity = FidelityScale(space) if self.definition.fidelity else None
        self.target = space.holding({self.fidelity.name: self.fidelity.target} if self.fidelity else {})
        """The points whose results count."""
        self.embedding = Embedding(space, method.optimiser.subspace) if method.optimiser.subspace else None
        self.rows = space.encode([trial.parameters for trial in self.history.completed])
        self.stopped = self.history.stopped[-MOST_STOPPED:]
        self.stopped_rows = space.encode([trial.parameters for trial in self.stopped])
        found = {name: Results.of(self.rows, self.history.completed, name) for name in self.definition.required_metrics}
        self.results = {metric: results for metric, results in found.items() if len(results)}
        """For each objective or constrained metric that has any."""

    def at_target(self, x: Array) -> Array:
        return self.fidelity.at_target(x) if self.fidelity else x

    @cached_property
    def transfers(self) -> dict[str, Transfer]:
        """By metric, for those that a relative has something to teach."""
        relatives = self.snapshot.relatives if "related_experiments" in self.method.prior_terms else []
        stored, sign_of = {} if self._refit else part(self.snapshot.state, "related"), self.definition.sign_of
        return {
            metric: Transfer(self.space, sources, self.results.get(metric), sign_of(metric), part(stored, metric))
            for metric in self.definition.required_metrics
            if relatives and (sources := sources_for(self.space, metric, relatives))
        }

    @cached_property
    def guides(self) -> list[Transfer]:
        """Those whose best points are good here too. Of a metric with a target, relatives know only the values."""
        names = [each.name for each in self.definition.objectives if each.target is None]
        return [self.transfers[name] for name in names if name in self.transfers]

    @cached_property
    def _forecasts(self) -> dict[str, Results]:
        """By objective, for each stopped trial. The value is NaN where its curve gives none."""
        return {
            name: Results(self.stopped_rows, *forecasts(self.definition, index, self.history.completed, self.stopped))
            for index, name in enumerate(self.objectives if "partial_curves" in self.method.prior_terms else ())
        }

    @cached_property
    def _fitted(self) -> dict[str, Outcome]:
        fitted = {metric: self._outcome(metric) for metric in self.results}
        for metric, outcome in fitted.items() if "censored_results" in self.method.prior_terms else ():
            if (sides := self.sides(metric)).any():
                take_as_bounds(outcome, sides)
        ranged = [each for each in self.definition.objectives if each.name in fitted]
        return fitted | {each.name: replace(fitted[each.name], possible=each.possible) for each in ranged}

    def sides(self, metric: str) -> Array:
        """For each of its results: 1 when the true value is above it, -1 when below, and else 0."""
        told = [trial.censored.get(metric) for trial in self.history.completed if metric in trial.values]
        return np.array([(side == "above") - (side == "below") for side in told], dtype=float)

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """By metric. Its better or safer values are the greater latent ones."""
        return self.censored(depth=0.0)

    def censored(self, depth: float) -> dict[str, Outcome]:
        """`depth` is how far below the median, on the latent scale, the worst stopped trial is put."""
        outcomes, steps = dict(self._fitted), np.array([trial.step or 0 for trial in self.stopped])
        # Being far from a target bounds a value on neither side.
        metrics = [each.name for each in self.definition.objectives if each.name in outcomes and each.target is None]
        for metric in metrics if self.stopped and "censored_results" in self.method.prior_terms else ():
            last_values = np.array([trial.values.get(metric, np.nan) for trial in self.stopped])
            bounds = np.isnan(self._forecasts[metric].values) if self._forecasts else slice(None)
            if len(rows := self.stopped_rows[bounds]):
                ended = rows, steps[bounds], last_values[bounds]
                outcomes[metric] = censored(outcomes[metric], *ended, self.fidelity, depth)
        return outcomes

    def _outcome(self, metric: str) -> Outcome:
        surrogate, stored = self.method.surrogate, self.snapshot.state
        training = Training(
            self.space,
            self.results[metric],
            surrogate,
            sign=self.definition.sign_of(metric),
            warp=metric in surrogate.warped,
            state=part(part(stored, "outcomes"), metric),
            refit=self._refit,
            fidelity=self.fidelity,
            embedding=self.embedding,
            device=self.snapshot.device,
        )
        if more := self._forecasts.get(metric):
            more = more[~np.isnan(more.values)]
            training = replace(training, results=training.results + more, forecasts=len(more))
        if transfer := self.transfers.get(metric):
            training = transfer.informed(training)
        return replace(SURROGATES.get(surrogate.kind, fit_plugin)(training), results=self.results[metric])

    @cached_property
    def failures(self) -> Failures | None:
        if "success" not in self.method.weights:
            return None
        ran, failed = np.vstack([self.rows, self.stopped_rows]), self.space.encode(self.history.failed)
        return Failures(self.space, ran, failed, state=part(self.snapshot.state, "failures"), refit=self._refit)

    @property
    def fails_at_random(self) -> bool:
        return self.failures is not None and self.failures.pattern is PATTERNS["random"]

    @cached_property
    def costs(self) -> Costs | None:
        if "cost" not in self.method.weights:
            return None
        told, state = [trial.cost for trial in self.history.completed], part(self.snapshot.state, "costs")
        return Costs(self.space, self.rows, np.array(told, dtype=float), self.fidelity, state=state, refit=self._refit)

    def state(self) -> State:
        """Fits every model."""
        return {
            "outcomes": {metric: outcome.state for metric, outcome in self.outcomes.items()},
            "related": {metric: transfer.state() for metric, transfer in self.transfers.items()},
            "failures": self.failures.regression.state if self.failures else {},
            "costs": self.costs.outcome.state if self.costs and self.costs.outcome else {},
        }

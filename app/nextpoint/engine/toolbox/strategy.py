"""One objective, under any of the toolbox's surrogates and acquisitions."""

from functools import partial
from typing import cast

import numpy as np
from scipy.special import expit

from nextpoint.engine.fitting import Fit
from nextpoint.engine.kernels import Kernel
from nextpoint.engine.planner import PROMISING
from nextpoint.engine.scores import Score
from nextpoint.engine.search import Effort, maximize
from nextpoint.engine.single import SingleObjective
from nextpoint.engine.stopped import with_stopped
from nextpoint.engine.strategies import EXACT_UP_TO, model_kind
from nextpoint.engine.toolbox.acquisitions import METHODS, Situation, growing_kappa
from nextpoint.engine.toolbox.embedding import Embedding, Tied
from nextpoint.engine.toolbox.learning import Learner
from nextpoint.engine.toolbox.models import Task, fit_gp, fit_neural
from nextpoint.engine.toolbox.representers import representers
from nextpoint.engine.toolbox.saas import Saas
from nextpoint.engine.toolbox.surrogate import Surrogate
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.readings import ModelSummary
from nextpoint.spec.work import Snapshot, State

CONTENDERS = 192
# On the latent scale: how sharply a score that is no logarithm turns into a promised gain.
SOFTENING = 0.1


class Toolbox(SingleObjective):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        model, chosen = self.definition.model, self.definition.acquisition.kind
        self.kind = model_kind(snapshot)
        self.kernel: Kernel = "matern52" if model.kernel == "auto" else model.kernel
        self.method = METHODS["ei" if chosen == "auto" else chosen]
        self.efforts = self.method.efforts
        if chosen != "auto":
            self.acquisition_name = chosen
        self.embedding = Embedding(self.space, len(self.history.completed)) if self.kind == "embedding" else None
        self.search = self.embedding.maximize if self.embedding else maximize
        # A stored fit is of use only to the same method.
        self._method_key = f"{self.kind} {self.kernel} {'slice' if model.hyperparameters == 'slice' else 'map'}"

    def design(self, space: Space) -> Array:
        if not self.embedding:
            return super().design(space)
        inner = self.embedding.holding(space)
        rows = np.vstack([super().design(inner), inner.sample(16, self.random())])
        return self.embedding.lifted(rows, space)

    def fit_one(self, metric: str, refit: bool) -> Fit:
        results, stored = self.results[metric], self.stored("toolbox")
        task = Task(
            self.space,
            results,
            sign=self.definition.objectives[0].sign,
            sampled=self.definition.model.hyperparameters == "slice",
            state=stored if stored.get("method") == self._method_key else {},
            refit=refit,
            rng=self.random(),
            device=self.snapshot.device,
        )
        if self.kind == "neural":
            fit = fit_neural(task)
        else:
            learner = partial(Tied, embedding=self.embedding) if self.embedding else Learner
            sparse = self.kind == "sparse_gp" or (self.kind != "gp" and len(results) > EXACT_UP_TO)
            fit = fit_gp(task, self.kernel, Saas if self.kind == "saas" else learner, sparse=sparse)
        return with_stopped(fit, self.space, self.history.stopped, metric)

    def state(self) -> State:
        state = super().state()
        return state | {"toolbox": state.pop("fits")[self.metric] | {"method": self._method_key}}

    def summary(self, fit_seconds: float) -> ModelSummary:
        described = self.fits[self.metric].described(self.space)
        if self.embedding:
            described = described | {"dimensions": self.embedding.dimensions}
        if self.acquisition_name == "lcb":
            described = described | {"kappa": self.kappa()}
        return ModelSummary(
            kind=self.kind,
            kernel=None if self.kind == "neural" else self.kernel,
            acquisition=self.acquisition_name,
            hyperparameters={self.metric: described},
            fit_seconds=fit_seconds,
        )

    def kappa(self) -> float:
        fixed = self.definition.acquisition.kappa
        return growing_kappa(len(self.taken) + 1, self.space.combinations) if fixed is None else fixed

    def situation(self, space: Space) -> Situation:
        fit, rng = self.believed[self.metric], self.random()
        contenders = partial(
            representers,
            fit.gp,
            self.safe_best,
            space,
            rng,
            around=self.promising(),
            count=CONTENDERS,
            weights=(self.failures.penalty(),) if self.failures else (),
            search=self.search,
        )
        return Situation(cast(Surrogate, fit.gp), self.safe_best, fit.warp, self.kappa(), rng, contenders)

    def _score(self, situation: Situation) -> Score:
        score = self.method.score(situation)
        weighted = self.failures or self.costs
        return _LogGain(score, self.safe_best) if weighted and not self.method.logarithm else score

    def acquisition(self) -> Score:
        return self._score(self.situation(self.space))

    def quantities(self, chunks: list[Array]) -> Array:
        """The acquisition as a textbook defines it, in the user's units."""
        situation = self.situation(self.space)
        score = self.method.score(situation)
        return self.method.in_units(situation, np.concatenate([score.values(rows) for rows in chunks]))

    def propose(self, space: Space, rng: np.random.Generator, effort: Effort) -> Array:
        situation = self.situation(space)
        score = self.per_cost(self.penalised(self._score(situation)))
        around = np.vstack([self.promising(), situation.representers if self.method.looks_ahead else self.leaders])
        found = self.search(score, space, rng, around=around, tried=self.tried, effort=effort)
        self.leaders = found.rows[: 4 * PROMISING : 4]
        return found.rows


class _LogGain:
    """The logarithm of what a latent score promises beyond the best, so that cost and failures can weight it."""

    def __init__(self, score: Score, best: float) -> None:
        self.score, self.best, self.differentiable = score, best, score.differentiable

    def _of(self, values: Array) -> tuple[Array, Array]:
        excess = (values - self.best) / SOFTENING
        # Below the floor softplus is the exponential, whose logarithm is the excess itself.
        floored = np.maximum(excess, -30)
        gain = np.logaddexp(0, floored)
        return np.log(gain) + excess - floored, expit(floored) / gain / SOFTENING

    def values(self, x: Array) -> Array:
        return self._of(self.score.values(x))[0]

    def values_and_gradients(self, x: Array) -> tuple[Array, Array]:
        values, gradients = self.score.values_and_gradients(x)
        logs, slopes = self._of(values)
        return logs, slopes[:, None] * gradients

"""The told values of the integrand, kept as logarithms so that none underflows."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from nextpoint.engine.models.results import least, subsample
from nextpoint.engine.quadrature.domain import Domain
from nextpoint.space.axes import Array
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Completed

# An exact GP costs the cube of this.
MOST_RESULTS = 1000


@dataclass(frozen=True)
class Results:
    """In the order in which they were told. f is the integrand and p the prior."""

    x: Array
    sign: Array
    log_size: Array
    """log |f|"""
    log_sem: Array
    log_mass: Array
    """log |f| p. Minus infinity outside the prior."""
    trials: np.ndarray

    @classmethod
    def of(cls, definition: Definition, domain: Domain, completed: list[Completed]) -> "Results":
        assert definition.integral
        name = definition.objectives[0].name
        trials = [trial for trial in completed if trial.zero or name in trial.values]
        x = domain.encode([trial.parameters for trial in trials])
        zero = -np.inf if definition.integral.log_values else 0.0
        values = np.array([zero if trial.zero else trial.values[name] for trial in trials], dtype=float)
        with np.errstate(divide="ignore"):
            log_sem = np.log([trial.sem.get(name, 0.0) for trial in trials])
            if definition.integral.log_values:
                # Users mark impossible points with the most negative float, whose square would overflow.
                values = np.where(values < -1e100, -np.inf, values)
                sign, log_size, log_sem = np.isfinite(values) * 1.0, values, log_sem + values
            else:
                sign, log_size = np.sign(values), np.log(np.abs(values))
        log_mass = np.where(domain.contains(x), log_size + domain.prior.log_density(x), -np.inf)
        return cls(x, sign, log_size, log_sem, log_mass, np.array(trials, dtype=object))

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, which: np.ndarray) -> "Results":
        return Results(*(getattr(self, field.name)[which] for field in fields(self)))

    @cached_property
    def drops(self) -> Array:
        """How far each log |f| p is below the greatest."""
        return self.log_mass.max() - self.log_mass

    def straddle_peak(self) -> bool:
        """Whether enough results lie in a posterior's bulk, which is about d / 2 nats deep, to show its shape."""
        dimensions = self.x.shape[1]
        return bool((self.drops < dimensions / 2 + 2).sum() >= dimensions + 2)

    def thinned(self) -> "Results":
        """At most MOST_RESULTS: the newest, the heaviest, and an even share of all."""
        if len(self) <= MOST_RESULTS:
            return self
        share = MOST_RESULTS // 4
        return self[subsample(len(self), MOST_RESULTS, least(-self.log_mass, share), np.arange(len(self))[-share:])]

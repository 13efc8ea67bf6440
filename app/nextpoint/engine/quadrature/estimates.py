"""From a model's moments to what is reported: the integral with its interval, and posterior expectations."""

import math
import sys
from collections import defaultdict

import numpy as np
from scipy import special

from nextpoint.engine.quadrature.models import Model
from nextpoint.spec.integrals import Estimate, Expectation

# A GP is overconfident on points chosen to please it, and on integrands rougher than its kernel. Standard deviations
# are multiplied by this, which brought the 95% interval's coverage to 95% on integrands that the benchmark leaves out.
CAUTION = 2.0
# The least relative standard deviation of a likelihood's integral until its peak has been found.
BLIND = 3.0
# In posterior standard deviations.
TAIL = 4.0
LOG_MIN, LOG_MAX = math.log(sys.float_info.min), math.log(sys.float_info.max)


def estimate(model: Model, evaluations: int, *, likelihood: bool, unseen: float | None) -> Estimate:
    """`unseen` is None once a likelihood's peak has been found; until then, the nats by which it may be higher."""
    mean, variance, least, gap = model.moments()
    process = model.process
    variance *= max(process.surprise(process.solve(model.embedding), process.y - process.mean) / process.outputscale, 1)
    std = CAUTION * math.hypot(math.sqrt(variance), gap)
    # Values have passed through logarithms, which costs them digits.
    std = max(std, 16 * sys.float_info.epsilon * (1 + abs(model.log_scale)) * abs(mean))
    if unseen is not None:
        std = max(std, BLIND * abs(mean))
    quantile = _quantile(len(model.results))
    if likelihood and least > 0:
        # A log-normal interval, so that a positive integral has positive ends.
        reach = quantile * math.sqrt(np.logaddexp(0, 2 * math.log(std / mean)))
        below, above = reach + math.log(mean / least), reach + (unseen or 0)
        ends = [(1.0, math.log(mean) - below), (1.0, math.log(mean) + above)]
        relative_error = max(math.expm1(above), -math.expm1(-below)) if above < LOG_MAX else None
    else:
        ends = [_signed_log(mean - quantile * std), _signed_log(mean + quantile * std)]
        relative_error = _number(1, math.log(quantile * std) - math.log(abs(mean))) if mean else None
    fields: dict[str, float | None] = {"std": _number(1, math.log(std) + model.log_scale)}
    for name, (sign, log_size) in zip(("mean", "lower", "upper"), [_signed_log(mean), *ends], strict=True):
        log_size += model.log_scale
        fields[name] = _number(sign, log_size)
        fields[f"log_{name}"] = log_size if sign > 0 and math.isfinite(log_size) else None
    return Estimate(evaluations=evaluations, relative_error=relative_error, **fields)


def expectations(model: Model, objective: str) -> dict[str, Expectation]:
    """Each other metric's posterior mean: the ratio of the integrals of metric * f and of f, by the same weights."""
    told = [trial.values for trial in model.results.trials]
    if (model.results.sign < 0).any():
        return {}
    # Where f is zero the metric does not matter, so it need not have been told.
    groups = defaultdict(list)
    for name in sorted({name for values in told for name in values} - {objective}):
        known = np.array([name in values for values in told]) | (model.shares == 0)
        groups[tuple(np.flatnonzero(known))].append(name)
    found, integral = {}, model.moments().least
    for indices, names in groups.items():
        rows = np.array(indices)
        process, embedding, shares = model.process.subset(rows), model.embedding[rows], model.shares[rows]
        weights = process.solve(embedding) * shares
        if len(rows) < 3 or (total := weights.sum()) <= 0:
            continue
        unit_std = CAUTION * math.sqrt(model.remaining(process, embedding)) / total
        # Mass that the weights miss, such as the offset's beyond the focus, is taken to lie far out in the tails.
        missed = TAIL * abs(integral / total - 1)
        for name in names:
            values = np.array([told[row].get(name, 0.0) for row in rows]) * (shares > 0)
            size = float(np.abs(values).max()) or 1.0
            mean = float(weights @ (values / size) / total)
            offsets = values / size - mean
            spread = math.sqrt(max(weights @ offsets**2 / total, 0))
            # The error is that of integrating (metric - mean) * f, whose outputscale is estimated from its values.
            # As for the integral, it is at least what the errors of leaving out the weightiest results show.
            part = offsets * shares
            outputscale = max(
                float(np.mean(process.whiten(part) ** 2)), process.surprise(process.solve(embedding), part)
            )
            std = math.hypot(unit_std * math.sqrt(outputscale), missed * spread)
            reach = _quantile(len(rows)) * std
            fields = {"mean": mean, "std": std, "lower": mean - reach, "upper": mean + reach, "posterior_std": spread}
            found[name] = Expectation(**{key: np.nan_to_num(float(each) * size) for key, each in fields.items()})
    return found


def _quantile(count: int) -> float:
    """Student's, since the outputscale is estimated from this many results."""
    return float(special.stdtrit(max(count - 1, 1), 0.975))


def _signed_log(value: float) -> tuple[float, float]:
    return float(np.sign(value)), math.log(abs(value)) if value else 0.0


def _number(sign: float, log_size: float) -> float | None:
    """None where a float cannot hold it."""
    if not sign:
        return 0.0
    return sign * math.exp(log_size) if LOG_MIN < log_size < LOG_MAX else None

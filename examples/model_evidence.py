"""Compare a line and a parabola by their evidence, and average their predictions.

The weights have standard normal priors and the noise is known, so the exact answers can be printed beside the
estimates. Start `nextpoint serve` first.
"""

import numpy as np
from scipy import special, stats

import nextpoint

NOISE, NEW_X = 0.3, 1.5
x = np.linspace(-1, 1, 40)
y = 0.5 + x + 0.3 * x**2 + np.random.default_rng(0).normal(0, NOISE, len(x))


def integrated(model: str, powers: np.ndarray) -> tuple[float, float]:
    """The log evidence, and the posterior mean of the prediction at NEW_X."""
    experiment = nextpoint.Client().create_experiment(
        f"evidence-{model}",
        [{"name": f"w{power}", "type": "float", "prior": {"kind": "normal", "mean": 0, "std": 1}} for power in powers],
        objectives=[{"name": "log_likelihood"}],
        integral={"method": "wsabi_l", "log_values": True, "relative_error": 0.05},
        max_trials=100,
        seed=0,
    )
    while trials := experiment.ask(4).trials:
        for trial in trials:
            weights = np.array([trial.parameters[f"w{power}"] for power in powers])
            log_likelihood = stats.norm.logpdf(y, x[:, None] ** powers @ weights, NOISE).sum()
            trial.tell({"log_likelihood": log_likelihood, "prediction": NEW_X**powers @ weights})
    found = experiment.integral()
    print(f"{model}: {found.evaluations} evaluations, log evidence from {found.log_lower:.3f} to {found.log_upper:.3f}")
    return found.log_mean, found.expectations["prediction"].mean


def exact(powers: np.ndarray) -> tuple[float, float]:
    features = x[:, None] ** powers
    covariance = features @ features.T + NOISE**2 * np.eye(len(x))
    weights = features.T @ np.linalg.solve(covariance, y)
    return stats.multivariate_normal.logpdf(y, cov=covariance), NEW_X**powers @ weights


models = {"line": np.arange(2), "parabola": np.arange(3)}
answers = {"estimated": [integrated(*each) for each in models.items()], "exact": list(map(exact, models.values()))}
for kind, pairs in answers.items():
    log_evidence, predictions = np.transpose(pairs)
    chances = special.softmax(log_evidence)
    print(
        f"{kind}: log evidence {log_evidence[0]:.3f} and {log_evidence[1]:.3f}, "
        f"chance of the parabola {chances[1]:.3f}, averaged prediction {chances @ predictions:.3f}"
    )

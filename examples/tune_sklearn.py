"""Tunes a support vector machine on scikit-learn's handwritten digits.

Start `nextpoint serve`, then run this. Run it in several terminals at once, and they share the 25 trials.
"""

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

import nextpoint

images, labels = load_digits(return_X_y=True)


def accuracy(**settings: float | str) -> float:
    return cross_val_score(SVC(**settings), images, labels, cv=2).mean()


experiment = nextpoint.Client().create_experiment(
    "digits",
    parameters=[
        {"name": "C", "type": "float", "low": 1e-2, "high": 1e3, "log": True},
        {"name": "gamma", "type": "float", "low": 1e-6, "high": 1e-2, "log": True},
    ],
    objectives=[{"name": "accuracy", "direction": "maximize"}],
    max_trials=25,
    seed=0,
)
best = experiment.optimize(accuracy).observed

print(f"scikit-learn's defaults: {accuracy():.4f}")
print(f"tuned: {best.values['accuracy']:.4f} with {best.parameters}")

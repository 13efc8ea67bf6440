"""Tune an SVM mostly on small subsets of its data, within a budget of CPU seconds.

Start `nextpoint serve` first.
"""

import time

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

import nextpoint

train, test, train_labels, test_labels = train_test_split(*load_digits(return_X_y=True), random_state=0)

experiment = nextpoint.Client().create_experiment(
    "svm-on-subsets",
    [
        {"name": "C", "type": "float", "low": 1e-2, "high": 1e4, "log": True},
        {"name": "gamma", "type": "float", "low": 1e-6, "high": 1.0, "log": True},
        {"name": "subset", "type": "float", "low": 0.03, "high": 1.0, "log": True},
    ],
    objectives=[{"name": "error"}],
    fidelity={"parameter": "subset", "target": 1.0},
    max_cost=0.6,
    seed=0,
)

for trial in experiment.trials():
    settings = dict(trial.parameters)
    rows = round(settings.pop("subset") * len(train))
    began = time.process_time()
    accuracy = SVC(**settings).fit(train[:rows], train_labels[:rows]).score(test, test_labels)
    # With no `cost`, the seconds from ask to tell are taken.
    trial.tell(1 - accuracy, cost=time.process_time() - began)

for level in experiment.model().fidelities:
    print(f"subset {level.value:<6} adds {level.bias:.3f} to the error, and takes {1000 * level.cost:.0f} ms")
best, status = experiment.best(), experiment.status()
print(f"{status.counts.completed} trials took {status.cost_spent:.2f} s")
print(f"error on all the data: {best.observed.values['error']:.4f} at {best.observed.parameters}")
print("recommended:", best.recommended.parameters)

"""Tunes a small neural network, and lets successive halving stop the trials that fall behind.

Start `nextpoint serve`, then run this.
"""

from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import nextpoint

EPOCHS, TRIALS = 9, 15
images, labels = load_digits(return_X_y=True)
train, test, train_labels, test_labels = train_test_split(images / 16, labels, random_state=0)


def fit(trial: nextpoint.Trial, rate: float, decay: float) -> float | None:
    network = MLPClassifier((32,), learning_rate_init=rate, alpha=decay, random_state=0)
    for epoch in range(1, EPOCHS + 1):
        network.partial_fit(train, train_labels, classes=range(10))
        loss = log_loss(test_labels, network.predict_proba(test))
        if trial.report(epoch, loss):
            return None
    return loss


experiment = nextpoint.Client().create_experiment(
    "digits-network",
    parameters=[
        {"name": "rate", "type": "float", "low": 1e-4, "high": 1, "log": True},
        {"name": "decay", "type": "float", "low": 1e-5, "high": 1, "log": True},
    ],
    objectives=[{"name": "loss"}],
    early_stopping={"kind": "successive_halving", "max_step": EPOCHS},
    max_trials=TRIALS,
    seed=0,
)
best = experiment.optimize(fit).observed

print(f"trained {sum(trial.last_report.step for trial in experiment.history())} of {TRIALS * EPOCHS} epochs")
print(f"loss {best.values['loss']:.3f} with {best.parameters}")

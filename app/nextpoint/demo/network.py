"""A network with one hidden layer that tells three noisy spirals apart: tuned, then calibrated."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpoint_client import Client, Trial

Array = NDArray[Any]

CLASSES = ["red", "green", "blue"]
EPOCHS = 12
WORKERS = 4
# An epoch takes a millisecond or two, which nobody could watch.
EPOCH_PAUSE_SECONDS = 0.05
PARAMETERS: list[dict[str, Any]] = [
    {"name": "learning_rate", "type": "float", "low": 0.005, "high": 5, "log": True},
    {"name": "width", "type": "int", "low": 4, "high": 256, "log": True},
    {"name": "weight_decay", "type": "float", "low": 1e-6, "high": 0.1, "log": True},
    {"name": "momentum", "type": "float", "low": 0, "high": 0.95},
    {"name": "activation", "type": "categorical", "values": ["relu", "tanh"]},
]


def spirals(count: int, seed: int, noise: float) -> tuple[Array, Array]:
    rng = np.random.default_rng(seed)
    labels, radius = rng.integers(len(CLASSES), size=count), rng.uniform(0.1, 1, count)
    angle = 4 * radius + 2 * np.pi * labels / len(CLASSES) + rng.normal(0, noise, count)
    return 2 * np.c_[radius * np.cos(angle), radius * np.sin(angle)], labels


class Network:
    def __init__(self, width: int, activation: str) -> None:
        rng = np.random.default_rng(0)
        self.relu = activation == "relu"
        shapes = [((2, width), 1), ((width,), 1), ((width, len(CLASSES)), width**-0.5), ((len(CLASSES),), 0)]
        self.weights = [rng.normal(0, size, shape) for shape, size in shapes]

    def forward(self, x: Array) -> tuple[Array, Array]:
        """The hidden layer, and the classes' probabilities."""
        inner, inner_bias, outer, outer_bias = self.weights
        hidden = np.maximum(x @ inner + inner_bias, 0) if self.relu else np.tanh(x @ inner + inner_bias)
        logits = hidden @ outer + outer_bias
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return hidden, odds / odds.sum(axis=1, keepdims=True)

    def train(
        self, x: Array, y: Array, epochs: int, learning_rate: float, weight_decay: float, momentum: float
    ) -> Iterator[int]:
        """Stochastic gradient descent. Yields after each epoch."""
        velocities = [np.zeros_like(each) for each in self.weights]
        for epoch in range(1, epochs + 1):
            for rows in np.array_split(np.arange(len(x)), len(x) // 30):
                hidden, probabilities = self.forward(x[rows])
                error = (probabilities - np.eye(len(CLASSES))[y[rows]]) / len(rows)
                back = error @ self.weights[2].T * (hidden > 0 if self.relu else 1 - hidden**2)
                gradients = [x[rows].T @ back, back.sum(axis=0), hidden.T @ error, error.sum(axis=0)]
                for weight, velocity, gradient in zip(self.weights, velocities, gradients, strict=True):
                    velocity[:] = momentum * velocity + gradient + weight_decay * weight
                    weight -= learning_rate * velocity
            yield epoch

    def scores(self, x: Array, y: Array) -> dict[str, float]:
        probabilities = self.forward(x)[1]
        loss = -np.log(probabilities[np.arange(len(y)), y].clip(1e-3)).mean()
        return {"loss": float(loss), "accuracy": float((probabilities.argmax(axis=1) == y).mean())}


def tune(client: Client) -> None:
    training, validation = spirals(600, seed=0, noise=0.4), spirals(600, seed=1, noise=0.4)
    experiment = client.create_experiment(
        "spiral-network",
        PARAMETERS,
        objectives=[{"name": "loss"}],
        early_stopping={"kind": "median", "min_step": 5, "min_trials": 12},
        max_trials=48,
        seed=0,
    )

    @np.errstate(all="ignore")  # A run that diverges gives NaN, and so is told as failed.
    def evaluate(trial: Trial, width: int, activation: str, **descent: Any) -> dict[str, float] | None:
        network = Network(width, activation)
        for epoch in network.train(*training, EPOCHS, **descent):
            time.sleep(EPOCH_PAUSE_SECONDS)
            if trial.report(epoch, network.scores(*validation)):
                return None
        return network.scores(*validation)

    with ThreadPoolExecutor(WORKERS) as threads:
        names = [f"worker-{number + 1}" for number in range(WORKERS)]
        list(threads.map(lambda worker: experiment.optimize(evaluate, worker=worker, progress=False), names))


def calibrate(client: Client) -> None:
    """A wide network learns a few noisy points by heart, and so is far too sure of itself."""
    network = Network(128, "relu")
    for _ in network.train(*spirals(90, seed=2, noise=0.6), 1200, learning_rate=0.05, weight_decay=0, momentum=0.9):
        pass
    for seed, name in enumerate(["spirals-validation", "spirals-test"], start=3):
        x, y = spirals(3000, seed, noise=0.6)
        labels = [CLASSES[label] for label in y]
        client.predictions.upload(name, {"classes": CLASSES, "labels": labels, "probabilities": network.forward(x)[1]})
    client.calibrators.fit("spirals-temperature", "spirals-validation", method="temperature")
    client.conformal.fit("spirals-90", "spirals-validation", alpha=0.1)

"""The maps of fitted calibrators. Each gives the new probabilities, or the new standard deviations."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nextpoint_client.errors import Invalid
from nextpoint_client.offline.data import (
    SMALLEST_PROBABILITY,
    Classification,
    Predictions,
    Regression,
    sigmoid,
    softmax,
    two_columns,
)

Parameters = Mapping[str, Any]


def temperature(parameters: Parameters, data: Classification) -> np.ndarray:
    if parameters["temperature"] == 1:
        return data.probabilities
    logits = data.logits()
    logits /= parameters["temperature"]
    return softmax(logits)


def platt(parameters: Parameters, data: Classification) -> np.ndarray:
    slopes, intercepts = parameters["slope"], parameters["intercept"]
    return _one_vs_rest(data, lambda place, column: sigmoid(slopes[place] * log_odds(data, column) + intercepts[place]))


def isotonic(parameters: Parameters, data: Classification) -> np.ndarray:
    inputs, outputs = parameters["inputs"], parameters["outputs"]
    return _one_vs_rest(data, lambda place, column: np.interp(column, inputs[place], outputs[place]))


def histogram(parameters: Parameters, data: Classification) -> np.ndarray:
    values = np.array(parameters["values"])
    return _one_vs_rest(data, lambda place, column: values[place, equal_width_bin(column, values.shape[1])])


def label_smoothing(parameters: Parameters, data: Classification) -> np.ndarray:
    return (1 - parameters["smoothing"]) * data.probabilities + parameters["smoothing"] / len(data.classes)


def variance_scaling(parameters: Parameters, data: Regression) -> np.ndarray:
    if data.std is None:
        raise Invalid("This calibrator scales `std`, and these rows have none. Send `mean` and `std`.")
    return parameters["scale"] * data.std


MAPS: dict[str, Callable[[Parameters, Any], np.ndarray]] = {
    each.__name__: each for each in (temperature, platt, isotonic, histogram, label_smoothing, variance_scaling)
}


def calibrated(method: str, parameters: Parameters, data: Predictions) -> Predictions:
    return with_outputs(data, MAPS[method](parameters, data))


def with_outputs(data: Predictions, outputs: np.ndarray) -> Predictions:
    if isinstance(data, Classification):
        return data.with_probabilities(outputs)
    return replace(data, std=outputs, lower=None, upper=None)


def log_odds(data: Classification, probability: np.ndarray) -> np.ndarray:
    """Of one class's column; of two classes, of the second's."""
    # Raw scores, such as a support vector machine's, can be too large to survive a sigmoid.
    if data.are_logits and len(data.classes) == 2:
        return data.values[:, 1] - data.values[:, 0]
    clipped = probability.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
    return np.log(clipped / (1 - clipped))


def equal_width_edges(bins: int) -> np.ndarray:
    # Division gives the float nearest to each edge, so a typed 0.3 lies on it; linspace does not.
    return np.arange(bins + 1) / bins


def equal_width_bin(confidence: np.ndarray, bins: int) -> np.ndarray:
    """Bins are (low, high], with 0 in the first. Several times faster than a search of the edges."""
    index = (confidence * bins).astype(np.intp)
    index -= confidence <= np.array([-np.inf, *equal_width_edges(bins)[1:-1], np.inf]).take(index)
    return index


def _one_vs_rest(data: Classification, calibrate: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
    """Zadrozny and Elkan 2002. `calibrate` takes the index of a class's own map, and the class's probabilities."""
    if len(data.classes) == 2:
        return two_columns(calibrate(0, data.probabilities[:, 1]))
    outputs = np.empty_like(data.values)
    for place, column in enumerate(data.probabilities.T):
        outputs[:, place] = calibrate(place, column)
    # Where every class is mapped to 0, nothing speaks for one over another.
    outputs[~outputs.any(axis=1)] = 1
    outputs /= outputs.sum(axis=1, keepdims=True)
    return outputs

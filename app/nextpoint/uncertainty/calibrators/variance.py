"""Variance scaling: every standard deviation times the one factor of greatest normal likelihood."""

from collections.abc import Mapping

import numpy as np

from nextpoint.errors import Invalid
from nextpoint.spec.predictions.calibrators import CalibratorSettings, Parameters
from nextpoint.uncertainty.data import Regression

# Rows without any error would otherwise give a standard deviation of 0.
_SMALLEST_SCALE = 1e-12


def fit(data: Regression, settings: CalibratorSettings) -> Parameters:
    assert data.mean is not None and data.std is not None
    z = (data.truth - data.mean) / data.std
    return {"scale": max(float(np.sqrt(np.mean(z**2))), _SMALLEST_SCALE)}


def apply(parameters: Mapping[str, float], data: Regression) -> np.ndarray:
    if data.std is None:
        raise Invalid("This calibrator scales `std`, and these rows have none. Send `mean` and `std`.")
    return parameters["scale"] * data.std

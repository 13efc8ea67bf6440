"""Variance scaling: every standard deviation times the one factor of greatest normal likelihood."""

import numpy as np

from nextpoint.spec.predictions.calibrators import CalibratorSettings, Parameters
from nextpoint_client.offline.data import Regression

# Rows without any error would otherwise give a standard deviation of 0.
_SMALLEST_SCALE = 1e-12


def fit(data: Regression, settings: CalibratorSettings) -> Parameters:
    assert data.mean is not None and data.std is not None
    z = (data.truth - data.mean) / data.std
    return {"scale": max(float(np.sqrt(np.mean(z**2))), _SMALLEST_SCALE)}

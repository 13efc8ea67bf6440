"""Histogram binning (Zadrozny and Elkan 2001): each bin of equal width answers with its observed frequency."""

import numpy as np

from nextpoint.spec.predictions.calibrators import CalibratorSettings, Parameters
from nextpoint.uncertainty.binning import Binned
from nextpoint.uncertainty.calibrators import one_vs_rest
from nextpoint_client.offline.data import Classification


def fit(data: Classification, settings: CalibratorSettings) -> Parameters:
    values = []
    for column, outcome in one_vs_rest.problems(data):
        binned = Binned(column, outcome, settings.bins, "equal_width")
        counts, midpoints = binned.sums(None), (binned.edges[:-1] + binned.edges[1:]) / 2
        values.append(np.divide(binned.sums(outcome), counts, out=midpoints, where=counts > 0).tolist())
    return {"values": values}

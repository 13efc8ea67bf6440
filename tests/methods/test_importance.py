"""The intervals of importance, against the variances of whole functions drawn on a grid."""

from itertools import product

import numpy as np
import pytest

from nextpoint.engine.analysis.importance import importance
from nextpoint.engine.analysis.predictions import readable_models
from nextpoint.engine.models.posteriors import draws
from tests.engine.driver import Study, floats


def test_intervals_hold_nine_in_ten_of_the_posteriors_shares():
    study, rng = Study(floats(3)), np.random.default_rng(2)
    for row in rng.random((20, 3)):
        value = np.cos(np.pi * row) @ [3, 2, 1] + rng.normal(0, 0.7)
        study.tell(dict(zip(study.definition.by_name, row.tolist(), strict=True)), float(value))
    outcome = readable_models(study.snapshot).outcomes["value"]
    grid = np.array(list(product((np.arange(8) + 0.5) / 8, repeat=3)))
    functions = outcome.warp.values(draws(outcome.model, grid, 2000, rng)).reshape(-1, 8, 8, 8)
    totals = np.array([functions.var(axis=axis).mean(axis=(1, 2)) for axis in (1, 2, 3)])
    ends = np.quantile(totals / totals.sum(axis=0), [0.05, 0.95], axis=1).T
    found = importance(study.snapshot).intervals["value"]
    assert np.diff(ends).min() > 0.09
    assert np.array([found[name] for name in study.definition.by_name]) == pytest.approx(ends, abs=0.03)

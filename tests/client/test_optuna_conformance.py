"""Optuna's own tests for samplers, against a live server."""

import pytest
from optuna.testing import pytest_samplers

from nextpoint import NextpointSampler


@pytest.fixture
def new_sampler(server, name):
    yield lambda: NextpointSampler(server.url, name, seed=0, wait=100)
    # Ends the heartbeats of trials that were never told, and the rounds for them.
    server.http.delete(f"/v1/experiments/{name}")


class Live:
    @pytest.fixture
    def sampler(self, new_sampler):
        return new_sampler


class TestBasic(Live, pytest_samplers.BasicSamplerTestCase):
    pass


class TestRelative(Live, pytest_samplers.RelativeSamplerTestCase):
    pass


class TestMultiObjective(Live, pytest_samplers.MultiObjectiveSamplerTestCase):
    pass

"""Optuna's studies on a nextpoint server. Needs the `optuna` extra."""

from nextpoint_client.errors import needing

with needing("Optuna", "optuna"):
    import optuna as _  # noqa: F401

from nextpoint_client.optuna.importing import import_study
from nextpoint_client.optuna.sampler import NextpointSampler

__all__ = ["NextpointSampler", "import_study"]

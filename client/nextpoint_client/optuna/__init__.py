"""Optuna's studies on a nextpoint server. Needs the `optuna` extra."""

from nextpoint_client.errors import NextpointError

try:
    import optuna as _  # noqa: F401
except ModuleNotFoundError as error:
    raise NextpointError("this needs Optuna; install it with `pip install 'nextpoint[optuna]'`") from error

from nextpoint_client.optuna.importing import import_study
from nextpoint_client.optuna.sampler import NextpointSampler

__all__ = ["NextpointSampler", "import_study"]

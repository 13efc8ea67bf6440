"""`hydra/sweeper=nextpoint`. Every Hydra program imports this module, so the client is imported only for a sweep."""

from __future__ import annotations

from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper

ConfigStore.instance().store(
    group="hydra/sweeper",
    name="nextpoint",
    provider="nextpoint",
    node={
        "_target_": f"{__name__}.NextpointSweeper",
        "name": None,
        "direction": "minimize",
        "n_trials": 20,
        "n_jobs": 1,
        "max_failures": 5,
        "params": {},
        "settings": {},
    },
)


class NextpointSweeper(Sweeper):
    def __init__(self, **options: Any) -> None:
        self._options = options

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.hydra_context, self.config = hydra_context, config
        self.launcher = Plugins.instance().instantiate_launcher(
            hydra_context=hydra_context, task_function=task_function, config=config
        )

    def sweep(self, arguments: list[str]) -> None:
        from nextpoint_client.hydra import sweep

        sweep(self, arguments, **self._options)

"""Trials in batches, for tools that run several at once."""

from collections.abc import Generator
from contextlib import ExitStack

from nextpoint_client.experiment import LEASE_SECONDS, Experiment, default_worker
from nextpoint_client.trial import Trial


def batches(experiment: Experiment, count: int, size: int) -> Generator[tuple[int, list[Trial]], None, None]:
    """Each batch, with the number of trials before it. Those not told are abandoned when it is closed."""
    done = 0
    while done < count:
        asked = experiment.ask(
            min(size, count - done), worker=default_worker(), lease_seconds=LEASE_SECONDS, block=True
        )
        if not asked.trials:
            return
        with ExitStack() as held:
            yield done, [held.enter_context(trial) for trial in asked.trials]
        done += len(asked.trials)

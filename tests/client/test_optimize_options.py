"""What ends `optimize`, and who hears of each trial."""

import numpy as np
import pytest

from tests.api.calls import X

RANDOM = {"acquisition": {"kind": "random"}, "seed": 0}


@pytest.fixture
def experiment(client, name):
    return client.create_experiment(name, [X], **RANDOM)


def test_callbacks_get_each_finished_trial_and_only_true_stops(experiment):
    seen = []
    callbacks = [lambda _, trial: np.int64(trial.id) == 2, lambda _, trial: 17, lambda *both: seen.append(both)]
    experiment.optimize(lambda x: x, 9, callbacks=callbacks, progress=False)
    assert [(each, trial.id, trial.values) for each, trial in seen] == [
        (experiment, trial.id, {"value": trial.parameters["x"]}) for trial in experiment.history()
    ]
    assert len(seen) == 3


def test_callbacks_hear_of_a_failure_before_it_is_raised(experiment):
    seen = []
    with pytest.raises(ZeroDivisionError):
        experiment.optimize(lambda x: x / 0, callbacks=[lambda _, trial: seen.append(trial.state)], progress=False)
    assert seen == ["failed"]


def test_a_timeout_ends_the_search_even_while_it_is_paused(experiment):
    experiment.optimize(lambda x: x, timeout=0, progress=False)
    experiment.pause()
    experiment.optimize(lambda x: x, timeout=0.2, progress=False)
    assert [trial.state for trial in experiment.history()] == ["completed"]


def test_the_servers_advice_stops_it_only_when_asked_to(client, name, caplog):
    experiment = client.create_experiment(name, [X], seed=0, evaluation_price=100)
    experiment.observe([{"parameters": {"x": x}, "value": x**2} for x in np.linspace(-2, 2, 14)])
    experiment.optimize(lambda x: x**2, 2, progress=False)
    assert experiment.status().counts.completed == 16
    experiment.optimize(lambda x: x**2, 9, stop_on_advice=True, progress=False)
    assert experiment.status().counts.completed == 17
    assert "stops on the server's advice" in caplog.text

"""What every insight starts from."""

from nextpoint.engine.planner import Planner
from nextpoint.engine.start import LEAST_RESULTS
from nextpoint.engine.strategies import strategy_for
from nextpoint.errors import Conflict
from nextpoint.space import Space
from nextpoint.spec.work import Snapshot


def fitted_planner(snapshot: Snapshot) -> Planner:
    """The experiment's strategy, at its stored hyperparameters. Raises Conflict when it has no model to read."""
    definition = snapshot.definition
    planner = None if definition.integral else strategy_for(snapshot)
    if not isinstance(planner, Planner):
        raise Conflict(f"Experiment {definition.name!r} integrates, and this is for optimisation. See GET /integral.")
    for metric in definition.required_metrics:
        if (count := len(planner.results.get(metric, ()))) < LEAST_RESULTS:
            raise Conflict(
                f"This needs {LEAST_RESULTS} results for {metric!r}, and there are {count}. Tell more first."
            )
    planner.random()
    planner.fit(refit=False)
    return planner


def target_space(planner: Planner) -> Space:
    """The points whose results count."""
    fidelity = planner.definition.fidelity
    return planner.space.holding({fidelity.parameter: fidelity.target} if fidelity else {})

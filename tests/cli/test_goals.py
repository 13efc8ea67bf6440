"""Fronts and feasibility on the command line."""

X = {"name": "x", "type": "float", "low": 0, "high": 1}


def test_best_and_trials_show_the_front_its_hypervolume_and_what_is_infeasible(nextpoint, create):
    objectives = [{"name": name, "threshold": 4} for name in "ab"]
    experiment = create(X, objectives=objectives, outcome_constraints=[{"metric": "heat", "op": "<=", "bound": 1}])

    def observe(x, a, b, heat):
        experiment.observe([{"parameters": {"x": x}, "values": {"a": a, "b": b, "heat": heat, "extra": 77}}])

    observe(0.1, 0, 0, heat=9)
    assert "No completed trial is feasible" in nextpoint("best", experiment.name).out
    observe(0.2, 1, 3, heat=0)
    observe(0.3, 2, 1, heat=0)
    summary, front = nextpoint("best", experiment.name).out.split("Pareto front")
    assert "hypervolume 7 from a=4 b=4" in " ".join(summary.split())
    assert front.count("77") == 2
    assert nextpoint("trials", experiment.name).out.count("infeasible") == 1
    assert [trial.feasible for trial in experiment.history()] == [False, True, True]

import numpy as np
import pytest

from benchmarks.race import curves
from benchmarks.race.__main__ import main
from benchmarks.race.methods import method_class
from benchmarks.race.problems import PROBLEMS
from benchmarks.race.runner import run
from benchmarks.race.statistics import compare, evaluations_to_match, geometric_mean, regret


def saved(problem, seed, values, batch=1):
    return curves.Run(problem, seed, batch, 0.0, 0.0, {}, values)


def by_key(*runs):
    return {each.key: each for each in runs}


def test_regret_follows_the_best_so_far_and_stops_at_the_floor():
    assert regret(saved("branin", 0, [3, 5, 1, 1e-9])).tolist() == [3, 3, 1, PROBLEMS["branin"].floor]


def test_a_ratio_weighs_problems_equally_and_uses_only_runs_that_both_have():
    unmatched = [saved("branin", 2, [9, 9]), saved("branin", 3, [9, 9]), saved("branin", 0, [9, 9], batch=8)]
    ours = by_key(saved("branin", 0, [9, 1]), saved("branin", 1, [9, 4]), saved("hartmann6", 0, [9, 1]), *unmatched)
    theirs = by_key(
        saved("branin", 0, [1, 1]),
        saved("branin", 1, [1, 1]),
        saved("hartmann6", 0, [32, 32]),
        saved("branin", 3, [1]),
        saved("branin", 0, [1, 1], batch=8),
    )
    ratio = compare(ours, theirs, PROBLEMS, batch=1, at=2)
    assert (ratio.mean, ratio.pairs) == (pytest.approx(np.sqrt(2 / 32)), 3)
    assert compare(ours, theirs, ["hartmann6"], batch=1, at=2).interval is None
    assert compare(ours, theirs, PROBLEMS, batch=1, at=3) is None


def test_a_real_problem_is_compared_with_all_of_a_peers_seeds():
    ours = by_key(saved("buchwald_a", 7, [32, 16, 8, 4]), saved("buchwald_e", 7, [32, 16, 8, 4]))
    theirs = by_key(*(saved(name, seed, [last] * 4) for name, _, _ in ours for seed, last in enumerate([4, 25])))
    assert compare(ours, theirs, PROBLEMS, batch=1, at=4).mean == pytest.approx(0.4)
    assert str(evaluations_to_match(ours, theirs, PROBLEMS, batch=1, at=4)) == "3 (3 to 3)"
    assert str(evaluations_to_match(theirs, ours, PROBLEMS, batch=1, at=4)).startswith("more")


def test_the_interval_is_the_normal_one_and_repeating_seeds_does_not_narrow_it():
    logs = np.random.default_rng(1).normal(-1, 1, 50)
    expected = logs.mean() + 1.96 * logs.std() / np.sqrt(len(logs)) * np.array([-1, 1])
    for seeds in (1, 5):
        interval = geometric_mean([[each] * seeds for each in logs]).interval
        assert np.log(interval) == pytest.approx(expected, abs=0.02)


def test_a_method_hears_noisy_results_a_batch_at_a_time_and_the_curve_holds_true_ones():
    told, running = [], []

    class Stubborn:
        packages = ()

        def __init__(self, parameters, seed):
            self.point = {parameter["name"]: 0.5 for parameter in parameters}

        def ask(self, count):
            running.append(len(told))
            return dict.fromkeys(range(count), self.point)

        def tell(self, trial, value):
            told.append(value)

    result = run(Stubborn, PROBLEMS["noisy_hartmann3"], seed=0, budget=100, batch=8)
    assert running == list(range(0, 100, 8))
    assert result.values == [result.values[0]] * 100
    assert np.std(np.array(told) - result.values[0]) == pytest.approx(0.1, rel=0.2)


def test_optuna_is_given_an_ordinals_index_and_gives_back_its_value():
    method = method_class("random")([{"name": "size", "type": "ordinal", "values": [16, 32, 128]}], 0)
    assert {point["size"] for point in method.ask(30).values()} == {16, 32, 128}


def test_a_race_resumes_and_its_labels_can_be_compared(tmp_path, capsys):
    race = ["run", "random", "--problems", "branin", "--batch", "1", "--budget", "20", "--out", str(tmp_path)]
    main([*race, "--label", "one", "--seeds", "0"])
    main([*race, "--label", "one", "--seeds", "0", "1"])
    main([*race, "--label", "other", "--seeds", "0", "1", "2"])
    assert len((tmp_path / "one.jsonl").read_text().splitlines()) == 2
    main(["report", "one", "--against", "other", "--data", str(tmp_path)])
    assert "| classic | 1.00 (1.00 to 1.00) n=2 |" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="no runs of typo"):
        main(["report", "one", "--against", "typo", "--data", str(tmp_path)])

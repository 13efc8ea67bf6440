"""The estimator checks that RandomizedSearchCV passes, on the estimators that scikit-learn checks it with."""

import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import nextpoint
from nextpoint_client.sklearn import NextpointSearchCV


@pytest.mark.filterwarnings("ignore")
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("estimator", "parameter"),
    [(Ridge(), "alpha"), (LogisticRegression(), "C"), (make_pipeline(PCA(), Ridge()), "ridge__alpha")],
    ids=["regressor", "classifier", "pipeline"],
)
def test_it_passes_what_a_random_search_passes(client, estimator, parameter):
    def outcomes(kind):
        search = kind(estimator, {parameter: [0.1, 1.0]}, cv=2, error_score="raise", random_state=0)
        return check_estimator(search, on_fail=None, on_skip=None)

    pairs = zip(outcomes(RandomizedSearchCV), outcomes(NextpointSearchCV), strict=True)
    owed = [ours for theirs, ours in pairs if theirs["status"] == "passed"]
    print(len(owed), "checks")
    assert len(owed) > 40
    assert {each["check_name"]: each["exception"] for each in owed if each["status"] != "passed"} == {}


def test_the_manuals_examples_on_a_local_file(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(example("nextpoint.optimize"), names := {})
    assert names["best"].observed.parameters["x"] == pytest.approx(0.5, abs=0.05)
    assert names["best"].observed.reload().source == "model"
    exec(example("NextpointSearchCV"), names := {})
    assert names["search"].best_score_ > 0.95
    assert len(nextpoint.local().experiments()) == 2


def test_spare_jobs_go_to_more_candidates_at_once(client):
    search = NextpointSearchCV(Ridge(), {"alpha": range(1, 5000)}, n_iter=3, cv=2, n_jobs=4)
    search.fit([[0], [1], [2], [3]], [0, 1, 2, 3])
    first, second, third = client.experiment(search.experiment_name_).history()
    assert second.created_at < first.finished_at < third.created_at
    assert search.best_params_["alpha"] == min(search.cv_results_["param_alpha"])

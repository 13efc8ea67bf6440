"""NextpointSearchCV beside scikit-learn's own searches. tests/integrations has the estimator checks."""

import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_regression
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from nextpoint.errors import Invalid
from nextpoint_client.sklearn import NextpointSearchCV

DATA = make_regression(60, 6, noise=30, random_state=0)
RANDOM = {"acquisition": {"kind": "random"}}


@pytest.fixture(autouse=True)
def default_server(server, monkeypatch):
    monkeypatch.setenv("NEXTPOINT_URL", server.url)


def by_candidate(results, column):
    return dict(zip(map(repr, map(sorted, map(dict.items, results["params"]))), results[column], strict=True))


@pytest.mark.filterwarnings("ignore:One or more of the t")
def test_a_small_grid_gives_what_a_grid_search_gives_failures_included(client):
    pipeline = Pipeline([("scale", StandardScaler()), ("model", Ridge())])
    grids = [
        {"model": [Ridge()], "model__alpha": [-1.0, 100.0, 0.1], "scale": [StandardScaler(), "passthrough"]},
        {"model": [Lasso()], "model__alpha": np.array([5.0, 50.0])},
    ]
    common = {"cv": 3, "scoring": ["r2", "neg_max_error"], "refit": "r2", "return_train_score": True}
    with pytest.warns(FitFailedWarning):
        theirs = GridSearchCV(pipeline, grids, **common).fit(*DATA)
    with pytest.warns(FitFailedWarning, match="2 candidates failed"):
        ours = NextpointSearchCV(pipeline, grids, n_iter=20, settings=RANDOM, **common).fit(*DATA)

    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for column in ("mean_test_r2", "split2_train_neg_max_error", "rank_test_r2"):
        expected = by_candidate(theirs.cv_results_, column)
        assert by_candidate(ours.cv_results_, column) == pytest.approx(expected, nan_ok=True)
    assert pickle.loads(pickle.dumps(ours)).predict(DATA[0]) == pytest.approx(theirs.predict(DATA[0]))
    states = [trial.state for trial in client.experiment(ours.experiment_name_).history()]
    assert states == ["failed" if np.isnan(score) else "completed" for score in ours.cv_results_["mean_test_r2"]]


def test_distributions_become_ranges_and_the_folds_error_is_told(client, name):
    distributions = {
        "pca__n_components": stats.randint(2, 7),
        "pca__tol": stats.uniform(1, 2),
        "ridge__alpha": stats.loguniform(1e-3, 1e3),
        "ridge__tol": stats.expon(scale=0.01),
        "ridge__max_iter": {"type": "int", "low": 100, "high": 200, "step": 50},
    }
    pipeline = Pipeline([("pca", PCA()), ("ridge", Ridge())])
    search = NextpointSearchCV(pipeline, distributions, n_iter=3, cv=4, client=client, name=name).fit(*DATA)
    ranges = [(each["low"], each["high"], each["log"]) for each in client.experiment(name).status().parameters]
    assert ranges == [(2, 6, False), (1, 3, False), (1e-3, 1e3, True), (0.001, 0.999, False), (100, 200, False)]
    for trial, candidate in zip(client.experiment(name).history(), search.cv_results_["params"], strict=True):
        assert candidate["ridge__tol"] == pytest.approx(-0.01 * np.log1p(-trial.parameters["ridge__tol quantile"]))
        scores = cross_val_score(pipeline.set_params(**candidate), *DATA, cv=4)
        assert (trial.values["score"], trial.sem["score"]) == pytest.approx((scores.mean(), stats.sem(scores)))


def test_a_uniform_range_leaves_out_its_ends_as_a_random_draw_does():
    search = NextpointSearchCV(SVR(), {"C": stats.uniform(0, 4)}, n_iter=1, cv=2, error_score="raise")
    search.set_params(settings=RANDOM | {"start": [{"C": 0}]}).fit(*DATA)
    assert 0 < search.best_params_["C"] < 1e-6


def test_one_feature_is_not_all_and_a_saved_search_holds_no_client(client):
    choices = {"max_features": [1, 1.0, 1]}
    search = NextpointSearchCV(DecisionTreeRegressor(), choices, cv=2, client=client, settings=RANDOM)
    assert pickle.loads(pickle.dumps(search)).client.transport.url == client.transport.url
    saved = pickle.loads(pickle.dumps(search.fit(*DATA)))
    assert sorted(repr(each["max_features"]) for each in saved.cv_results_["params"]) == ["1", "1.0"]
    assert saved.client is None and search.client is client


def test_a_searchs_results_are_imported_without_pandas(client, name):
    grids = [{"kernel": ["linear"], "C": [1, 2]}, {"kernel": ["poly"], "C": [1], "degree": [2, 3]}]
    results = GridSearchCV(SVR(), grids, cv=2).fit(*DATA).cv_results_
    client.import_table(results, name)
    trials = client.experiment(name).history()
    assert [trial.parameters for trial in trials] == results["params"]
    assert [trial.values["score"] for trial in trials] == results["mean_test_score"].tolist()


def test_every_candidate_meets_the_same_shuffled_folds():
    search = NextpointSearchCV(Ridge(), {"copy_X": [True], "max_iter": [1, 2, 3]}, cv=KFold(3, shuffle=True))
    assert np.ptp(search.set_params(settings=RANDOM).fit(*DATA).cv_results_["split0_test_score"]) == 0


def test_errors_are_scikit_learns_and_leave_no_trial_running(client, name):
    search = NextpointSearchCV(Ridge(), {"alpha": [-1, -2]}, settings=RANDOM)
    with pytest.raises(ValueError, match="fits failed"):
        search.fit(*DATA)
    with pytest.raises(ValueError, match="'alpha' parameter"):
        search.set_params(error_score="raise").fit(*DATA)
    search.set_params(param_distributions={"alpha": [1]}, scoring=["r2", "neg_max_error"], refit=False, name=name)
    with pytest.raises(Invalid, match="`refit` must name"):
        search.fit(*DATA)
    assert [trial.state for trial in client.experiment(name).history()] == ["abandoned"]

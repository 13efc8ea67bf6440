"""Real scikit-learn tuning jobs, on fixed splits so that a point always gives the same value."""

from benchmarks.race.problems.base import Instance, Parameters, Point

# From 840 and 1,800 evaluations of differential evolution. A run that beats one gets the floor.
BEST_KNOWN = {"svr_diabetes": 0.476747, "boosting_cancer": 0.081969}


def svr_diabetes(_seed: int) -> Instance:
    """Three-fold squared error of a support vector regressor, as a share of the target's variance."""
    from sklearn.datasets import load_diabetes
    from sklearn.model_selection import KFold, cross_val_predict
    from sklearn.preprocessing import scale
    from sklearn.svm import SVR

    features, target = (scale(array) for array in load_diabetes(return_X_y=True))

    def error(point: Point) -> float:
        folds = KFold(3, shuffle=True, random_state=0)
        return float(((cross_val_predict(SVR(**point), features, target, cv=folds) - target) ** 2).mean())

    parameters: Parameters = [
        {"name": "C", "type": "float", "low": 1e-3, "high": 100.0, "log": True},
        {"name": "gamma", "type": "float", "low": 1e-4, "high": 10.0, "log": True},
        {"name": "epsilon", "type": "float", "low": 1e-3, "high": 2.0, "log": True},
    ]
    return Instance(parameters, error, None)


def boosting_cancer(_seed: int) -> Instance:
    """Held-out log loss of 25 boosted trees on the Wisconsin breast cancer data."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.metrics import log_loss
    from sklearn.model_selection import train_test_split

    features, labels = load_breast_cancer(return_X_y=True)
    train, test, train_labels, test_labels = train_test_split(
        features, labels, test_size=0.6, stratify=labels, random_state=0
    )

    def loss(point: Point) -> float:
        model = GradientBoostingClassifier(n_estimators=25, random_state=0, **point)
        return float(log_loss(test_labels, model.fit(train, train_labels).predict_proba(test)))

    parameters: Parameters = [
        {"name": "learning_rate", "type": "float", "low": 1e-3, "high": 1.0, "log": True},
        {"name": "subsample", "type": "float", "low": 0.2, "high": 1.0},
        {"name": "max_features", "type": "int", "low": 1, "high": 20},
        {"name": "max_depth", "type": "int", "low": 1, "high": 6},
        {"name": "min_samples_leaf", "type": "int", "low": 1, "high": 64, "log": True},
        {"name": "loss", "type": "categorical", "values": ["log_loss", "exponential"]},
    ]
    return Instance(parameters, loss, None)

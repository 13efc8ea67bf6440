"""Trades a decision tree's accuracy against its size, while no digit may be recognised less than half the time.

Start `nextpoint serve`, then run this. `nextpoint best small-trees` shows the front again.
"""

from sklearn.datasets import load_digits
from sklearn.metrics import recall_score
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

import nextpoint

train, test, train_labels, test_labels = train_test_split(*load_digits(return_X_y=True), random_state=0)


def measure(**settings: float | str) -> dict[str, float]:
    tree = DecisionTreeClassifier(random_state=0, **settings).fit(train, train_labels)
    return {
        "accuracy": tree.score(test, test_labels),
        "nodes": tree.tree_.node_count,
        "worst_recall": recall_score(test_labels, tree.predict(test), average=None).min(),
        "depth": tree.get_depth(),  # Neither optimised nor constrained, and kept all the same.
    }


experiment = nextpoint.Client().create_experiment(
    "small-trees",
    parameters=[
        {"name": "max_leaf_nodes", "type": "int", "low": 4, "high": 256, "log": True},
        {"name": "min_samples_leaf", "type": "int", "low": 1, "high": 64, "log": True},
        {"name": "criterion", "type": "categorical", "values": ["gini", "entropy"]},
    ],
    objectives=[
        {"name": "accuracy", "direction": "maximize", "threshold": 0.7},
        {"name": "nodes", "direction": "minimize", "threshold": 200},
    ],
    outcome_constraints=[{"metric": "worst_recall", "op": ">=", "bound": 0.5}],
    max_trials=20,
    seed=0,
)
best = experiment.optimize(measure)

print(f"hypervolume {best.hypervolume:.1f}; {sum(trial.feasible for trial in experiment.history())} trials feasible")
for trial in best.pareto:
    print("accuracy {accuracy:.3f} with {nodes:.0f} nodes, depth {depth:.0f}:".format(**trial.values), trial.parameters)

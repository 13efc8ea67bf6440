"""Trains an SVM on subsets of scikit-learn's digits, over the grid of Klein et al. 2017, and keeps the results.

python -m benchmarks.spending.svm_table
"""

import itertools
import json
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np

TABLE = Path(__file__).parents[1] / "results" / "svm_digits.json"
GRID = [float(f"{value:.3g}") for value in np.exp(np.linspace(-10, 10, 20))]
ROWS = [round(1200 / 3 ** (step / 2)) for step in range(6, -1, -1)]


def main() -> None:
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split
    from sklearn.svm import SVC

    train, test, train_labels, test_labels = train_test_split(
        *load_digits(return_X_y=True), train_size=ROWS[-1], random_state=0
    )
    mistakes, milliseconds = [], []
    for c, gamma, rows in itertools.product(GRID, GRID, ROWS):
        began = time.process_time()
        predicted = SVC(C=c, gamma=gamma).fit(train[:rows], train_labels[:rows]).predict(test)
        milliseconds.append(round(1000 * (time.process_time() - began), 1))
        mistakes.append(int((predicted != test_labels).sum()))
    table = {"scikit-learn": version("scikit-learn"), "held_out": len(test), "order": ["C", "gamma", "rows"]}
    TABLE.write_text(json.dumps(table | {"mistakes": mistakes, "milliseconds": milliseconds}, separators=",:") + "\n")


if __name__ == "__main__":
    main()

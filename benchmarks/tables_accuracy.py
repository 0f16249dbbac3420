"""The self-tuning estimators beside a grid-searched scikit-learn KNN, or gradient boosting's errors.

python -m benchmarks.tables_accuracy [CASE ...] [--boosting]

A quarter of the rows is the test set. Small tables are split several times, and the errors and times averaged.
"""

import sys
import time
import warnings

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import graphknn as gk
from benchmarks.harness import Table, chosen, geometric_mean
from benchmarks.tables_data import FILES, error, is_regression, load, peer_pipeline

MOST_ROWS = {"adult": 12_000, "shuttle": 30_000, "sift_photos": 10_000, "world_cities": 30_000}
NOISY = ["california_housing", "letter", "penguins", "satellite"]
CASES = [*FILES, "sift_photos", "breast_cancer", "diabetes", "digits", "wine", *(f"{name}+noise" for name in NOISY)]


def splits(case):
    X, y = load(case, MOST_ROWS.get(case, 10_000 if "+" in case else None))
    for seed in range(min(-(-6_000 // len(X)), 10)):
        test, train = np.split(np.random.default_rng(seed).permutation(len(X)), [len(X) // 4])
        yield X.iloc[train], y[train], X.iloc[test], y[test]


def ours(regress, X, y):
    return (gk.KNNRegressorCV() if regress else gk.KNNClassifierCV()).fit(X, y)


def grid_search(regress, X, y):
    pipeline, scaler = peer_pipeline(X, KNeighborsRegressor() if regress else KNeighborsClassifier())
    grid = {
        "model__n_neighbors": [1, 3, 5, 9, 15, 31],
        "model__weights": ["uniform", "distance"],
        scaler: ["passthrough", StandardScaler(), MinMaxScaler()],
    }
    scoring = "neg_mean_squared_error" if regress else "accuracy"
    with warnings.catch_warnings(action="ignore"):  # some classes have fewer rows than there are folds
        return GridSearchCV(pipeline, grid, scoring=scoring, cv=5, n_jobs=-1).fit(X, y)


def boosting(regress, X, y):
    text = X.columns.difference(X.select_dtypes("number").columns).tolist()
    if regress:
        return HistGradientBoostingRegressor(categorical_features=text or None, random_state=0).fit(X, y)
    # Without a penalty, rare classes make its steps diverge.
    options = {"l2_regularization": 1.0, "early_stopping": False, "categorical_features": text or None}
    return HistGradientBoostingClassifier(**options, random_state=0).fit(X, y)


def measure(case, fit):
    """Return the mean test error, and the mean seconds to fit."""
    results = []
    for X, y, queries, truth in splits(case):
        start = time.perf_counter()
        model = fit(is_regression(case), X, y)
        seconds = time.perf_counter() - start
        results.append((error(case, truth, model.predict(queries)), seconds))
    return np.mean(results, axis=0)


def main():
    if "--boosting" in sys.argv:
        table = Table("table", "gradient boosting")
        for case in chosen(CASES):
            table.add(case, f"{measure(case, boosting)[0]:.5g}")
        return
    grid_search(False, *next(splits("wine"))[:2])  # start the workers
    table = Table("table", "graphknn", "grid search", "ratio", "graphknn, s", "grid search, s")
    for case in chosen(CASES):
        ours(is_regression(case), *next(splits(case))[:2])  # compile or load the kernels
        (mine, my_time), (theirs, their_time) = measure(case, ours), measure(case, grid_search)
        table.add(case, f"{mine:.5g}", f"{theirs:.5g}", mine / theirs, my_time, their_time)
    ratios = table.column("ratio")
    print(f"\nRatio of errors: geometric mean {geometric_mean(ratios):.3f}, worst {max(ratios):.3f}")


if __name__ == "__main__":
    main()

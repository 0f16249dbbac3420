"""`choose_k`, the plain estimators and the imputer beside scikit-learn, and memory with very many classes.

python -m benchmarks.tables_speed [CASE ...]
"""

import numpy as np
from sklearn import impute, neighbors
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import StandardScaler

import graphknn as gk
from benchmarks.harness import Table, chosen, peak_memory, timed
from benchmarks.tables_data import error, is_regression, load, milliseconds, peer_pipeline, read


def numbers(name, most=None):
    X, y = load(name, most)
    X = X.select_dtypes("number")
    y = y if is_regression(name) else np.unique(y, return_inverse=True)[1]
    return np.ascontiguousarray(X.fillna(X.mean()), dtype=float), y


def models(name):
    if is_regression(name):
        return gk.KNNRegressor, neighbors.KNeighborsRegressor
    return gk.KNNClassifier, neighbors.KNeighborsClassifier


def choose(name):
    X, y = numbers(name, 20_000)
    folds, ks, kind = KFold(5), range(1, 31), "number" if is_regression(name) else "class"
    scoring = "neg_root_mean_squared_error" if is_regression(name) else "accuracy"
    search = GridSearchCV(models(name)[1](), {"n_neighbors": ks}, scoring=scoring, cv=folds, n_jobs=-1, refit=False)
    search.fit(X[:60], y[:60])  # start the workers
    gk.choose_k(X, y, ks, cv=folds, kind=kind)  # compile or load the kernels
    ours, result = timed(lambda: gk.choose_k(X, y, ks, cv=folds, kind=kind), budget=2)
    theirs, _ = timed(lambda: search.fit(X, y))
    best = result.scores[result.measure].min()
    return ours, theirs, f"least error {best:.4g} and {(kind == 'class') - search.best_score_:.4g}"


def batch(name):
    X, y = numbers(name)
    cut, (ours, peer) = len(X) * 3 // 4, models(name)
    ours().fit(X[:cut], y[:cut]).predict(X[cut:])  # compile or load the kernels
    mine, predicted = timed(lambda: ours().fit(X[:cut], y[:cut]).predict(X[cut:]), budget=2)
    runs = [timed(lambda jobs=jobs: peer(n_jobs=jobs).fit(X[:cut], y[:cut]).predict(X[cut:])) for jobs in (1, -1)]
    errors = [error(name, y[cut:], each) for each in (predicted, runs[0][1])]
    return mine, min(seconds for seconds, _ in runs), "error {:.4g} and {:.4g}".format(*errors)


def one_row(name):
    X, y = numbers(name)
    rows, times = X[:200, None], []
    for model in models(name):
        fitted = model().fit(X[200:], y[200:])
        times.append(timed(lambda fitted=fitted: [fitted.predict(row) for row in rows])[0] / len(rows))
    return *times, ""


def frame(name, rows):
    """A table as it comes: scikit-learn needs a pipeline that fills, scales and one-hot encodes."""
    X, y = load(name)
    cut, (ours, peer) = len(X) * 3 // 4, models(name)
    queries, times, errors = X[cut : cut + rows], [], []
    for model in (ours(scale="zscore"), peer_pipeline(X, peer())[0]):
        seconds, predicted = timed(lambda model=model: model.fit(X[:cut], y[:cut]).predict(queries), budget=2)
        times.append(seconds if rows > 1 else timed(lambda model=model: model.predict(queries), most=50)[0])
        errors.append(error(name, y[cut : cut + rows], predicted))
    return *times, "error {:.4g} and {:.4g}".format(*errors) if rows > 1 else ""


def gappy(X):
    """Return z-scores, so that both imputers scale alike and errors add up, and the same with a tenth missing."""
    X = StandardScaler().fit_transform(X)
    return X, np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)


def imputer(name):
    X, holed = gappy(numbers(name, 10_000)[0])
    runs = [timed(lambda model=model: model().fit_transform(holed), 2) for model in (gk.KNNImputer, impute.KNNImputer)]
    errors = [np.sqrt(np.mean((filled - X)[np.isnan(holed)] ** 2)) for _, filled in runs]
    return runs[0][0], runs[1][0], "RMSE {:.4f} and {:.4f}".format(*errors)


def alone(call):
    call()
    return timed(call, most=1)[0], None, f"peak {peak_memory(call) / 1e6:,.0f} MB"


def imputer_memory(rows):
    holed = gappy(np.random.default_rng(0).normal(size=(rows, 3)) @ np.random.default_rng(1).normal(size=(3, 6)))[1]
    return alone(lambda: gk.KNNImputer().fit_transform(holed))


def many_classes():
    rng = np.random.default_rng(0)
    X, y = rng.random((1_000_000, 3)), rng.integers(100_000, size=1_000_000)
    queries = rng.random(X.shape)
    return alone(lambda: gk.KNNClassifier().fit(X, y).predict(queries))


def regions():
    cities = read("world_cities").dropna(subset="admin1")
    X = cities[["latitude", "longitude"]]
    return alone(lambda: gk.KNNClassifier(metric="great_circle").fit(X, cities["admin1"]).predict(X))


TABLES = ["california_housing", "letter", "penguins", "satellite", "shuttle", "spambase"]
CASES = {
    **{f"choose_k {name}": (choose, name) for name in TABLES},
    **{f"batch {name}": (batch, name) for name in [*TABLES, "sift_photos", "world_cities"]},
    **{f"batch frame {name}": (frame, name, 10**6) for name in ("adult", "california_housing")},
    **{f"one row {name}": (one_row, name) for name in [*TABLES, "sift_photos", "world_cities"]},
    **{f"one row frame {name}": (frame, name, 1) for name in ("adult", "letter")},
    **{f"imputer {name}": (imputer, name) for name in [*TABLES, "adult"]},
    **{f"memory imputer {rows:,} rows": (imputer_memory, rows) for rows in (20_000, 200_000)},
    "memory 1M rows, 100,000 classes": (many_classes,),
    "memory world_cities to admin1": (regions,),
}


def main():
    table = Table("case", "graphknn, ms", "scikit-learn, ms", "times faster", "ours and theirs")
    for case in chosen(list(CASES)):
        function, *arguments = CASES[case]
        ours, theirs, note = function(*arguments)
        table.add(case, milliseconds(ours), milliseconds(theirs), theirs / ours if theirs else "", note)


if __name__ == "__main__":
    main()

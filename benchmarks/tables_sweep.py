"""Every estimator, method, scale and `cv` scheme, through each kind of table, at three sizes beside scikit-learn.

python -m benchmarks.tables_sweep [CASE ...]

A case builds (ours, theirs) from a table. Where scikit-learn takes minutes, it sits out the largest size.
"""

import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import impute, neighbors, preprocessing
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit, ShuffleSplit
from sklearn.pipeline import make_pipeline

import graphknn as gk
from benchmarks.harness import Table, chosen, peak_memory, timed
from benchmarks.tables_accuracy import grid_search
from benchmarks.tables_data import milliseconds, peer_pipeline

SIZES = (100, 3_000, 30_000)
KS = [1, 3, 5, 9, 15]
SCALERS = {
    "zscore": preprocessing.StandardScaler,
    "minmax": preprocessing.MinMaxScaler,
    "robust": preprocessing.RobustScaler,
    "rank": partial(preprocessing.QuantileTransformer, n_quantiles=100),
}


@cache
def table(form, rows):
    """Return X, classes and numbers. The eight dense columns have three dimensions between them."""
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(rows, 3))
    X, number = hidden @ np.random.default_rng(1).normal(size=(3, 8)), np.sin(hidden).sum(axis=1)
    classes = np.digitize(number, [-1, 0, 1])
    if form == "copies":
        X = X[rng.integers(20, size=rows)]
    elif form == "classes":
        classes = rng.integers(rows // 5, size=rows)
    elif form == "sparse":  # ten words of a vocabulary that grows with the rows
        words = rng.integers(rows, size=10 * rows)
        X = sparse.csr_array((rng.random(10 * rows), words.astype(np.int32), np.arange(0, 10 * rows + 1, 10, np.int32)))
        X.sum_duplicates()
    elif form in ("frame", "mixed"):
        X = pd.DataFrame(X).add_prefix("x")
    if form == "mixed":
        X = X.assign(x0=np.array(list("abcd"))[np.digitize(X["x0"], [-1, 0, 1])], x1=X["x1"].mask(hidden[:, 0] > 1.5))
    return X, classes, number


def pair(X, regress=False, **options):
    ours = (gk.KNNRegressor if regress else gk.KNNClassifier)(**options)
    peer = neighbors.KNeighborsRegressor if regress else neighbors.KNeighborsClassifier
    theirs = peer(**{name: value for name, value in options.items() if name != "scale"})
    if isinstance(X, pd.DataFrame) and X.dtypes.nunique() > 1:
        return ours.set_params(scale="zscore"), peer_pipeline(X, theirs)[0]
    return ours, make_pipeline(SCALERS[options["scale"]](), theirs) if "scale" in options else theirs


def method(name, X, classes, number, regress=False, **options):
    y = number if regress else classes
    return [lambda model=model: getattr(model.fit(X, y), name)(X) for model in pair(X, regress, **options)]


def explain(X, classes, _):
    return lambda: pair(X)[0].fit(X, classes).explain(X), None


def transformer(X, *_):
    models = gk.KNNGraphTransformer(), neighbors.KNeighborsTransformer()
    return [partial(model.fit_transform, X) for model in models]


def imputer(X, *_):
    gaps = np.random.default_rng(0).random(X.shape) < 0.1
    X = X.mask(gaps) if isinstance(X, pd.DataFrame) else np.where(gaps, np.nan, X)
    peer = len(X) < SIZES[-1] and not (isinstance(X, pd.DataFrame) and X.dtypes.nunique() > 1)
    return partial(gk.KNNImputer().fit_transform, X), partial(impute.KNNImputer().fit_transform, X) if peer else None


def tuned(X, classes, number, regress=False):
    y, model = (number, gk.KNNRegressorCV()) if regress else (classes, gk.KNNClassifierCV())
    if sparse.issparse(X):
        grid = {"n_neighbors": KS, "weights": ["uniform", "distance"], "metric": ["euclidean", "manhattan", "cosine"]}
        peer = partial(GridSearchCV(pair(X, regress)[1], grid, n_jobs=-1).fit, X, y)
    else:
        peer = partial(grid_search, regress, pd.DataFrame(X), y)
    return partial(model.fit, X, y), peer if len(y) < SIZES[-1] else None


def choose(scheme, X, classes, _):
    count, folds = len(classes), KFold(5)
    labels, held = np.arange(count) % 5, np.arange(count) % 5 == 0
    options, splitter = {
        "folds": ({"cv": 5}, folds),
        "splitter": ({"cv": folds}, folds),
        "labels": ({"cv": labels}, PredefinedSplit(labels)),
        "fraction": ({"cv": 0.2, "repeats": 5}, ShuffleSplit(5, test_size=0.2)),
        "fractions": ({"cv": [0.1, 0.5, 0.9]}, ShuffleSplit(3, test_size=0.5)),
        "validation": ({"validation": (X[held], classes[held])}, PredefinedSplit(held - 1)),
        "loo": ({}, None),
    }[scheme]
    ours, peer = pair(X)
    rows = ~held if scheme == "validation" else slice(None)
    ks = KS[:4] if scheme == "fractions" else KS
    mine = partial(gk.choose_k, X[rows], classes[rows], ks, kind="class", scale=ours.scale, **options)
    if splitter is None or count == SIZES[-1]:
        return mine, None
    search = GridSearchCV(peer, {"model__" * bool(ours.scale) + "n_neighbors": ks}, cv=splitter, n_jobs=-1, refit=False)
    return mine, partial(search.fit, X, classes)


FORMS = ["array", "frame", "mixed", "sparse", "copies", "classes"]
JOBS = {
    "classifier": (partial(method, "predict"), FORMS),
    "regressor": (partial(method, "predict", regress=True), FORMS[:5]),
    "1/d weights": (partial(method, "predict", weights="distance"), ["array"]),
    **{f"scale {name}": (partial(method, "predict", scale=name), ["array"]) for name in SCALERS},
    "predict_proba": (partial(method, "predict_proba"), ["array", "mixed"]),
    "kneighbors": (partial(method, "kneighbors"), ["array", "sparse", "copies"]),
    "kneighbors_graph": (partial(method, "kneighbors_graph"), ["frame"]),
    "explain": (explain, ["array", "mixed"]),
    "transformer": (transformer, ["array", "frame", "sparse", "copies"]),
    "imputer": (imputer, ["array", "frame", "mixed", "copies"]),
    "choose_k folds": (partial(choose, "folds"), FORMS),
    "choose_k loo": (partial(choose, "loo"), ["array", "copies"]),
    **{
        f"choose_k {scheme}": (partial(choose, scheme), ["array"])
        for scheme in ("splitter", "labels", "fraction", "fractions", "validation")
    },
    "classifier CV": (tuned, ["array", "mixed", "sparse", "copies", "classes"]),
    "regressor CV": (partial(tuned, regress=True), ["frame"]),
}
CASES = {f"{job}, {form}": (build, form) for job, (build, forms) in JOBS.items() for form in forms}


def main():
    warnings.simplefilter("ignore")  # scikit-learn's, about rare classes
    results = Table("case", *(f"{size:,} rows, ms" for size in SIZES), "times faster", "10x rows: time", "memory")
    for case in chosen(list(CASES)):
        build, form = CASES[case]
        calls = [build(*table(form, size)) for size in SIZES]
        calls[1][0]()  # compile or load the kernels
        ours = [timed(mine, 0.2)[0] for mine, _ in calls]
        gains = [f"{timed(peer, 0.2)[0] / time:.1f}" for (_, peer), time in zip(calls, ours, strict=True) if peer]
        memory = peak_memory(calls[2][0]) / peak_memory(calls[1][0])
        results.add(case, *map(milliseconds, ours), ", ".join(gains), f"{ours[2] / ours[1]:.1f}", f"{memory:.1f}")


if __name__ == "__main__":
    main()

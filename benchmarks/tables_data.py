"""The tables that the table benchmarks share, and scikit-learn's way of preparing them."""

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.harness import data_folder

FILES = {  # the target, and the columns that would give it away or are no attributes
    "adult": ("income", ["split"]),
    "california_housing": ("median_house_value", []),
    "letter": ("lettr", []),
    "penguins": ("species", []),
    "satellite": ("classes", []),
    "shuttle": ("Class", []),
    "spambase": ("type", []),
    "world_cities": ("country", ["timezone", "admin1"]),
}
NUMBERS = ("california_housing", "diabetes")


def read(name):
    return pd.read_csv(data_folder() / "tables" / f"{name}.csv.gz")


def load(case, most=None):
    """Return X and y, at most `most` random rows of them. "letter+noise" has as many noise columns as real ones."""
    name, noise, _ = case.partition("+noise")
    if name in FILES:
        target, dropped = FILES[name]
        X = read(name).drop(columns=dropped)
        y = X.pop(target)
    elif name == "sift_photos":
        arrays = np.load(data_folder() / "tables" / "sift_photos.npz")
        X, y = pd.DataFrame(arrays["X"].astype(np.float32)).add_prefix("x"), pd.Series(arrays["y"])
    else:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    rng = np.random.default_rng(0)
    if noise:
        X = X.join(pd.DataFrame(rng.normal(size=X.shape)).add_prefix("noise"))
    rows = rng.permutation(len(X))[:most]
    return X.iloc[rows].reset_index(drop=True), y.to_numpy()[rows]


def is_regression(case):
    return case.partition("+")[0] in NUMBERS


def error(case, truth, predicted):
    """The root mean squared error for numbers, and the share of wrong labels for classes."""
    return float(np.sqrt(np.mean((truth - predicted) ** 2)) if is_regression(case) else np.mean(truth != predicted))


def milliseconds(seconds):
    return "" if seconds is None else f"{seconds * 1e3:,.0f}" if seconds > 0.1 else f"{seconds * 1e3:.3g}"


def peer_pipeline(X, model):
    """Return a pipeline that fills, scales and one-hot encodes as far as X needs it, and the name of its scaler."""
    numbers = X.select_dtypes("number").columns
    steps = [("fill", SimpleImputer())] if X[numbers].isna().any(axis=None) else []
    steps.append(("scale", StandardScaler()))
    if len(numbers) == X.shape[1]:
        return Pipeline([*steps, ("model", model)]), "scale"
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    prepare = ColumnTransformer([("numbers", Pipeline(steps), list(numbers))], remainder=encoder)
    return Pipeline([("prepare", prepare), ("model", model)]), "prepare__numbers__scale"

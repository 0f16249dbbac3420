"""K-nearest-neighbour classification and regression with parameters that the user sets."""

from typing import Any, Self

from graphknn.estimators.targets import read_targets, read_weights, row_masses
from graphknn.estimators.voters import Classifier, Predictor, Regressor
from graphknn.graph import check_weights
from graphknn.space.columns import in_memory


class _Plain(Predictor):
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        bandwidth: float | None = None,
        metric: Any = "euclidean",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        scale: str | None = None,
        copies: bool | str = "auto",
        recall: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        progress: bool | str = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.bandwidth = bandwidth
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.scale = scale
        self.copies = copies
        self.recall = recall
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Index the rows of X with their targets.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n, d)
            A table may hold numbers, text, categories, booleans, dates and gaps.
        y : array, Series or DataFrame of shape (n,) or (n, outputs)
        sample_weight : array of shape (n,), optional
            Weighs the neighbours' votes, in any unit; but see `copies`. A row of weight 0 is no neighbour.
        """
        check_weights(self.weights, self.bandwidth)
        X = in_memory(X)
        index = self._index(X)
        targets = read_targets(y, self._kind, len(index))
        weight = row_masses(read_weights(sample_weight, len(index)), self.copies)
        self._keep_rows(index.searcher, X, y, targets, weight)
        self._keep_columns(index.columns, len(index))
        return self

    def _weighting(self) -> tuple[Any, float | None]:
        check_weights(self.weights, self.bandwidth)
        return self.weights, self.bandwidth


class KNNClassifier(Classifier, _Plain):
    r"""Predict a class by the weighted vote of the K nearest rows.

    .. math:: P(y = c) = \frac{\sum_j w_j [y_j = c]}{\sum_j w_j}

    Rows tied at the K-th distance share the last places, so the order of the rows changes no prediction. A tied vote
    goes to the class with the nearest neighbour, then to the more frequent class, then to the first in sorted order.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : {"uniform", "distance", "inverse_square", "gaussian", "exponential"} or callable, default="uniform"
    bandwidth : float, optional
        Of Gaussian and exponential weights; by default, each query's distance to its farthest neighbour.
    metric, p, metric_params, scale, recall, random_state, n_jobs, progress
        As in `knn_graph`. A table that mixes numbers with categories or dates needs a `scale`, or `metric="gower"`.
    copies : "auto" or bool, default="auto"
        Whether `sample_weight` holds counts, so that a row of weight 3 also fills three of the K places. "auto" takes
        whole numbers with a median below 5 for counts. Other weights weigh the votes alone.

    Attributes
    ----------
    classes_ : ndarray, or a list of them for several outputs
    n_features_in_, feature_names_in_, n_samples_fit_

    Examples
    --------
    >>> import pandas as pd
    >>> fruit = pd.DataFrame({"grams": [5, 7, 150, None], "colour": ["red", "red", "green", "green"]})
    >>> model = KNNClassifier(2, scale="zscore").fit(fruit, ["cherry", "cherry", "apple", "apple"])
    >>> model.predict(pd.DataFrame({"colour": ["green", "blue"], "grams": [120, 6]})).tolist()
    ['apple', 'cherry']
    """


class KNNRegressor(Regressor, _Plain):
    r"""Predict a number, or several, as the weighted mean of the K nearest rows.

    .. math:: \hat y = \frac{\sum_j w_j y_j}{\sum_j w_j}

    Rows tied at the K-th distance share the last places, so the order of the rows changes no prediction.

    Parameters
    ----------
    n_neighbors, weights, bandwidth, metric, p, metric_params, scale, copies, recall, random_state, n_jobs, progress
        As in `KNNClassifier`.

    Attributes
    ----------
    n_features_in_, feature_names_in_, n_samples_fit_

    Examples
    --------
    >>> model = KNNRegressor(2).fit([[1, 0], [0, 2], [2, 0]], [0, 10, 30])
    >>> model.predict([[0, 0]])
    array([10.])
    >>> model.explain([[0, 0]])["weight"].tolist()
    [0.5, 0.25, 0.25]
    """

"""The regions that a classifier gives to each class, for several K."""

from typing import Any

import numpy as np
import pandas as pd

from graphknn.analysis.plots.style import MARKERS, class_colours, legend, literal, pyplot, swatch
from graphknn.estimators.predictors import KNNClassifier

_GRID = 250


def plot_boundaries(X: Any, y: Any, k: Any = (1, 5, 25), *, ax: Any = None, **options: Any) -> Any:
    """Draw the decision regions of `KNNClassifier` over a table of two columns, in one panel for each K.

    Parameters
    ----------
    X : array or DataFrame of shape (n, 2)
    y : array or Series of shape (n,)
        The classes.
    k : int or list of int
    ax : Axes or array of Axes, optional
        One for each K. By default, a new figure.
    **options
        For `KNNClassifier`: `weights`, `metric`, `scale` and so on.

    Returns
    -------
    Axes, or for a list of K an array of them.

    Examples
    --------
    >>> panels = plot_boundaries([[0, 0], [0, 1], [2, 0], [2, 1]], ["a", "a", "b", "b"], k=[1, 3])
    >>> [panel.get_title() for panel in panels]
    ['K = 1', 'K = 3']
    >>> pyplot().close()
    """
    plt, ks, table = pyplot(), np.atleast_1d(k).tolist(), pd.DataFrame(X)
    from matplotlib.colors import to_rgba_array

    if table.shape[1] != 2 or not all(dtype.kind in "biuf" for dtype in table.dtypes):
        kinds = ", ".join(map(str, table.dtypes.iloc[:5]))
        raise ValueError(f"X has {table.shape[1]} columns ({kinds}); choose two that hold numbers.")
    if not ks or (ax is not None and np.size(ax) != len(ks)):
        raise ValueError(f"k={k!r} needs {len(ks) or 'at least one K and its'} axes; pass one for each K.")
    points, labels = table.to_numpy(float, na_value=np.nan), pd.Series(y).reset_index(drop=True)
    models = [KNNClassifier(each, **options).fit(points, labels) for each in ks]
    codes, colours, names = class_colours(labels)
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = np.where(high > low, high - low, 1) / 20
    sides = np.linspace(low - margin, high + margin, _GRID).T
    grid = np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 2)
    classes = labels.drop_duplicates()

    if ax is None:
        shape = (-(-len(ks) // 4), min(len(ks), 4))
        figure = plt.figure(figsize=(3.1 * shape[1] + 1.2, 3.2 * shape[0]), layout="constrained")
        ax = [figure.add_subplot(*shape, number + 1) for number in range(len(ks))]
    panels = np.ravel(ax)
    size = np.clip(4000 / len(points), 2, 25)
    for panel, each, model in zip(panels, ks, models, strict=True):
        regions = codes[classes.index][pd.Index(classes).get_indexer(model.predict(grid))].reshape(_GRID, _GRID)
        extent = (*sides[0, [0, -1]], *sides[1, [0, -1]])
        panel.imshow(to_rgba_array(colours, 0.25)[regions], extent=extent, origin="lower", aspect="auto")
        for code, colour in enumerate(colours):
            marker = MARKERS[code % len(MARKERS)]
            panel.scatter(*points[codes == code].T, size, colour, marker=marker, edgecolors="white", linewidths=0.3)
        panel.set_title(f"K = {each}")
        if isinstance(X, pd.DataFrame):
            panel.set(xlabel=literal(X.columns[0]), ylabel=literal(X.columns[1]) if panel is panels[0] else "")
    handles = [swatch(colour, MARKERS[code % len(MARKERS)]) for code, colour in enumerate(colours)]
    legend(panels[-1], list(zip(handles, names, strict=True)), beside=True)
    return panels if np.ndim(k) else panels[0]

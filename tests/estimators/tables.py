"""A table with every kind of column, and gaps in most."""

import numpy as np
import pandas as pd


def mixed_table(rows, seed=0):
    """Return the table, and a number that depends on `size` and `colour` alone."""
    rng = np.random.default_rng(seed)
    size, colour = rng.normal(size=rows).round(1), rng.choice(["red", "green", "blue"], rows)
    table = pd.DataFrame(
        {
            "size": size,
            "colour": colour,
            "count": pd.array(rng.integers(4, size=rows), dtype="Int64"),
            "grade": pd.Categorical(rng.integers(3, size=rows)),
            "member": pd.array(rng.random(rows) < 0.5, dtype="boolean"),
            "born": pd.Timestamp("2000-01-01") + pd.to_timedelta(rng.integers(30, size=rows), unit="D"),
            "price": pd.array(rng.integers(5, size=rows) / 2, dtype="double[pyarrow]"),
        }
    )
    return table.mask(rng.random(table.shape) < 0.05), size + 2 * (colour == "red") - 0.5

"""What the distributed results are held against: one machine's."""

import numpy as np
import pandas as pd

import graphknn as gk


def lattice(count, width, seed=0, values=4):
    """Whole numbers, full of ties and duplicates."""
    return np.random.default_rng(seed).integers(values, size=(count, width)).astype(float)


def assert_same_edges(edges, table, k, rtol=0.0, **options):
    """With no tolerance, the distances agree to the last bit."""
    found, expected = (
        frame.sort_values(["source", "target"], ignore_index=True)
        for frame in (edges, gk.knn_graph(table, k, **options).to_edges())
    )
    assert found[["source", "target"]].to_numpy().tolist() == expected[["source", "target"]].to_numpy().tolist()
    np.testing.assert_allclose(found["distance"], expected["distance"], rtol=rtol, atol=0)
    np.testing.assert_allclose(found["weight"], expected["weight"], rtol=10 * rtol + 1e-15, atol=0)


def assert_same_estimates(lazy, edges, values, **options):
    given = {name: name for name in ("weight", "distance") if name in edges}
    expected = gk.smooth(gk.Graph.from_edges(edges, direction="out", **given), values, **options).to_frame()
    found = lazy.compute()
    assert [str(dtype) for dtype in found.dtypes] == [str(dtype) for dtype in lazy.dtypes]
    assert len(found) == len(expected)
    found = found.loc[expected.index].astype(expected.dtypes).set_axis(expected.index)
    found, expected = (frame.where(frame.notna()) for frame in (found, expected))  # Dask marks missing text as pd.NA
    pd.testing.assert_frame_equal(found, expected, rtol=1e-12)

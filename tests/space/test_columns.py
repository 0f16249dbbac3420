import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from graphknn.space.columns import Columns

NAN, DAY = np.nan, 86400.0
DATES = [dt.datetime(1970, 1, 3), None, dt.datetime(1970, 1, 2)]


@pytest.mark.parametrize(
    ("cells", "dtype", "expected", "kind"),
    [
        *[([3, None, 1], t, [3, NAN, 1], None) for t in (float, object, "Int8", "Float32", "int64[pyarrow]")],
        ([Decimal(3), pd.NA, Decimal(1)], object, [3, NAN, 1], None),
        ([Decimal(3), None, Decimal(1)], pd.ArrowDtype(pa.decimal128(3)), [3, NAN, 1], None),
        *[([True, None, False], t, [1, NAN, 0], None) for t in (object, "boolean", "bool[pyarrow]")],
        *[
            (["z", None, "a"], t, [1, NAN, 0], "category")
            for t in (object, "string", "category", pd.ArrowDtype(pa.string()), pd.CategoricalDtype(["z", "q", "a"]))
        ],
        ([7, None, 2], "category", [1, NAN, 0], "category"),
        ([7, None, 2], pd.ArrowDtype(pa.dictionary(pa.int8(), pa.int64())), [1, NAN, 0], "category"),
        ([(2, 1), None, (1, 2)], object, [1, NAN, 0], "category"),
        *[
            (DATES, t, [2 * DAY, NAN, DAY], "date")
            for t in (object, "M8[s]", "M8[ns]", "datetime64[us, UTC]", "timestamp[ms][pyarrow]", "period[D]")
        ],
        *[
            ([dt.date(1970, 1, 3), None, dt.date(1970, 1, 2)], t, [2 * DAY, NAN, DAY], "date")
            for t in (object, "date32[pyarrow]")
        ],
        *[
            ([dt.timedelta(seconds=1.5), None, dt.timedelta(1)], t, [1.5, NAN, DAY], "duration")
            for t in (object, "m8[ms]", "duration[us][pyarrow]")
        ],
        *[([None] * 3, t, [NAN] * 3, "empty") for t in (object, float, "string", "M8[s]", "category")],
    ],
    ids=str,
)
def test_every_dtype(cells, dtype, expected, kind):
    frame = pd.DataFrame({"x": pd.Series(cells, dtype=dtype)})
    columns, points = Columns.fit(frame)
    assert_array_equal(points[:, 0], expected)
    assert columns.kinds.get(0) == kind
    assert (columns.categorical[0], columns.dates[0]) == (kind == "category", kind in ("date", "duration"))
    assert_array_equal(Columns.fit(frame[::-1])[1], points[::-1])
    assert_array_equal(columns.encode(frame.astype(object)), points)
    assert_array_equal(columns.encode([[None]]), [[NAN]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
def test_plain_arrays_are_not_copied(dtype, tmp_path):
    mapped = np.memmap(tmp_path / "x", dtype, "w+", shape=(4, 3))
    assert np.shares_memory(Columns.fit(mapped)[1], mapped)
    assert Columns.fit(mapped[:, ::2])[1].flags.c_contiguous


def test_other_containers():
    assert_array_equal(Columns.fit([1, 2])[1], [[1], [2]])
    assert_array_equal(Columns.fit([[20, "red"], [None, "blue"]])[1], [[20, 1], [NAN, 0]])
    assert_array_equal(Columns.fit(np.ma.masked_equal([[1, -9]], -9))[1], [[1, NAN]])
    for table in (
        {"a": [1], "b": ["x"]},
        pa.table({"a": [1], "b": ["x"]}),
        np.rec.fromrecords([(1, "x")], names="a,b"),
    ):
        columns, points = Columns.fit(table)
        assert (list(columns.names), points.tolist()) == (["a", "b"], [[1, 0]])


def test_queries_are_matched_by_name():
    frame = pd.DataFrame({"a": [0, 9], "b": ["x", "y"]})
    columns, _ = Columns.fit(frame)
    assert_array_equal(columns.encode(pd.DataFrame({"b": ["y", "new"], "other": 0, "a": [1, 2]})), [[1, 1], [2, -1]])
    assert_array_equal(columns.encode(frame.iloc[1]), [[9, 1]])
    assert_array_equal(columns.encode([[3, "x"]]), [[3, 0]])


def test_ten_thousand_levels_stay_one_column():
    assert Columns.fit(pd.DataFrame({"id": [f"u{i}" for i in range(10_000)]}))[1].shape == (10_000, 1)


def test_sparse_input_is_made_canonical_and_left_unchanged():
    matrix = sparse.csr_matrix(([1.0, 2.0, 0.0, 4.0], [2, 2, 0, 1], [0, 3, 4]), shape=(2, 3))
    columns, points = Columns.fit(matrix)
    assert (points.indices.tolist(), points.data.tolist()) == ([0, 2, 1], [0, 3, 4])  # a stored 0 may be a distance
    assert matrix.indices.tolist() == [2, 2, 0, 1]
    assert sparse.issparse(columns.encode([[0, 1, 0]]))
    assert_array_equal(Columns.fit(np.eye(3))[0].encode(matrix.todok()), [[0, 0, 3], [0, 4, 0]])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"a": [1, -np.inf]}), "Row 1 of column 'a' is -inf"),
        (sparse.csr_array([[0, 1], [NAN, 0]]), "Row 1 of column 0 is NaN"),
        (np.empty((0, 3)), "0 sample"),
        (np.empty((3, 0)), "0 feature"),
        (np.ones((2, 2, 2)), r"\(2, 2, 2\)"),
        ([[1, 2], [3]], "differ in length"),
        ([1j], "Complex"),
        (pd.DataFrame({"z": [1j]}), "column 'z'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "named 'a'"),
        (pd.DataFrame({"age": [31.5, "?"]}), r"'age' mixes numbers with '\?'"),
        (pd.DataFrame({"tags": [["a"], ["b"]]}), r"'tags' holds \['a'\]"),
    ],
)
def test_bad_tables_are_refused(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Columns.fit(X)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"a": [1]}, "no column 'b'"),
        ([[1, 2, 3]], "3 features"),
        ({"a": ["one"], "b": ["1"]}, "'a' holds numbers in the reference, but 'one'"),
        ({"a": [1], "b": [1]}, "'b' holds categories such as '1' in the reference, but 1"),
    ],
)
def test_bad_queries_are_refused(query, message):
    with pytest.raises(ValueError, match=message):
        Columns.fit({"a": [0, 9], "b": ["1", "2"]})[0].encode(query)

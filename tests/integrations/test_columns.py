"""Columns and tables of PyArrow, Polars, pandas and Awkward as dense arrays."""

import decimal
import operator

import numpy as np
import pytest
import raddle as rd
from support.oracle import REAL, assert_equal, random_array
from support.requirements import library

pa, pl, pd, ak = map(library, ["pyarrow", "polars", "pandas", "awkward"])
LARGE = [2**60 + 1, 2**60 + 2, 3]


def columns(values, kind="int64"):
    """The same values in each library's containers."""
    column = pa.array(values, kind)
    nullable = pd.Series(
        values, dtype={"int64": "Int64", "double": "Float64", "bool": "boolean"}[kind]
    )
    return [
        column,
        pa.array([None, *values], kind)[1:],
        pa.chunked_array([column[:1], column[:0], column[1:]]),
        column.dictionary_encode(),
        pa.DictionaryArray.from_arrays(pa.array(range(len(values))), column),
        pl.Series(column),
        ak.Array(values),
        nullable,
        nullable.array,
        pd.Index(nullable),
        nullable.astype("category"),
        pd.Series(values, dtype=pd.ArrowDtype(column.type)),
    ]


def tables(values):
    table = pa.table({"a": [1] * len(values), "b": values})
    rows = pa.array([[1, value] for value in values], pa.list_(pa.int64(), 2))
    frame = pd.DataFrame({"a": [1] * len(values), "b": pd.array(values, "Int64")})
    return [table, table.to_batches()[0], pl.DataFrame(table), frame, rows, pl.Series(rows)]


@pytest.mark.parametrize(
    ("values", "kind"), [(LARGE, "int64"), ([1.5, 2, 3], "double"), ([True, False, True], "bool")]
)
def test_columns_without_nulls(device, values, kind):
    for column in columns(values, kind):
        assert_equal(rd.asarray(column, device=device), values)
        assert_equal(rd.add(rd.zeros(3, bool, device=device), column), values)


@pytest.mark.parametrize(
    "call",
    [
        rd.asarray,
        rd.sum,
        rd.Segments.from_ids,
        lambda column: rd.asarray(column, "int64"),
        lambda column: rd.asarray([column, column]),
        lambda column: rd.ones(9)[column],
        lambda column: rd.Ragged.from_list([column]),
    ],
)
def test_a_null_among_integers_is_named(call):
    for column in [*columns([5, None, 7]), *tables([5, None, 7])]:
        with pytest.raises(ValueError, match="null at position 1"):
            call(column)


def test_a_null_among_floats_is_nan_only_in_asarray():
    for column in columns([1.5, None, 3], "double"):
        assert_equal(rd.asarray(column), [1.5, np.nan, 3])
        for call in (rd.sum, lambda column: rd.asarray(column, "int64")):
            with pytest.raises(ValueError, match="null at position 1"):
                call(column)


def test_the_nan_that_pandas_puts_for_a_null_does_not_become_an_integer():
    with pytest.raises(ValueError, match="null at position 1"):
        rd.asarray(pd.Series([1, None, 2]), "int64")
    with pytest.raises(TypeError, match=r"ids\[1\] is a null"):
        rd.Segments.from_ids(pd.Series([1, None, 2]))
    assert rd.isnan(pd.Series([1, None])).tolist() == [False, True]


def test_a_categorical_column_that_came_through_arrow():
    with pytest.raises(ValueError, match="null at position 1"):
        rd.asarray(pa.table({"k": pd.Series([5, None, 7], dtype="category")})["k"])


def test_tables_and_fixed_size_lists_are_matrices():
    expected = [[1, value] for value in LARGE]
    for table in tables(LARGE):
        assert_equal(rd.asarray(table), expected)
        assert_equal(rd.asarray(table[1:]), expected[1:])
    frame = pd.DataFrame({"a": [1, 2], "b": [0.5, 2], "c": [True, False]})
    for same in (frame, frame.convert_dtypes()):
        assert_equal(rd.asarray(same), [[1, 0.5, 1], [2, 2, 0]])


def test_memory_is_shared_where_it_can_be():
    column = pa.array([[1, 2], [3, 4]], pa.list_(pa.int64(), 2))
    shared = rd.asarray(column, device="cpu", copy=False)
    assert shared.numpy().ctypes.data == column.values.buffers()[1].address
    assert not shared.flags.writeable
    with pytest.raises(ValueError, match="copy=False"):
        rd.asarray(pa.chunked_array([column, column]), copy=False)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (pa.array(["a"]), "strings"),
        (pl.Series(["a"]), "strings"),
        (pd.Series(["a"]), "strings"),
        (pa.array(["a"]).dictionary_encode(), "strings"),
        (pa.table({"name": ["a"]}), "column 'name' holds strings"),
        (pa.array([decimal.Decimal(1)]), "decimals"),
        (pa.array([[1], [2, 3]]), "lists of int64.*from_arrow"),
    ],
)
def test_other_types_are_named(source, words):
    with pytest.raises(TypeError, match=words):
        rd.sum(source)


def test_a_dtype_converts_other_types():
    assert_equal(rd.asarray(pa.array([decimal.Decimal("1.5")]), float), [1.5])
    assert_equal(rd.asarray(pa.array([5], pa.timestamp("s")), "int64"), [5])
    with pytest.raises(ValueError, match="null at position 1"):
        rd.asarray(pa.array([5, None], pa.timestamp("s")), "int64")


@pytest.mark.parametrize("dtype", [d for d in REAL if d != rd.bfloat16], ids=str)
@pytest.mark.parametrize("shape", [(0,), (9,), (4, 3)])
def test_an_array_is_a_column(device, rng, dtype, shape):
    x = rd.asarray(random_array(rng, shape, dtype), device=device)[::-1]
    column = pa.array(x)
    column.validate(full=True)
    assert column.to_pylist() == pl.Series(x).to_list() == x.tolist()
    assert_equal(rd.asarray(column), x.numpy())


def test_an_array_as_the_requested_type():
    assert pa.array(rd.asarray([3.0, 1]), pa.int8()) == pa.array([3, 1], pa.int8())
    assert pa.array(rd.ones((1, 2)), pa.list_(pa.float32())).to_pylist() == [[1, 1]]
    for values in ([0.5], [300], [np.nan]):
        with pytest.raises(ValueError, match="does not fit the requested int8"):
            pa.array(rd.asarray(values), pa.int8())


def test_pandas_takes_our_arrays_as_it_takes_numpys():
    frame, a = pd.DataFrame({"v": [7, 8, 9]}), np.array([10, 20, 30])
    for call in (
        lambda x: frame.iloc[x > 15],
        lambda x: frame.iloc[x > 15, 0],
        lambda x: frame.loc[x > 15],
        lambda x: frame[x > 15],
        lambda x: frame.v[x > 15],
        lambda x: frame.iloc[x // 15],
        lambda x: frame.v.where(x > 15),
        lambda x: frame.assign(flag=x > 15, number=x),
        lambda x: (frame.v > 8) | (x < 15),
        lambda x: pd.Series(x > 15),
        lambda x: pd.Index(x > 15),
        lambda x: pd.DataFrame(x[:, None] > x),
        lambda x: pd.Series(range(100)).isin(x),
    ):
        assert call(rd.asarray(a, device="cpu")).equals(call(a))
    assert pd.Series(range(100)).isin(rd.arange(100, device="cpu")).all()


@pytest.mark.parametrize("op", [operator.mul, operator.sub, operator.lt])
def test_a_series_with_a_ragged(op):
    r, a = rd.Ragged.from_list([[1.0, 2], [5]]), np.array([3.0, 1, 2])
    assert op(pd.Series(a), r).tolist() == op(a, r).tolist()
    assert op(r, pd.Series(a)).tolist() == op(r, pl.Series(a)).tolist() == op(r, a).tolist()


def test_a_write_does_not_go_round_the_copy_on_write_of_pandas():
    x = rd.asarray(pd.DataFrame({"a": [1, 2]}, dtype="Int64")["a"], device="cpu")
    with pytest.raises(ValueError, match="read-only"):
        x += 1


def test_rectangular_lists_and_encoded_runs():
    assert_equal(rd.asarray(ak.Array([[1, 2], [3, 4]])), [[1, 2], [3, 4]])
    runs = pa.RunEndEncodedArray.from_arrays
    assert_equal(rd.asarray(runs([2, 3], [1, 2])), [1, 1, 2])
    with pytest.raises(ValueError, match="null"):
        rd.asarray(runs([2, 3], [1, None]))


def test_an_operator_names_the_type_that_it_cannot_read():
    with pytest.raises(TypeError, match="decimals"):
        rd.ones(1) + pa.array([decimal.Decimal(1)])


@pytest.mark.parametrize("name", ["sum", "mean", "max", "argmax", "std", "any", "cumsum"])
def test_a_reduction_refuses_the_nan_that_pandas_would_skip(name):
    series, function = pd.Series([1.0, None, 3.0]), getattr(rd, name)
    for source in (series, series.to_frame()):
        with pytest.raises(ValueError, match="pandas would skip"):
            function(source)
    assert function(series.dropna()).tolist() == getattr(np, name)([1.0, 3.0]).tolist()


@pytest.mark.parametrize(
    ("name", "option"), [("sum", "initial"), ("max", "initial"), ("mean", "where"), ("std", "mean")]
)
def test_a_reduction_with_an_option_refuses_it_too(name, option):
    with pytest.raises(ValueError, match=f"{name}: .*pandas would skip"):
        getattr(rd, name)(pd.Series([1.0, None, 3.0]), **{option: True})


def test_samples_of_pandas_columns():
    rng = rd.random.default_rng(11)
    table = pd.DataFrame({"n": [4.0, 0.0], "name": pd.array(["a", None], "string")}, index=[5, 7])
    assert table.loc[rng.choice(table.index), "n"] in (4, 0)
    assert sorted(pd.isna(rng.permutation(table["name"]))) == [False, True]
    assert sorted(rng.permutation(table)[:, 0]) == [0, 4]


def test_an_error_in_a_column_names_the_operation_once():
    with pytest.raises(TypeError, match=r"^asarray: (?!asarray)"):
        rd.asarray(pd.DataFrame({"name": ["a", "b"]}))

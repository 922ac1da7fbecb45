"""``Segments.from_keys`` on the columns of PyArrow, Polars, pandas and Awkward."""

import datetime
import math

import pytest
import raddle as rd
from support.requirements import library

pa, pd, pl, ak = map(library, ["pyarrow", "pandas", "polars", "awkward"])
WORDS = ["pear", "", "äpfel", "pear", "a string of more than twelve bytes"]
TIMES = [datetime.datetime(1970, 1, 1, 0, 0, second) for second in (9, 2, 9)]


@pytest.mark.parametrize(
    "hold",
    [
        pa.array,
        lambda words: pa.array(["cut", *words], pa.large_string())[1:],
        lambda words: pa.array(words, pa.string_view()),
        lambda words: pa.array(words).dictionary_encode(),
        lambda words: pa.chunked_array([words[:2], words[2:]]),
        ak.Array,
        pl.Series,
        lambda words: pl.Series(words, dtype=pl.Categorical),
        pd.Series,
        pd.Index,
        pd.Categorical,
        lambda words: pd.Series(words, dtype=object),
        lambda words: pd.Series(words, dtype="string[python]"),
        lambda words: pd.Series(words, dtype=pd.CategoricalDtype(["unused", *WORDS[1:]])),
    ],
)
def test_strings(hold, device):
    groups = rd.Segments.from_keys(hold(WORDS), rd.ones(5, device=device))
    assert [bytes(key).decode() for key in groups.keys[0].tolist()] == sorted(set(WORDS))
    assert (groups.ids.tolist(), groups.keys[0].device) == ([2, 0, 3, 2, 1], device)
    with pytest.raises(ValueError, match=r"from_keys: .*column 0.*null.*drop the nulls first$"):
        rd.Segments.from_keys(hold([*WORDS, None]))


@pytest.mark.parametrize(
    ("column", "keys"),
    [
        (pa.array(TIMES, pa.timestamp("ms", "UTC")), [2000, 9000]),
        (pl.Series(TIMES), [2 * 10**6, 9 * 10**6]),
        (pd.Series(TIMES).dt.as_unit("s"), [2, 9]),
        (pd.Series(TIMES).dt.as_unit("s").dt.tz_localize("Etc/GMT+1"), [3602, 3609]),
        (pd.Series(pd.to_datetime([9, 2, 9], unit="D")).dt.date, [2, 9]),
        (TIMES, [2 * 10**6, 9 * 10**6]),
        ([time - TIMES[1] for time in TIMES], [0, 7 * 10**6]),
        (ak.Array([7, 3, 7]), [3, 7]),
        (pd.Series([7, 3, 7], dtype="Int64"), [3, 7]),
        (pd.Series([7, 3, 7], dtype="category"), [3, 7]),
        (pl.Series([True, False, True]), [False, True]),
        (pd.Series([math.nan, 1, math.nan]), [1, math.nan]),
        (pl.Series([math.nan, 1, math.nan]), [1, math.nan]),
    ],
)
def test_numbers_and_times(column, keys):
    groups = rd.Segments.from_keys(column)
    assert groups.keys.tolist() == pytest.approx(keys, rel=0, nan_ok=True)
    assert groups.ids.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([1.0, None]),
        pd.Series([1, None], dtype="Int64"),
        pd.Series([TIMES[0], None]),
        [TIMES[0], None],
    ],
)
def test_nulls(column):
    with pytest.raises(ValueError, match="null"):
        rd.Segments.from_keys(column)


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ([TIMES[0].date(), TIMES[0]], "mixes date with datetime"),
        ([TIMES[0], pd.Timestamp(1)], "mixes datetime with Timestamp"),
        ([TIMES[0].replace(tzinfo=datetime.UTC)], "time zone"),
    ],
)
def test_python_times_are_never_rounded(column, words):
    with pytest.raises(TypeError, match=words):
        rd.Segments.from_keys(column)


def test_the_keys_of_a_table_go_back_with_their_types():
    frame = pl.DataFrame({"name": ["b", "a", "b"], "time": TIMES})
    keys = pl.DataFrame(rd.Segments.from_keys(frame).keys)
    assert keys.equals(frame.unique().sort("name"))
    assert keys.schema == frame.schema

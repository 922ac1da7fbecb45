"""`make demo`, and the Parquet files that it reads."""

import importlib
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from support.processes import python
from support.requirements import library

pa, pq = library("pyarrow"), library("pyarrow.parquet")
library("matplotlib")
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)

    def read(columns, values=None, by=None):
        pq.write_table(pa.table(columns), tmp_path / "data.parquet", row_group_size=3)
        return importlib.import_module("series").read_parquet(tmp_path / "data.parquet", values, by)

    return read


def test_the_default_run(tmp_path):
    finished = python(EXAMPLES / "demo.py", "--output", tmp_path / "demo.png")
    assert finished.returncode == 0, finished.stderr
    assert "Every count agrees with NumPy." in finished.stdout
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")


def test_names_stay_text_in_the_picture(tmp_path):
    columns = {r"$\frac$": [0.0] * 20 + [9.0], "<b>": ["$a^$"] * 21}
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    picture = tmp_path / "demo.svg"
    finished = python(EXAMPLES / "demo.py", tmp_path / "data.parquet", "--output", picture)
    assert "Outliers: 1, in 1 series." in finished.stdout, finished.stderr
    assert "&lt;b&gt; $a^$: 1 of 21" in picture.read_text()


@pytest.mark.parametrize("kind", ["string", "large_string", "string_view", "dictionary", "int8"])
def test_values_by_key(read, kind):
    keys = pa.array(["2", "1", None, "2", "1", "2"])
    keys = keys.dictionary_encode() if kind == "dictionary" else keys.cast(kind)
    series = read({"id": range(6), "k": keys, "x": [1, 2, 3, None, np.inf, 6.5]})
    assert series.lists.tolist() == [[2], [1, 6.5]]
    assert series.label(1) == "k 2"
    assert series.description.endswith("without a key: 3.")


def test_dates_are_keys_and_an_index_of_pandas_is_not_data(read):
    days = np.array([1, 0, 1, 0], "datetime64[D]")
    series = read({"day": days, "n": [5, 6, 7, 8], "__index_level_0__": [3, 1, 0, 2]})
    assert (series.lists.tolist(), series.label(0)) == ([[6, 8], [5, 7]], "day 1970-01-01")


@pytest.mark.parametrize(
    "item", [pa.uint8(), pa.int64(), pa.float16(), pa.float32(), pa.decimal128(25, 2)], ids=str
)
@pytest.mark.parametrize("kind", [pa.list_, pa.large_list])
def test_lists(read, kind, item):
    lists = pa.array([[1, None, 2], [], None, [3], [4]], kind(pa.int64())).cast(kind(item))
    columns = {"k": [7, 7, 7, 5, 7], "y": [0.5] * 5, "x": lists}
    assert read(columns).lists.tolist() == [[1, 2], [3], [4]]
    assert read(columns).label(1) == "row 3"
    assert read(columns, by="k").lists.tolist() == [[3], [1, 2, 4]]


@pytest.mark.parametrize(
    ("columns", "options", "reason"),
    [
        ({"x": pa.array([], "float64")}, {}, "there are no rows"),
        ({"x": ["1", "2"]}, {}, "no column holds numbers"),
        ({"x": [[[1.0]]]}, {"values": "x"}, "'x' holds neither"),
        ({"x": [1.0, 2.0]}, {}, "no column has names or ids that repeat"),
        ({"x": [1.0]}, {"by": "X"}, "there is no column 'X'"),
        ({"x": [[np.nan], None]}, {}, "'x' has no finite number"),
        ({"x": [1.0], "k": [Decimal(1)]}, {"by": "k"}, "'k' cannot be a key"),
    ],
)
def test_a_refusal_lists_the_columns(read, columns, options, reason):
    with pytest.raises(Exception, match=f"{reason}.*The columns are:\n  'x': "):
        read(columns, **options)

"""Each row of the tables in the guide for Polars users gives the same result both ways."""

import re

import pytest
import raddle as rd
from support.requirements import library
from test_docs import ROOT, run_examples

pl = library("polars")
GUIDE = ROOT / "docs/migrating/polars.md"
# How the first cell of a row is evaluated, by the heading of its table.
CONTEXTS = {
    "Polars": "{}",
    'In `df.group_by("k").agg(...)`': 'df.group_by("k").agg(result={}).sort("k")["result"]',
    "In `df.select(...)`": "df.select({}).to_series()",
}
TABLES = re.findall(r"(?m)^\| ([^|]+) \| raddle \|\n((?:\|.*\n)+)", GUIDE.read_text())
PAIRS = [
    (CONTEXTS[heading].format(theirs), ours)
    for heading, rows in TABLES
    for theirs, ours in re.findall(r"\| `(.*)` \| `(.*?)`", rows)
]


def test_the_example():
    run_examples(GUIDE)


@pytest.mark.parametrize(("theirs", "ours"), PAIRS)
def test_a_row(rng, theirs, ours):
    testing = library("polars.testing")
    df = pl.DataFrame(
        {
            "k": rng.integers(0, 5, 60) * 99,
            "x": rng.normal(size=60).round(1),
            "y": rng.integers(-2, 3, 60),
        }
    )
    s = df.group_by("k", maintain_order=True).agg("x")["x"]
    t, r = rd.from_arrow(df), rd.from_arrow(s)
    names = {"pl": pl, "rd": rd, "df": df, "s": s, "t": t, "r": r, "x": pl.col("x")}
    names["g"] = rd.Segments.from_keys(t.k)
    expected, found = eval(theirs, names), eval(ours, names)
    if isinstance(expected, pl.DataFrame):
        testing.assert_frame_equal(pl.DataFrame(found), expected)
    else:
        testing.assert_series_equal(
            pl.Series(found), expected, check_names=False, check_dtypes=False
        )

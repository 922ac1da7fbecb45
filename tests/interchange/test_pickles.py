"""Pickles that released versions wrote. They must load for ever, so never rewrite one."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from support.oracle import DTYPES, assert_equal

STORED = sorted((Path(__file__).parents[1] / "pickles").glob("*.pickle"))


@pytest.fixture(params=STORED, ids=lambda path: path.stem)
def stored(request):
    return pickle.loads(request.param.read_bytes())


def test_arrays(stored):
    for dtype in DTYPES:
        assert_equal(stored[dtype.name], np.arange(6).reshape(2, 3).astype(dtype))
    assert_equal(stored["fortran"], np.arange(6.0).reshape(2, 3).T)
    assert stored["fortran"].flags.f_contiguous
    assert_equal(stored["empty"], np.zeros((0, 3), "f4"))
    assert_equal(stored["scalar"], np.array(2.5))
    assert stored["from a missing device"].tolist() == [1, 2]


def test_segments_and_ragged(stored):
    assert stored["by lengths"].lengths.tolist() == [2, 0, 3]
    assert (stored["by ids"].ids.tolist(), len(stored["by ids"])) == ([2, 0, 2], 5)
    assert stored["ragged"].tolist() == [[1.5, 2.5], [], [3.5]]


def test_the_current_format_has_a_stored_pickle():
    from raddle._pickle import VERSION

    assert any(path.name.startswith(f"format{VERSION}-") for path in STORED)

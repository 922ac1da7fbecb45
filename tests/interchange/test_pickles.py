"""Pickling, and loading the pickles that released versions wrote."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import raddle as rd
from hypothesis import given
from hypothesis import strategies as st
from support import strategies as sts
from support.oracle import DTYPES, assert_equal

# These files must load in every future version, so never rewrite one.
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


@pytest.mark.parametrize(
    ("module", "cls"),
    [
        ("raddle._raw_kernel", rd.RawKernel),
        ("raddle._dtypes", type(rd.finfo("f4"))),
        *(
            ("raddle._sorting", type(unique(rd.ones(1, device="cpu"))))
            for unique in (rd.unique_all, rd.unique_counts, rd.unique_inverse)
        ),
    ],
)
def test_classes_load_by_their_released_module_names(module, cls):
    assert pickle.loads(f"c{module}\n{cls.__name__}\n.".encode()) is cls


def test_the_current_format_has_a_stored_pickle():
    from raddle._pickle import VERSION

    assert any(path.name.startswith(f"format{VERSION}-") for path in STORED)


@given(data=st.data(), protocol=st.integers(2, 5))
def test_pickle(device, data, protocol):
    x = data.draw(sts.twins(device))
    x.ours.flags.writeable = data.draw(st.booleans())
    restored = pickle.loads(pickle.dumps(x.ours, protocol))
    assert_equal(restored, x.numpy)
    assert restored.device == device
    assert restored.flags.writeable
    assert restored.flags.f_contiguous or not x.numpy.flags.f_contiguous


def test_pickle_protocol_5_passes_memory_without_a_copy():
    x, buffers = rd.arange(100, device="cpu"), []
    stream = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert rd.may_share_memory(pickle.loads(stream, buffers=buffers), x)


def test_a_pickle_from_the_future_is_refused():
    restore, (version, *fields) = rd.ones(1).__reduce_ex__(4)
    with pytest.raises(pickle.UnpicklingError, match="upgrade raddle"):
        restore(version + 1, *fields)

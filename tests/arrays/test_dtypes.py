"""The dtypes, their promotion, and the functions that describe them."""

import itertools

import numpy as np
import pytest
import raddle as rd
from support.oracle import DTYPES, NUMPY_DTYPES


def test_dtypes_are_numpys():
    for dtype in DTYPES:
        assert rd.zeros(1, getattr(rd, dtype.name)).dtype == dtype


def test_promotion_is_numpys():
    for dtypes in itertools.product(NUMPY_DTYPES, repeat=3):
        assert rd.result_type(*dtypes) == np.result_type(*dtypes), dtypes
    for a, b in itertools.product(NUMPY_DTYPES, repeat=2):
        assert rd.can_cast(a, b) == np.can_cast(a, b)
    for dtype, number in itertools.product(NUMPY_DTYPES, [True, 1, 1.0, 1j]):
        assert rd.result_type(rd.zeros(1, dtype), number) == np.result_type(dtype, number)


@pytest.mark.sweep
def test_dtype_inspection(device):
    x, info = rd.zeros(1, rd.bfloat16, device=device), rd.__array_namespace_info__()
    assert x.__array_namespace__() is rd
    assert (rd.finfo(x).eps, rd.finfo(rd.complex64).bits, rd.iinfo(rd.int8).min) == (
        2**-7,
        32,
        -128,
    )
    assert [
        rd.isdtype(x.dtype, kind) for kind in ("real floating", "integral", (rd.bool, rd.bfloat16))
    ] == [True, False, True]
    assert list(info.dtypes(device=device, kind="complex floating")) == ["complex64", "complex128"]
    assert device in info.devices()

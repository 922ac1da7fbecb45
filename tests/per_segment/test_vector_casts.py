"""A float cast to an integer saturates in every lane, as `astype` of a raddle array does."""

import numpy as np
import pytest
import raddle as rd
from support.per_segment_oracle import host, ragged

INTEGERS = ["int8", "uint8", "int16", "int32", "uint32", "int64", "uint64"]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_casts_saturate(target, dtype):
    @rd.per_segment
    def cast(x):
        return [x.astype(name) for name in INTEGERS]

    powers = 2.0 ** np.array([7, 8, 15, 31, 32, 63, 64, 100])
    sizes = np.concatenate([powers, powers - 1, powers - 0.5, [0, 0.5, 1.5, np.inf, np.nan]])
    values = np.concatenate([sizes, -sizes]).astype(dtype)
    for name, result in zip(
        INTEGERS, cast(*ragged([len(values)], values, device=target)), strict=True
    ):
        least, greatest = np.iinfo(name).min, np.iinfo(name).max
        wanted = [0 if np.isnan(x) else int(min(max(x, least), greatest)) for x in values.tolist()]
        assert host(result.values).tolist() == wanted

"""Error messages name the operation, the value and the limit."""

import numpy as np
import pytest
import raddle as rd


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: rd.full(2, None), TypeError, "full: None has no numeric dtype"),
        (lambda: rd.arange(), TypeError, "arange: stop is missing"),
        (lambda: rd.asarray(2**64), TypeError, f"asarray: {2**64} has no numeric dtype"),
        (lambda: rd.ones(2).astype(">f4"), TypeError, "astype: dtype >f4 is byte-swapped"),
        (lambda: rd.ones(2).squeeze(0), ValueError, "^squeeze: axis 0 has length 2"),
        (lambda: rd.segment_reduce([1], [1], "sum"), TypeError, "use Segments.from_lengths"),
        (lambda: rd.zeros(-1), ValueError, "zeros: shape -1 has a length below 0"),
        (lambda: rd.ones((1,) * 65), ValueError, "ones: .* limit of 64"),
        (lambda: rd.empty(2**70), ValueError, f"empty: {2**70} is beyond the limit"),
        (lambda: rd.empty(2**59), MemoryError, f"empty: the system refused {2**62} bytes"),
        (lambda: rd.zeros(2, order="K"), ValueError, 'zeros: order must be "C" or "F"'),
        (lambda: rd.zeros(2, "U3"), TypeError, "zeros: dtype <U3 is not supported"),
        (
            lambda: rd.asarray(["a"]),
            TypeError,
            "asarray: .* has no numeric dtype: it holds strings",
        ),
        (lambda: rd.asarray([[1], []]), ValueError, "asarray: .*inhomogeneous"),
        (
            lambda: rd.full(2, 300, "uint8"),
            OverflowError,
            "full: 300 .* uint8, which holds 0 to 255",
        ),
        (lambda: rd.arange(0, np.inf), ValueError, "arange: .* the limit is"),
        (lambda: rd.arange(np.nan), ValueError, "arange: .* the limit is"),
        (lambda: rd.arange(0, 1, 0), ZeroDivisionError, "arange: the step cannot be zero"),
        (lambda: rd.zeros(2, device="tpu"), ValueError, 'zeros: "tpu" is not a device'),
        (lambda: rd.zeros(2, device="cuda:99"), RuntimeError, "zeros: there is no cuda:99"),
        (lambda: rd.ones(6).reshape(4, -1), ValueError, r"reshape: 6 elements .* \(4, -1\)"),
        (lambda: rd.ones(1).broadcast_to((2**40, 2**40)), ValueError, "broadcast_to: .* limit"),
        (lambda: rd.set_num_threads(0), ValueError, "set_num_threads: 0 .* from 1 to 1024"),
        (lambda: rd.set_simd_level("mmx"), ValueError, 'set_simd_level: "mmx" is not'),
    ],
)
def test_errors_name_the_operation_the_value_and_the_limit(call, error, message):
    with pytest.raises(error, match=message):
        call()

"""Operators and indexing that mix raddle arrays with those of Dask, SciPy and PyTorch."""

import operator

import numpy as np
import pytest
import raddle as rd
from support.processes import succeeds
from support.requirements import library

sparse, torch, _ = map(library, ["scipy.sparse", "torch", "dask"])


def test_operators_with_a_dask_array_that_does_not_know_raddle():
    succeeds("""
        import dask.array as da
        x, d = rd.asarray([1, 5, 2]), da.from_array(np.array([1, 2, 2]), 2)
        assert (x == d).compute().tolist() == (d == x).compute().tolist() == [True, False, True]
        assert (x != d).compute().tolist() == (d < x).compute().tolist() == [False, True, False]
        assert (x - d).compute().tolist() == (-(d - x)).compute().tolist() == [0, 3, 0]
    """)


@pytest.mark.parametrize("op", [operator.eq, operator.ne])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.coo_matrix])
def test_comparing_with_a_sparse_matrix(kind, op):
    a, other = np.array([[1.0, 0], [0, 2]]), np.array([[1.0, 3], [0, 0]])
    x = rd.asarray(a, device="cpu")
    assert op(x, kind(other)).tolist() == op(kind(other), x).tolist() == op(a, other).tolist()


def test_a_sparse_operand_is_named():
    with pytest.raises(TypeError, match=r"it is sparse \(csr_array\)"):
        rd.sum(sparse.csr_array(np.eye(2)))


@pytest.mark.parametrize("key", [[2], [[2]], 2, [0, 2], [False, True, False]], ids=str)
def test_a_tensor_as_a_key(device, key):
    x = rd.asarray([5, 6, 7], device=device)
    assert x[torch.tensor(key)].tolist() == x[np.array(key)].tolist()
    if np.ndim(key) < 2:
        r = rd.Ragged.from_list([[1], [], [2, 3]], device=device)
        assert r[torch.tensor(key)].tolist() == r[np.array(key)].tolist()


def test_the_refusal_of_dlpack_is_reported():
    class OnAnotherGpu:
        def __dlpack_device__(self):
            return 2, 1

        def __dlpack__(self, **options):
            raise BufferError("not the current device")

        def __array__(self, *args, **options):
            raise TypeError("can't convert to numpy")

    with pytest.raises(BufferError, match="not the current device"):
        rd.asarray(OnAnotherGpu())


@pytest.mark.parametrize("wrap", [lambda t: t, lambda t: t[1:], lambda t: [t[1:]]])
def test_a_tensor_without_memory_is_refused(wrap):
    def read(tensor):
        with pytest.raises(BufferError, match="no memory of its own"):
            rd.sum(wrap(tensor))
        return tensor

    torch.func.functionalize(read)(torch.ones(3))


def test_a_misaligned_tensor_is_copied():
    tensor = torch.frombuffer(bytearray(9), dtype=torch.float32, offset=1)
    assert rd.asarray(tensor).tolist() == [0, 0]


def test_a_scalar_is_exported_as_a_copy():
    scalar = rd.ones(3, device="cpu").sum()
    torch.from_dlpack(scalar).add_(1)
    assert scalar == 3

"""Dropping imported CUDA memory: no wait for the host, and no early return to its owner."""

import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import raddle as rd
from cuda_standin import LEGACY_STREAM, Counts

SIZE = 1000


class Lender:
    def __init__(self, address, shape, dtype, stream=None):
        typestr, data = np.dtype(dtype).str, (address, False)
        self.__cuda_array_interface__ = {
            "version": 3, "shape": shape, "typestr": typestr, "data": data, "stream": stream,
        }  # fmt: skip


@pytest.fixture
def other(standin):
    return standin.OtherLibrary()


@pytest.fixture
def lend(other):
    def lend(values, stream=None):
        address = other.allocate(values.nbytes)
        other.upload(address, values, stream or LEGACY_STREAM)
        return Lender(address, values.shape, values.dtype, stream)

    return lend


def test_dropping_an_import_makes_no_wait(cost, lend):
    lender = lend(np.ones(SIZE, "f4"))
    assert cost(lambda: rd.asarray(lender) + 1) == Counts(launches=1)


@pytest.mark.parametrize("ending", ["event", "download", "synchronize", "empty_cache"])
def test_the_owner_lives_until_the_work_is_done(other, lend, ending):
    lender = lend(np.ones(SIZE, "f4"))
    owner, result = weakref.ref(lender), rd.asarray(lender) + 1
    del lender
    for _ in range(3):
        rd.empty(1, device="cuda:0")
    assert owner() is not None
    if ending == "event":
        other.synchronize(LEGACY_STREAM)
        rd.empty(1, device="cuda:0")
    else:
        (result.tolist if ending == "download" else getattr(rd, ending))()
    assert owner() is None
    assert set(result.tolist()) == {2}


def test_an_idle_queue_returns_the_memory_at_once(lend):
    lender = lend(np.ones(SIZE, "f4"))
    owner = weakref.ref(lender)
    assert rd.asarray(lender).sum().item() == SIZE
    rd.asarray(lender).tolist()
    del lender
    assert owner() is None


def test_dropped_imports_do_not_pile_up(standin, other):
    size, owners = 256 << 20, weakref.WeakSet()
    address = other.allocate(size)
    with standin.counting() as counts:
        for _ in range(20):
            owners.add(lender := Lender(address, (size,), "u1"))
            rd.asarray(lender)[:1] + 1
    # The limit is a sixteenth of the stand-in's 12 GiB.
    assert len(owners) <= 4
    assert counts.stream_waits == counts.context_waits == 0
    rd.synchronize()
    other.free(address)


@pytest.mark.parametrize("protocol", ["array interface", "torch", "cupy", "unknown_library"])
def test_an_owner_on_a_side_stream_sees_our_writes(other, lend, monkeypatch, protocol):
    side = other.create_stream()
    lender = lend(np.ones(SIZE, "u1"), side)
    address = lender.__cuda_array_interface__["data"][0]
    if protocol != "array interface":
        exported = rd.asarray(lender)

        class Tensor:
            __dlpack__, __dlpack_device__ = exported.__dlpack__, exported.__dlpack_device__

        stream = SimpleNamespace(cuda_stream=side, ptr=side)
        guard = SimpleNamespace(__enter__=lambda: None, __exit__=lambda *_: None)
        cuda = SimpleNamespace(
            device=lambda number: guard,
            current_stream=lambda number: stream,
            get_current_stream=lambda: stream,
        )
        library = SimpleNamespace(Tensor=Tensor, ndarray=Tensor, cuda=cuda)
        monkeypatch.setitem(sys.modules, protocol, library)
        lender = Tensor()
    rd.asarray(lender).fill(7)
    assert set(other.download(address, SIZE, "u1", side)) == {7}


def test_an_embedding_bag_on_borrowed_memory_waits_only_for_its_checks(cost, lend, rng):
    table, ids = rng.standard_normal((50, 8), "f4"), rng.integers(0, 50, 400)
    lenders = lend(table), lend(ids), lend(np.arange(0, 401, 4))
    bags = rd.Segments.from_offsets(lenders[2])

    def pool(bags):
        return rd.segment_reduce(lenders[0], bags, "sum", indices=lenders[1])

    assert cost(lambda: pool(bags)) == Counts(launches=1, memsets=1, downloads=1)
    # New offsets have a check of their own.
    counts = cost(lambda: pool(rd.Segments.from_offsets(lenders[2])))
    assert counts.launches == 2
    assert counts.waits + counts.downloads == 2
    np.testing.assert_allclose(pool(bags), table[ids].reshape(100, 4, 8).sum(1), atol=1e-5)


def test_borrowed_indices_stay_on_their_gpu(cost, lend):
    x, indices = lend(np.arange(5.0)), lend(np.array([4, 0]))
    assert cost(lambda: rd.take(x, indices, mode="clip")) == Counts(launches=1)
    assert rd.take(x, indices).tolist() == [4, 0]
    assert rd.take(rd.arange(5, device="cpu"), indices).tolist() == [4, 0]


def test_evicting_many_blocks_waits_once(standin):
    rd.empty_cache()
    blocks = [rd.zeros(SIZE, device="cuda:0") for _ in range(20)]
    del blocks
    with standin.counting() as counts:
        rd.empty_cache()
    assert (counts.frees, counts.waits) == (20, 1)

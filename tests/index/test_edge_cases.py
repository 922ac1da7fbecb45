"""Indexing that other array libraries have got wrong."""

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal


def test_advanced_indices_split_by_a_slice(target, n):
    assert rd.zeros((1, 3, 2), device=target)[0, :, [0, 1] * n].shape == (2 * n, 3)


def test_nested_list_as_index(target, n):
    assert_equal(rd.arange(3, device=target)[[[0, 1], [1, 2]] * n], [[0, 1], [1, 2]] * n)


def test_mask_beside_an_integer(target, n):
    a = rd.zeros((n, 2, 2), device=target)
    a[[[False, True]] * n, 1] = 5
    assert_equal(a, [[[0.0, 0], [0, 5]]] * n)


def test_short_mask(target, n):
    with pytest.raises(IndexError, match=f"length {n} does not match axis 0 with size {n + 1}"):
        rd.arange(n + 1, device=target)[[True] * n]


def test_scalar_bool_and_list_of_bools(target, n):
    a = rd.asarray([0, 1] * n, device=target)
    a[False] = 9
    a[[False, True] * n] = 7
    assert_equal(a, [0, 7] * n)


def test_0d_mask_on_0d(device):
    assert_equal(rd.asarray(2.0, device=device)[rd.asarray(True, device=device)], [2.0])


def test_gather_from_an_empty_axis(target, n):
    with pytest.raises(IndexError, match="index 0 is out of bounds for axis 0 with size 0"):
        rd.zeros((0, 2), device=target)[[0] * n]


def test_nothing_to_scatter(target, n):
    a = rd.ones(2 * n, device=target)
    rd.maximum.at(a, rd.zeros(0, int, device=target), rd.zeros(0, device=target))
    assert_equal(a, np.ones(2 * n))


def test_shifting_onto_itself(target, n):
    a = rd.arange(2 * n + 1, device=target)
    a[1:] = a[:-1]
    assert_equal(a, [0, *range(2 * n)])


def test_the_last_duplicate_wins(target, n):
    a = rd.zeros(n, device=target)
    a[np.arange(2 * n) % n] = np.repeat([1, 2], n)
    assert_equal(a, np.full(n, 2.0))


def test_negative_index_in_at(target, n):
    a = rd.zeros(2, device=target)
    rd.add.at(a, [-1] * n, 3)
    assert_equal(a, [0.0, 3 * n])


def test_broadcast_value_in_at(target, n):
    a = rd.zeros(3, device=target)
    rd.add.at(a, [[0, 1], [1, 2]] * n, [1.0, 10.0])
    assert_equal(a, [1.0 * n, 11 * n, 10 * n])


def test_bad_index_with_an_empty_result(target, n):
    with pytest.raises(IndexError, match="index 5 is out of bounds for axis 0 with size 3"):
        rd.zeros((3, 0), device=target)[[0] * (n - 1) + [5]]


def test_narrow_index(target, n):
    a = rd.arange(130, device=target)
    assert_equal(a[rd.asarray(128, rd.uint8, target)], 128)
    assert_equal(a[rd.full(n, 128, rd.uint8, device=target)], [128] * n)


def test_unsigned_index_is_never_negative(target, n):
    with pytest.raises(IndexError, match=f"index {2**64 - 1} is out of bounds"):
        rd.arange(2, device=target)[rd.asarray([0] * (n - 1) + [2**64 - 1], rd.uint64, target)]


def test_the_device_works_after_a_bad_index(target, n):
    with pytest.raises(IndexError):
        rd.zeros(1, device=target)[rd.ones(n, int, device=target)]
    assert_equal(rd.ones(1, device=target) + 1, [2.0])


def test_mask_bytes_other_than_0_and_1(target, n):
    mask = rd.asarray(np.array([2, 0, 255] * n, "u1").view(bool), device=target)
    assert_equal(rd.asarray([0, 1, 2] * n, device=target)[mask], [0, 2] * n)
    assert_equal((mask & mask[::-1]).astype(int), [1, 0, 1] * n)


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("position", [0, 1023, 1024, 2999])
def test_the_error_names_the_first_bad_index(device, dtype, step, position):
    indices = np.zeros(3000 * step, dtype)
    indices[position * step] = -11
    indices[(position + 1) * step :] = 10
    with pytest.raises(IndexError, match="index -11 is out of bounds for axis 0 with size 10"):
        rd.zeros(10, device=device)[rd.asarray(indices, device=device)[::step]]


@pytest.mark.parametrize("density", [0.001, 0.05, 0.999])
def test_a_number_through_a_mask_of_sixteen_byte_elements(target, rng, density):
    x, mask = np.arange(100_003) * (1 + 2j), rng.random(100_003) < density
    ours = rd.array(x, device=target)
    ours[rd.asarray(mask, device=target)] = x[mask] = 1 - 1j
    assert ours.numpy().tobytes() == x.tobytes()

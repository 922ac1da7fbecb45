"""``neighbors.sample``: its exact draws, its distribution and its cost."""

import math
from collections import Counter

import numpy as np
import pytest
import raddle as rd
from raddle.neighbors import sample


def philox(seed, key, nth):
    """The 128 bits of Philox4x32-10 for the counter ``(nth, key)``."""
    a, b, c, d = nth % 2**32, nth >> 32, key % 2**32, key >> 32
    for turn in range(10):
        low, high = (seed + turn * 0x9E3779B9) % 2**32, ((seed >> 32) + turn * 0xBB67AE85) % 2**32
        (high_a, low_a), (high_c, low_c) = (
            divmod(a * 0xD2511F53, 2**32),
            divmod(c * 0xCD9E8D57, 2**32),
        )
        a, b, c, d = high_c ^ b ^ low, low_c, high_a ^ d ^ high, low_a
    return a | b << 32 | c << 64 | d << 96


def floyd(length, count, seed, key):
    taken = set()
    for step, last in enumerate(range(max(length - count, 0), length)):
        drawn = philox(seed, key, step) * (last + 1) >> 128
        taken.add(last if drawn in taken else drawn)
    return sorted(taken)


def positions(lengths, device):
    segments = rd.Segments.from_lengths(lengths)
    return rd.Ragged(rd.zeros(sum(lengths), "int8", device=device), segments).local_index()


def assert_fits(chi_squared, freedom):
    """Rejects both tails at five standard deviations, by Wilson and Hilferty's approximation."""
    variance = 2 / (9 * freedom)
    assert abs((chi_squared / freedom) ** (1 / 3) - 1 + variance) < 5 * math.sqrt(variance)


def assert_uniform(outcomes, kinds):
    counts = np.array([*Counter(outcomes).values()])
    assert len(counts) == kinds
    assert_fits(((counts - counts.mean()) ** 2 / counts.mean()).sum(), kinds - 1)


def test_the_oracle_gives_random123s_known_answers():
    assert philox(0, 0, 0) == 0x9B00DBD8_BC57AC4C_E169C58D_6627E8D5
    assert philox(*[2**64 - 1] * 3) == 0x6D5451FD_A20BC7C6_41C83B0E_408F276D
    digits_of_pi = 0x299F31D0_A4093822, 0x03707344_13198A2E, 0x85A308D3_243F6A88
    assert philox(*digits_of_pi) == 0x24126EA1_5001E420_94FDCCEB_D16CFE09


@pytest.mark.parametrize(
    ("k", "seed"), [(0, 0), (1, 1), (7, 2**64 - 1), (32, 2**40), (33, 5), (700, 6)]
)
def test_every_device_makes_the_same_draws(device, k, seed):
    lengths = [0, 1, k, k + 1, 0, k + 2, 2 * k, 2 * k + 1, 3 * k, 5, 40, 20_000, 0]
    expected = [floyd(length, k, seed, key) for key, length in enumerate(lengths)]
    assert sample(positions(lengths, device), k, seed=seed).tolist() == expected


def test_the_threads_do_not_change_the_draws(rng):
    graph, results = positions(rng.integers(0, 90, 20_000).tolist(), "cpu"), []
    for threads in (1, 5):
        rd.set_num_threads(threads)
        results.append(np.asarray(sample(graph, 40, seed=3).values))
    np.testing.assert_array_equal(*results)


def test_every_subset_is_equally_likely(device):
    chosen = sample(positions([7] * 20_000, device), 3, seed=11).tolist()
    assert_uniform(map(tuple, chosen), math.comb(7, 3))


def test_neighbouring_lists_and_seeds_are_independent():
    graph = positions([5] * 20_000, "cpu")
    first, second = ([*map(tuple, sample(graph, 2, seed=seed).tolist())] for seed in (0, 1))
    assert_uniform(zip(first, second, strict=True), 100)
    assert_uniform(zip(first[::2], first[1::2], strict=True), 100)


@pytest.mark.parametrize(("length", "k"), [(300, 50), (300, 290)])
def test_every_entry_of_a_long_list_is_equally_likely(length, k):
    lists, share = 3000, k / length
    chosen = np.asarray(sample(positions([length] * lists, "cpu"), k, seed=2).values)
    assert (np.diff(chosen.reshape(lists, k)) > 0).all()
    deviations = np.bincount(chosen, minlength=length) - lists * share
    variance = lists * share * (1 - share) * length / (length - 1)
    assert_fits((deviations**2).sum() / variance, length - 1)


def test_a_hub_costs_no_more_than_its_sample(device):
    # Visiting these rows, which take no memory, would take hours.
    hub = rd.broadcast_to(rd.asarray(7, "int8", device=device), (2**46,))
    graph = rd.Ragged(hub, rd.Segments.from_lengths([len(hub)]))
    assert sample(graph, 50, seed=0).tolist() == [[7] * 50]


def test_entries_may_be_rows_records_or_lists(device):
    segments, numbers = rd.Segments.from_lengths([6, 0, 2]), rd.arange(8, device=device)
    rows = sample(rd.Ragged(numbers, segments), 3, seed=9).values.tolist()
    pairs = rd.stack([numbers, -numbers], axis=1)
    assert sample(rd.Ragged(pairs, segments), 3, seed=9).values.tolist() == [[n, -n] for n in rows]
    edges = rd.Ragged(rd.Records({"source": numbers, "weight": numbers / 2}), segments)
    assert sample(edges, 3, seed=9).weight.values.tolist() == [n / 2 for n in rows]
    nested = rd.Ragged(rd.Ragged(numbers, segments), rd.Segments.from_lengths([1, 2]))
    assert sample(nested, 3, seed=9).tolist() == [[rows[:3]], [[], [6, 7]]]


def test_a_large_k_keeps_everything():
    graph = rd.Ragged.from_list([[4, 2], [], [9]])
    assert sample(graph, 10**30, seed=0).tolist() == graph.tolist()
    assert sample(graph[:0], 3, seed=0).tolist() == []


def test_bad_arguments():
    graph = rd.Ragged.from_list([[1, 2]])
    with pytest.raises(ValueError, match="sample: k is -1"):
        sample(graph, -1, seed=0)
    for seed in (-1, 2**64):
        with pytest.raises(ValueError, match=f"sample: seed is {seed}"):
            sample(graph, 1, seed=seed)
    with pytest.raises(TypeError, match="seed must be an integer"):
        sample(graph, 1, seed=None)
    with pytest.raises(TypeError, match="graph must be a Ragged"):
        sample([[1, 2]], 1, seed=0)

"""What `per_segment` functions and their gradients cost: launches, waits, sectors and registers."""

import weakref

import numpy as np
import pytest
import raddle as rd
from cuda_standin.ptxas_report import kernel_reports, table
from raddle._compiler.arrays.derivatives import inversions
from support.featured_programs import call_of

DEVICE = "cuda:0"
SHORT = np.random.default_rng(0).integers(1, 48, 128)


@pytest.fixture
def warm_cost(cost):
    """Counts launches and waits, with each memset and device copy as a launch too."""

    def count(call):
        counts = cost(call)
        launches, waits = counts.launches_and_waits
        return launches + counts.memsets + counts.device_copies, waits

    return count


@pytest.mark.parametrize(
    ("name", "waits"),
    [
        ("count_outliers", 0),
        ("composite", 0),
        ("gain", 0),
        # These check indices, or the number of combinations.
        ("attend", 1),
        ("convolve", 1),
        ("has_pair", 1),
    ],
)
def test_a_program_is_one_launch_and_waits_only_for_a_check(warm_cost, name, waits):
    assert warm_cost(call_of(name, SHORT, DEVICE)) == (1, waits)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("composite", (1, 0)),
        # The gradient by groups, a comparison with the indices of the cached plan, and the gradient
        # of the table. One wait serves both the check and the comparison.
        ("convolve", (3, 1)),
        ("pair_energy", (3, 1)),
    ],
)
def test_a_gradient_reuses_its_transposed_plan(warm_cost, name, expected):
    assert warm_cost(call_of(name, SHORT, DEVICE).backward()) == expected


def test_the_latest_transposed_plan_is_kept_whatever_its_size(warm_cost, monkeypatch):
    monkeypatch.setattr(inversions, "_MAX_BYTES", 0)
    assert warm_cost(call_of("pair_energy", SHORT, DEVICE).backward()) == (3, 1)


def test_empty_cache_frees_the_transposed_plan(standin):
    call_of("pair_energy", SHORT, DEVICE).backward()()
    plan = weakref.ref(inversions._ENTRIES[0].inversion.groups)
    rd.empty_cache()
    assert plan() is None


def test_the_gradient_of_attention_also_sums_the_copies_of_its_parameter(warm_cost):
    launches, waits = warm_cost(call_of("attend", SHORT, DEVICE).backward())
    assert launches <= 6
    assert waits == 1


def test_long_groups_add_two_launches_for_each_reduction_and_no_wait(warm_cost):
    assert warm_cost(call_of("count_outliers", [1024] * 3, DEVICE)) == (1, 0)
    assert warm_cost(call_of("count_outliers", [5, 9000, 1025], DEVICE)) == (1 + 2 * 3 + 1, 0)
    assert warm_cost(call_of("convolve", [5, 900, 257], DEVICE)) == (1 + 2 + 1, 1)


def traffic_of(standin, call):
    call()
    with standin.counting_sectors() as traffic:
        call()
    return traffic


def test_wide_rows_are_coalesced(standin):
    needed = SHORT.sum() * (256 + 8 + 4) + len(SHORT) * (256 + 8)
    assert traffic_of(standin, call_of("convolve", SHORT, DEVICE)).bytes <= 1.25 * needed


@pytest.mark.parametrize(("name", "row_bytes"), [("count_outliers", 4), ("composite", 20)])
def test_short_lists_pass_the_first_cache_once(standin, name, row_bytes):
    """These programs reread a group's rows, which stay in L1."""
    needed = SHORT.sum() * row_bytes + len(SHORT) * (8 + 12)
    assert traffic_of(standin, call_of(name, SHORT, DEVICE)).bytes_past_l1 <= 1.25 * needed


def test_attention_keeps_its_scores_in_shared_memory(standin):
    """It reads each gathered row twice, and writes only its result."""
    traffic = traffic_of(standin, call_of("attend", SHORT, DEVICE))
    assert traffic.written * 32 == len(SHORT) * 256
    assert traffic.bytes <= 1.25 * (SHORT.sum() * (2 * 256 + 8) + len(SHORT) * (2 * 256 + 8))


def test_the_pieces_of_a_long_list_are_coalesced(standin):
    rows, passes = 40_000, 3
    traffic = traffic_of(standin, call_of("count_outliers", [rows], DEVICE))
    assert traffic.bytes <= 1.25 * passes * 4 * rows


@pytest.mark.long
def test_no_featured_program_spills_or_has_a_stack_array(standin_process):
    reports = kernel_reports(["-m", "support.featured_programs"], standin_process)
    generated = [report for report in reports if report.name == "run"]
    assert len(generated) >= 14
    assert not [report for report in generated if report.faults], "\n" + table(generated)

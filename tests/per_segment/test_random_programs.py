"""Compares compiled random functions with the Python loop, on every device and SIMD level."""

import pytest
import raddle as rd
from support.per_segment_oracle import function_of
from support.random_programs import RandomProgram, assert_agrees, on_device


def check_seed(seed, device):
    program = RandomProgram(seed)
    function = function_of(program.source)
    assert_agrees(program, function, on_device(rd.per_segment(function), device))


@pytest.mark.parametrize("seed", range(8))
def test_a_random_program_agrees_on_every_target(seed, target):
    check_seed(seed, target)


@pytest.mark.parametrize("seed", range(8, 24))
def test_a_random_program_agrees_on_the_cpu(seed):
    check_seed(seed, "cpu")


@pytest.mark.long
@pytest.mark.parametrize("seed", range(100, 116))
def test_more_random_programs_agree_on_every_target(seed, target):
    check_seed(seed, target)

"""The dynamics of examples/lennard_jones.py."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest
import raddle as rd


@pytest.fixture(scope="module")
def example():
    path = Path(__file__).parents[2] / "examples/lennard_jones.py"
    spec = importlib.util.spec_from_file_location("lennard_jones", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_crystal_has_its_known_energy(example):
    # LAMMPS prints -6.7733681 for this crystal, without the shift of its 27 pairs for each atom.
    positions, _, side = example.hot_crystal(2)
    energy, gradient = example.potential_near(rd.asarray(positions), side)(rd.asarray(positions))
    shift = 27 * 4 * (2.5**-12 - 2.5**-6)
    assert float(energy) / len(positions) + shift == pytest.approx(-6.7733681, abs=1e-6)
    assert float(abs(gradient).max()) < 1e-10


def test_energy_is_conserved(example, device):
    *crystal, side = example.hot_crystal(3)
    positions, velocities = (rd.asarray(array, device=device) for array in crystal)
    _, energies = example.simulate(positions, velocities, side, 400 if device == "cpu" else 25)
    assert np.ptp(energies[:, 0]) > 1
    assert np.ptp(energies.sum(axis=1)) < 0.01

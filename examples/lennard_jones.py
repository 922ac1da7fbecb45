"""Melts a crystal of Lennard-Jones atoms in a periodic box, and plots its energy and structure.

The units are those of the potential, and every mass is 1. The plot needs Matplotlib.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import raddle as rd

DENSITY, TEMPERATURE, TIME_STEP, CUTOFF = 0.8442, 1.44, 0.005, 2.5
# The neighbour lists reach this far past the cutoff, so that they stay valid for several steps.
SKIN = 0.3
# Maps positions to the potential energy and its gradient.
Potential = Callable[[Any], tuple[Any, Any]]


def pair_energy(squared_distance: Any) -> Any:
    """The potential, shifted so that it is zero at the cutoff."""
    sixth, at_cutoff = (1 / squared_distance) ** 3, CUTOFF**-6
    return 4 * (sixth * (sixth - 1) - at_cutoff * (at_cutoff - 1))


@rd.per_segment
def atom_energy(own: Any, neighbors: Any, shifts: Any, *, positions: Any, side: float) -> Any:
    """The energy of one atom with each of its listed neighbours."""
    squared = ((positions[neighbors] + shifts * side - own) ** 2).sum(axis=1)
    return np.where(squared < CUTOFF**2, pair_energy(squared), 0).sum()


def potential_near(reference: rd.Array, side: float) -> Potential:
    """Returns the potential for positions that are within half the skin of `reference`."""
    neighbors, shifts = rd.neighbors.radius(
        reference, CUTOFF + SKIN, cell=side * np.eye(3), return_shifts=True
    )
    # Each pair is counted once, by its first atom. The box is too wide for an atom to meet itself.
    is_later = neighbors > neighbors.broadcast(rd.arange(len(reference), device=reference.device))
    neighbors, shifts = neighbors[is_later], shifts[is_later]

    def potential(positions: rd.Array) -> tuple[rd.Array, rd.Array]:
        energies, backward = rd.vjp(
            atom_energy, positions, neighbors, shifts, positions=positions, side=side
        )
        (by_own, _, _), by_shared = backward(rd.ones_like(energies))
        return energies.sum(), by_own + by_shared["positions"]

    return potential


def simulate(
    positions: Any,
    velocities: Any,
    side: float,
    steps: int,
    make_potential: Callable[[Any, float], Potential] = potential_near,
) -> tuple[Any, np.ndarray]:
    """Runs velocity Verlet. Returns the last positions, and after each step the potential and the
    kinetic energy for each atom."""
    reference, potential = positions, make_potential(positions, side)
    _, gradient = potential(positions)
    energies = []
    for _ in range(steps):
        velocities = velocities - 0.5 * TIME_STEP * gradient
        positions = positions + TIME_STEP * velocities
        if ((positions - reference) ** 2).sum(1).max() > (SKIN / 2) ** 2:
            reference, potential = positions, make_potential(positions, side)
        energy, gradient = potential(positions)
        velocities = velocities - 0.5 * TIME_STEP * gradient
        energies.append((float(energy), 0.5 * float((velocities**2).sum())))
    return positions, np.array(energies) / len(positions)


def hot_crystal(cells: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Returns the positions and velocities of a face-centred cubic crystal, and its box's side."""
    spacing = (4 / DENSITY) ** (1 / 3)
    corners = np.indices((cells,) * 3).reshape(3, -1).T
    basis = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]) / 2
    positions = spacing * (corners[:, None] + basis).reshape(-1, 3)
    velocities = np.random.default_rng(0).normal(0, TEMPERATURE**0.5, positions.shape)
    return positions, velocities - velocities.mean(axis=0), spacing * cells


@rd.per_segment
def distances(own: Any, neighbors: Any, shifts: Any, *, positions: Any, side: float) -> Any:
    """The distance from one atom to each of its neighbours."""
    return np.linalg.norm(positions[neighbors] + shifts * side - own, axis=1)


def radial_distribution(positions: rd.Array, side: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns the relative density in each shell around an atom, and the shells' edges."""
    edges = np.linspace(0, 4, 101)
    pairs = rd.neighbors.radius(positions, edges[-1], cell=side * np.eye(3), return_shifts=True)
    lengths = distances(positions, *pairs, positions=positions, side=side).values
    counts, _ = rd.histogram(lengths, len(edges) - 1, (edges[0], edges[-1]))
    volumes = 4 / 3 * np.pi * np.diff(edges**3)
    return np.asarray(counts) / (len(positions) * DENSITY * volumes), edges


def plot(energies: np.ndarray, shells: tuple[np.ndarray, np.ndarray], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 3.5), layout="constrained")
    history, structure = figure.subplots(1, 2)
    times = TIME_STEP * np.arange(1, len(energies) + 1)
    history.plot(times, energies, label=["potential", "kinetic"])
    history.plot(times, energies.sum(axis=1), "k", label="total")
    history.set(xlabel="time", ylabel="energy for each atom")
    history.legend()
    structure.stairs(*shells)
    structure.set(xlabel="distance", ylabel="radial distribution at the end")
    figure.savefig(path, dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=10, help="unit cells along each side")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--device", help="such as cuda:0")
    parser.add_argument("--output", default="lennard_jones.png")
    options = parser.parse_args()
    if options.cells < 2 or options.steps < 1:
        parser.error("--cells must be at least 2, and --steps at least 1")

    *crystal, side = hot_crystal(options.cells)
    positions, velocities = (rd.asarray(array, device=options.device) for array in crystal)
    print(f"{len(positions)} atoms on {positions.device}, for {options.steps} steps", flush=True)
    simulate(positions, velocities, side, 1)  # This compiles the energy and its gradient.
    started = time.perf_counter()
    positions, energies = simulate(positions, velocities, side, options.steps)
    print(f"{(time.perf_counter() - started) / options.steps * 1e3:.2f} ms for each step")
    total = energies.sum(axis=1)
    print(f"The total energy for each atom is {total[0]:.4f}, and varies by {np.ptp(total):.1e}")
    plot(energies, radial_distribution(positions, side), options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()

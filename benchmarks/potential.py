"""A pair potential on a lattice of atoms, whose forces the CPU's jobs and the GPU's both time."""

from typing import Any

import numpy as np
import numpy.typing as npt

NDArray = npt.NDArray[Any]
DEGREE = 40


def lennard_jones(squared_distances: Any) -> Any:
    sixth = (1 / squared_distances) ** 3
    return 4 * (sixth * sixth - sixth)


def atom_energy(own: NDArray, neighbors: NDArray, *, positions: NDArray) -> Any:
    return lennard_jones(((positions[neighbors] - own) ** 2).sum(axis=1)).sum()


def lattice(rng: np.random.Generator, scale: float) -> tuple[NDArray, NDArray]:
    """Returns the positions of ``scale`` times 100k atoms, and each one's neighbours in turn."""
    shape = [max(round(side * scale ** (1 / 3)), 5) for side in (50, 50, 40)]
    cells, steps = np.indices(shape).reshape(3, -1).T, np.indices((5, 5, 5)).reshape(3, -1).T - 2
    nearest = steps[np.argsort((steps**2).sum(axis=1), kind="stable")[1 : 1 + DEGREE]]
    atoms = np.arange(len(cells)).reshape(shape)
    sources = np.stack([np.roll(atoms, -step, (0, 1, 2)) for step in nearest], axis=-1).ravel()
    return (1.1 * cells + 0.03 * rng.standard_normal(cells.shape)).astype(np.float32), sources

"""The Lennard-Jones example, beside the same program on vesin and PyTorch."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import raddle as rd
import torch
import vesin
from torch import Tensor

from benchmarks.harness import Job
from benchmarks.peers import Rng

# The examples are scripts, which the type checker knows under other module names.
example = importlib.import_module("examples.lennard_jones")
STEPS = 50


def _total_energy(positions: Tensor, first: Tensor, second: Tensor, moves: Tensor) -> Tensor:
    vectors = positions.index_select(0, second) + moves - positions.index_select(0, first)
    squared = (vectors * vectors).sum(1)
    return torch.where(squared < example.CUTOFF**2, example.pair_energy(squared), 0).sum()


def _potential_near(
    total_energy: Callable[..., Tensor], reference: Tensor, side: float
) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
    search = vesin.NeighborList(cutoff=example.CUTOFF + example.SKIN, full_list=False)
    box = side * torch.eye(3, dtype=torch.float64)
    first, second, shifts = search.compute(reference.numpy(), box.numpy(), True, "ijS")
    pairs = [torch.from_numpy(rows.astype("int64")) for rows in (first, second)]
    moves = torch.from_numpy(shifts * side)

    def potential(positions: Tensor) -> tuple[Tensor, Tensor]:
        positions = positions.detach().requires_grad_()
        energy = total_energy(positions, *pairs, moves)
        return energy.detach(), torch.autograd.grad(energy, positions)[0]

    return potential


def lennard_jones_dynamics(rng: Rng, scale: float = 1) -> Job:
    """50 steps of Lennard-Jones dynamics, 32k atoms in float64"""
    positions, velocities, side = example.hot_crystal(round(20 * scale ** (1 / 3)))

    def on_pytorch(total_energy: Callable[..., Tensor]) -> Any:
        state = map(torch.from_numpy, (positions, velocities))
        return example.simulate(*state, side, STEPS, partial(_potential_near, total_energy))[1]

    peers = {
        "vesin and PyTorch": partial(on_pytorch, _total_energy),
        "vesin and torch.compile": partial(on_pytorch, torch.compile(_total_energy, dynamic=True)),
    }
    return Job(
        lambda: example.simulate(rd.asarray(positions), rd.asarray(velocities), side, STEPS)[1],
        {**peers},
        tolerance=1e-9,
        rounds=1,
        compiles=True,
    )


JOBS: list[Callable[..., Job]] = [lennard_jones_dynamics]

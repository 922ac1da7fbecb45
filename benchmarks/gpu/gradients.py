"""Forward and backward passes on a GPU, beside autograd, Inductor and JAX.

raddle runs through ``raddle.torch`` where PyTorch shares its device, and through ``vjp`` elsewhere.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import raddle as rd

from benchmarks import potential
from benchmarks.gpu import programs
from benchmarks.gpu.job import COMPILERS, TORCH, Bench, Job, NDArray, Spelling, ids_of
from benchmarks.harness import Call
from benchmarks.programs import featured
from benchmarks.programs.case import normal32

# Gives the arguments of a per_segment function, from the neighbours and the leaves.
Arrange = Callable[..., tuple[list[Any], dict[str, Any]]]


def _through_torch(
    device: str, function: Any, arrange: Arrange, edges: rd.Ragged, dy: NDArray, *leaves: NDArray
) -> Call:
    import raddle.torch as rt
    import torch

    sources, seed, *inputs = (
        torch.from_numpy(np.asarray(x)).to(device) for x in (edges.values, dy, *leaves)
    )
    args, shared = arrange(
        rt.Ragged(sources, edges.segments), *(x.requires_grad_() for x in inputs)
    )
    compiled = rt.per_segment(function)

    def step() -> tuple[Any, ...]:
        y = compiled(*args, **shared)
        return y.detach(), *torch.autograd.grad(y, inputs, seed)

    return step


def _through_vjp(function: Any, arrange: Arrange, edges: Any, dy: Any, *leaves: Any) -> Any:
    args, shared = arrange(edges, *leaves)
    y, backward = rd.vjp(function, *args, **shared)
    by_position, by_name = backward(dy)
    pairs = [*zip(args, by_position, strict=True), *((shared[k], by_name[k]) for k in shared)]
    parts = [[gradient for argument, gradient in pairs if argument is leaf] for leaf in leaves]
    return y, *(sum(rest, first) for first, *rest in parts)


def _job(
    bench: Bench,
    function: Any,
    arrange: Arrange,
    theirs: Callable[..., Any],
    edges: rd.Ragged,
    dy: NDArray,
    *leaves: NDArray,
) -> Job:
    def prepare() -> Call:
        if bench.shares_torch:
            return _through_torch(bench.device, function, arrange, edges, dy, *leaves)
        arrays = [*map(bench.upload, (edges, dy, *leaves))]
        return lambda: _through_vjp(function, arrange, *arrays)

    indices = np.asarray(edges.values), ids_of(np.asarray(edges.lengths))
    peers = [Spelling([*COMPILERS, TORCH], theirs, [*indices, *leaves], dy=dy)]
    # A few scores lie so near the kink of the leaky ReLU that rounding decides their slope.
    return Job(prepare, peers, tolerance=5e-3, may_differ=1e-5, is_norm_wise=True)


def attention_gradient(bench: Bench) -> Job:
    """GATv2 attention and its gradients"""
    case = featured.attention(bench.rng, bench.scale)
    leaves = case.arrays[2:]

    def arrange(neighbors: Any, own: Any, x: Any, a: Any) -> Any:
        return [own, neighbors], {"x": x, "a": a}

    dy = normal32(bench.rng, *leaves[0].shape)
    return _job(bench, case.function, arrange, programs.attend, case.args[1], dy, *leaves)


def pair_forces(bench: Bench) -> Job:
    """energies and forces of a pair potential"""
    positions, sources = potential.lattice(bench.rng, bench.scale)
    count = len(positions)
    edges = rd.Ragged(sources, rd.Segments.from_lengths(np.full(count, potential.DEGREE)))

    def arrange(neighbors: Any, positions: Any) -> Any:
        return [positions, neighbors], {"positions": positions}

    def theirs(library: Any, sources: Any, targets: Any, positions: Any) -> Any:
        gaps = library.take(positions, sources) - library.take(positions, targets)
        return library.segment_sum(potential.lennard_jones((gaps * gaps).sum(1)), targets, count)

    energy, dy = rd.per_segment(potential.atom_energy), np.ones(count, np.float32)
    return _job(bench, energy, arrange, theirs, edges, dy, positions)


JOBS = [attention_gradient, pair_forces]

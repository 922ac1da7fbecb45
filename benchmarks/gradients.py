"""Forward and backward passes through ``raddle.torch.per_segment``, beside autograd and JAX."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import raddle as rd
import raddle.torch as rt
import torch

from benchmarks import potential
from benchmarks.harness import Call, Job
from benchmarks.peers import NDArray, Rng, jitted, tensors
from benchmarks.programs import featured
from benchmarks.programs.case import normal32


def _with_gradients(function: Callable[..., Any], leaves: Sequence[NDArray], dy: NDArray) -> Call:
    inputs = [x.requires_grad_() for x in tensors(*leaves)]

    def call() -> tuple[Any, ...]:
        y = function(*inputs)
        return y.detach(), *torch.autograd.grad(y, inputs, torch.from_numpy(dy))

    return call


def _job(
    ours: Callable[..., Any],
    in_torch: Callable[..., Any],
    in_jax: Callable[..., Any],
    edges: Sequence[NDArray],
    leaves: Sequence[NDArray],
    dy: NDArray,
) -> Job:
    """The peers' functions take the sources and targets of the edges, and then the leaves."""
    indices, compiled = tensors(*edges), torch.compile(in_torch)

    def jax_step(dy: Any, sources: Any, targets: Any, *inputs: Any) -> tuple[Any, ...]:
        y, backward = jax.vjp(lambda *own: in_jax(sources, targets, *own), *inputs)
        return y, *backward(dy)

    peers = {
        "PyTorch": _with_gradients(lambda *own: in_torch(*indices, *own), leaves, dy),
        "Inductor": _with_gradients(lambda *own: compiled(*indices, *own), leaves, dy),
        "JAX": jitted(jax_step, dy, *edges, *leaves),
    }
    # A few scores lie so near the kink of the leaky ReLU that rounding decides their slope.
    call = _with_gradients(ours, leaves, dy)
    return Job(call, peers, tolerance=5e-3, may_differ=1e-5, compiles=True)


def attention_gradient(rng: Rng) -> Job:
    """GATv2 attention and its gradients: 40k nodes, power-law degrees of mean 15, 4 heads of 16"""
    offsets, sources, own, x, a = featured.attention(rng, 1).arrays
    segments, count = rd.Segments.from_offsets(offsets), len(own)
    neighbors, attend = (
        rt.Ragged(torch.from_numpy(sources), segments),
        rt.per_segment(featured.attend),
    )

    def in_torch(sources: Any, targets: Any, own: Any, x: Any, a: Any) -> Any:
        others = x.index_select(0, sources)
        scores = (
            torch.nn.functional.leaky_relu(others + own.index_select(0, targets), 0.2) * a
        ).sum(-1)
        per_head, wide = scores.new_zeros(count, 4), targets[:, None].expand_as(scores)
        top = per_head.scatter_reduce(0, wide, scores.detach(), "amax", include_self=False)
        weights = (scores - top.index_select(0, targets)).exp()
        weights = weights / per_head.scatter_add(0, wide, weights).index_select(0, targets)
        return torch.zeros_like(own).index_add_(0, targets, weights[:, :, None] * others)

    def in_jax(sources: Any, targets: Any, own: Any, x: Any, a: Any) -> Any:
        others = x[sources]
        scores = (jax.nn.leaky_relu(others + own[targets], 0.2) * a).sum(-1)
        top = jax.ops.segment_max(jax.lax.stop_gradient(scores), targets, count, True)
        weights = jnp.exp(scores - top[targets])
        weights = weights / jax.ops.segment_sum(weights, targets, count, True)[targets]
        return jax.ops.segment_sum(weights[:, :, None] * others, targets, count, True)

    def ours(own: Any, x: Any, a: Any) -> Any:
        return attend(own, neighbors, x=x, a=a)

    edges = sources, np.asarray(segments.ids).astype(np.int64)
    return _job(ours, in_torch, in_jax, edges, (own, x, a), normal32(rng, *own.shape))


def pair_forces(rng: Rng) -> Job:
    """energies and forces of a pair potential: 100k atoms with 40 neighbours each"""
    positions, sources = potential.lattice(rng, 1)
    count, degree = len(positions), potential.DEGREE
    neighbors = rt.Ragged(torch.from_numpy(sources), rd.Segments.from_lengths([degree] * count))
    energy = rt.per_segment(potential.atom_energy)

    def in_torch(sources: Any, targets: Any, positions: Any) -> Any:
        gaps = positions.index_select(0, sources) - positions.index_select(0, targets)
        return positions.new_zeros(count).index_add_(
            0, targets, potential.lennard_jones((gaps * gaps).sum(1))
        )

    def in_jax(sources: Any, targets: Any, positions: Any) -> Any:
        pairs = potential.lennard_jones(((positions[sources] - positions[targets]) ** 2).sum(1))
        return jax.ops.segment_sum(pairs, targets, count, True)

    def ours(positions: Any) -> Any:
        return energy(positions, neighbors, positions=positions)

    edges = sources, np.repeat(np.arange(count), degree)
    return _job(ours, in_torch, in_jax, edges, [positions], np.ones(count, np.float32))


JOBS = [attention_gradient, pair_forces]

"""Training steps of PyTorch Geometric's layers under ``backend="raddle"``, beside PyTorch's own."""

import copy
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch_geometric import nn as geometric

from benchmarks import embedding
from benchmarks.harness import Call, Job
from benchmarks.peers import Rng

NODES, EDGES, WIDTH = 15_000, 600_000, 48


def _job(model: Any, batches: Sequence[tuple[Any, ...]]) -> Job:
    """A step is the forward pass, the backward pass and an update by SGD, on the next batch."""
    torch.compiler.reset()

    def stepper(prepare: Callable[[Any], Any]) -> Call:
        own, remaining = copy.deepcopy(model), itertools.cycle(batches)
        forward, optimizer = prepare(own), torch.optim.SGD(own.parameters(), lr=1e-4)

        def step() -> tuple[Any, ...]:
            optimizer.zero_grad()
            y = forward(*next(remaining))
            y.square().mean().backward()
            optimizer.step()
            return y.detach(), *(x.grad for x in own.parameters() if x.grad is not None)

        return step

    peers = {"PyTorch": stepper(lambda own: own), "Inductor": stepper(torch.compile)}
    ours = stepper(lambda own: torch.compile(own, backend="raddle"))
    return Job(ours, peers, tolerance=1e-3, compiles=True)


class _TwoLayers(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, layer: Callable[[], Any]) -> None:
        super().__init__()
        self.first, self.second = layer(), layer()

    def forward(self, x: Any, edges: Any) -> Any:
        return self.second(self.first(x, edges).relu(), edges)


def _two_layers(rng: Rng, layer: Callable[[], Any], graphs: int = 1) -> Job:
    torch.manual_seed(0)
    x = torch.randn(NODES, WIDTH)
    edges = [torch.from_numpy(rng.integers(0, NODES, (2, EDGES))) for _ in range(graphs)]
    return _job(_TwoLayers(layer), [(x, own) for own in edges])


def gcn_step(rng: Rng) -> Job:
    """two `GCNConv` of width 48: 15k nodes, 600k unsorted edges"""
    return _two_layers(rng, lambda: geometric.GCNConv(WIDTH, WIDTH))


def sage_step(rng: Rng) -> Job:
    """two `SAGEConv`, on the same graph"""
    return _two_layers(rng, lambda: geometric.SAGEConv(WIDTH, WIDTH))


def gat_step(rng: Rng) -> Job:
    """two `GATConv` with 3 heads of 16, on the same graph"""
    return _two_layers(rng, lambda: geometric.GATConv(WIDTH, 16, heads=3))


def new_graph_step(rng: Rng) -> Job:
    """two `GCNConv`, with a new graph of that size at every step"""
    # The back end remembers fewer graphs than this, so every step plans again.
    return _two_layers(rng, lambda: geometric.GCNConv(WIDTH, WIDTH), graphs=12)


def gatv2_step(rng: Rng) -> Job:
    """two `GATv2Conv` with 3 heads of 16, on one graph"""
    return _two_layers(rng, lambda: geometric.GATv2Conv(WIDTH, 16, heads=3))


def sage_max_step(rng: Rng) -> Job:
    """two `SAGEConv` that take the maximum, on one graph"""
    return _two_layers(rng, lambda: geometric.SAGEConv(WIDTH, WIDTH, aggr="max"))


class _MoleculeModel(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layers = geometric.GIN(WIDTH, WIDTH, num_layers=4)

    def forward(self, x: Any, edges: Any, molecules: Any) -> Any:
        return geometric.global_add_pool(self.layers(x, edges), molecules, 32)


def molecule_step(rng: Rng) -> Job:
    """a four-layer GIN on a new batch of 32 molecules, of 10 to 40 atoms, at every step"""
    torch.manual_seed(0)
    batches = []
    for _ in range(12):
        sizes = rng.integers(10, 41, 32)
        molecules = np.repeat(np.arange(32), sizes)
        starts, atoms = np.repeat(np.cumsum(sizes) - sizes, sizes), np.arange(sizes.sum())
        # Each atom but the first of its molecule bonds to one of the three before it.
        partners = np.maximum(atoms - rng.integers(1, 4, len(atoms)), starts)
        bonds = np.stack([atoms, partners])[:, atoms > starts]
        edges = torch.from_numpy(np.hstack([bonds, bonds[::-1]]))
        batches.append((torch.randn(len(atoms), WIDTH), edges, torch.from_numpy(molecules)))
    return _job(_MoleculeModel(), batches)


JOBS = [gcn_step, sage_step, gat_step]
OTHER_STEPS = [new_graph_step, molecule_step, gatv2_step, sage_max_step, *embedding.JOBS]

"""Training steps of a large embedding table, whose gradient is sparse."""

from typing import Any

import numpy as np
import raddle.torch as rt
import torch

from benchmarks.harness import Call, Job
from benchmarks.peers import Rng, floats, tensors

ROWS, WIDTH, BAGS, LENGTH = 3_000_000, 32, 4096, 10


def _batch(rng: Rng) -> list[Any]:
    """Returns the table, the ids of the bags, and the gradient that the rest of a model sends."""
    # The row of rank k has probability 1 / k, and the frequent rows are spread over the table.
    chances = 1 / np.arange(1, ROWS + 1)
    ids = rng.choice(rng.permutation(ROWS), (BAGS, LENGTH), p=chances / chances.sum())
    return tensors(floats(rng, ROWS, WIDTH), ids, floats(rng, BAGS, WIDTH))


def sparse_embedding(rng: Rng) -> Job:
    """embedding bag and its coalesced gradient: 4,096 bags of 10 Zipf ids, 3M rows of 32"""
    table, ids, dy = _batch(rng)

    def bind(module: Any) -> Call:
        bag = module.from_pretrained(table, freeze=False, mode="sum", sparse=True)

        def step() -> tuple[Any, ...]:
            bag.zero_grad()
            pooled = bag(ids)
            pooled.backward(dy)
            gradient = bag.weight.grad.coalesce()
            return pooled.detach(), gradient.indices(), gradient.values()

        return step

    return Job(bind(rt.EmbeddingBag), {"PyTorch": bind(torch.nn.EmbeddingBag)}, tolerance=1e-4)


def _with_optimizer(rng: Rng, name: str) -> Job:
    table, ids, dy = _batch(rng)

    def bind(module: Any, optimizers: Any) -> Call:
        bag = module.from_pretrained(table.clone(), freeze=False, mode="sum", sparse=True)
        optimizer = getattr(optimizers, name)(bag.parameters(), lr=0.01)

        def step() -> Any:
            optimizer.zero_grad()
            bag(ids).backward(dy)
            optimizer.step()
            return bag.weight.detach()[::64]

        return step

    peers = {"PyTorch": bind(torch.nn.EmbeddingBag, torch.optim)}
    return Job(bind(rt.EmbeddingBag, rt), peers, tolerance=1e-4)


def embedding_sgd(rng: Rng) -> Job:
    """the same embedding bag, its gradient and a step of SGD"""
    return _with_optimizer(rng, "SGD")


def embedding_adagrad(rng: Rng) -> Job:
    """the same embedding bag, its gradient and a step of Adagrad"""
    return _with_optimizer(rng, "Adagrad")


JOBS = [sparse_embedding, embedding_sgd, embedding_adagrad]

"""Trains a graph attention layer to find communities, on raddle.torch and on PyTorch alone.

It needs PyTorch and tqdm.
"""

import argparse
import functools
from collections.abc import Callable

import raddle as rd
import raddle.torch as rt
import torch
from timing import timed
from torch import Tensor
from torch.nn import functional
from tqdm import trange

COMMUNITIES, FEATURES, WIDTH, DEGREE = 8, 16, 32, 20
# Maps node states and edge scores to each node's attention-weighted sum of its neighbours' states.
Attend = Callable[[Tensor, Tensor], Tensor]


def with_raddle(sources: Tensor, by_target: rd.Segments, states: Tensor, scores: Tensor) -> Tensor:
    attention = rt.segment_softmax(scores, by_target)
    return rt.segment_reduce(states, by_target, "sum", indices=sources, weights=attention)


def with_pytorch(sources: Tensor, targets: Tensor, states: Tensor, scores: Tensor) -> Tensor:
    blank = scores.new_zeros(len(states))
    highest = blank.scatter_reduce(0, targets, scores.detach(), "amax", include_self=False)
    weights = (scores - highest.index_select(0, targets)).exp()
    attention = weights / blank.index_add(0, targets, weights).index_select(0, targets)
    return torch.zeros_like(states).index_add(
        0, targets, states.index_select(0, sources) * attention[:, None]
    )


def train(attend: Attend, graph: tuple[Tensor, ...], epochs: int) -> tuple[float, float]:
    """Trains on the even nodes. Returns the final loss, and the accuracy on the odd nodes."""
    sources, targets, features, labels = graph
    torch.manual_seed(1)
    project, score, classify = layers = torch.nn.ModuleList(
        torch.nn.Linear(*sizes) for sizes in [(FEATURES, WIDTH), (WIDTH, 2), (WIDTH, COMMUNITIES)]
    )
    optimizer = torch.optim.Adam(layers.parameters(), 0.02)
    for _ in trange(epochs, leave=False):
        states = project(features)
        as_source, as_target = score(states).unbind(1)
        scores = functional.leaky_relu(
            as_source.index_select(0, sources) + as_target.index_select(0, targets), 0.2
        )
        logits = classify(functional.elu(attend(states, scores)))
        loss = functional.cross_entropy(logits[::2], labels[::2])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss.item(), (logits.argmax(1) == labels)[1::2].float().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=40_000)
    parser.add_argument("--epochs", type=int, default=30)
    options = parser.parse_args()

    # Make a graph in which most edges stay within a community. The features are so noisy that a
    # node can only be classified with the help of its neighbours.
    torch.manual_seed(0)
    nodes = options.nodes // COMMUNITIES * COMMUNITIES
    labels = torch.arange(nodes) // (nodes // COMMUNITIES)
    targets = torch.randint(nodes, (nodes * DEGREE,))
    nearby = labels[targets] * (nodes // COMMUNITIES) + torch.randint_like(
        targets, nodes // COMMUNITIES
    )
    sources = torch.where(
        torch.rand(len(targets)) < 0.7, nearby, torch.randint_like(targets, nodes)
    )
    features = torch.randn(COMMUNITIES, FEATURES)[labels] + 3 * torch.randn(nodes, FEATURES)
    graph = sources, targets, features, labels

    print(f"Training for {options.epochs} epochs on {nodes} nodes and {len(targets)} edges")
    ours = functools.partial(with_raddle, sources, rd.Segments.from_ids(targets, nodes))
    theirs = functools.partial(with_pytorch, sources, targets)
    # Warm up before timing, because an optimizer's first step imports much of PyTorch.
    train(theirs, graph, 1)
    loss, accuracy = timed("raddle.torch", lambda: train(ours, graph, options.epochs), 1)
    expected, _ = timed("PyTorch alone", lambda: train(theirs, graph, options.epochs), 1)
    torch.testing.assert_close(loss, expected, rtol=1e-3, atol=1e-4)
    print(f"Both reach a loss of {loss:.4f}, with accuracy {accuracy:.0%}")


if __name__ == "__main__":
    main()

"""`EmbeddingBag` and the sparse optimizers, against PyTorch's own."""

import copy
import functools

import pytest
from support.requirements import library

from integrations.test_torch_transforms import floats

torch = library("torch")
rt = library("raddle.torch")
assert_close = torch.testing.assert_close
# PyTorch emits warnings unrelated to raddle here, so do not treat warnings as errors.
pytestmark = pytest.mark.filterwarnings("default")

# The second bag is empty, and the third holds only row 5.
IDS, OFFSETS = torch.tensor([2, 5, 0, 2, 5, 5, 4, 2]), torch.tensor([0, 4, 4, 6])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mode": "sum", "sparse": True},
        {"mode": "sum", "padding_idx": 5},
        {"mode": "sum", "padding_idx": 5, "sparse": True},
        {"mode": "mean", "padding_idx": -1, "sparse": True},
        {"mode": "max", "padding_idx": 5},
        {"max_norm": 0.5, "include_last_offset": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("form", ["offsets", "matrix", "script"])
def test_embedding_bag(options, form):
    theirs = torch.nn.EmbeddingBag(6, 3, _weight=floats(6, 3), **options)
    ours = rt.EmbeddingBag(6, 3, dtype=torch.float64, **options)
    ours.load_state_dict(theirs.state_dict())
    offsets = torch.tensor([*OFFSETS, 8]) if ours.include_last_offset else OFFSETS
    inputs = (IDS.reshape(4, 2), None) if form == "matrix" else (IDS, offsets)
    outcomes = []
    for module in (torch.jit.script(ours) if form == "script" else ours, theirs):
        weights = floats(*inputs[0].shape).requires_grad_()
        pooled = module(*inputs, weights if module.mode == "sum" else None)
        pooled.sin().sum().backward()
        gradient = module.weight.grad
        outcomes.append(
            (pooled, gradient.is_sparse, gradient.to_dense(), weights.grad, module.state_dict())
        )
    assert_close(*outcomes)


def test_padding():
    table = floats(300, 2)
    ids = torch.tensor([[0, 1]], dtype=torch.uint8)
    assert_close(rt.embedding_bag(ids, table, padding_idx=256)[0], table[:2].mean(0))
    assert_close(rt.embedding_bag(ids, table, padding_idx=-300)[0], table[1])
    with pytest.raises(IndexError, match="padding_idx is 300, but weight has 300 rows"):
        rt.embedding_bag(ids, table, padding_idx=300)
    assert not rt.EmbeddingBag(3, 2, padding_idx=1).weight[1].any()
    assert type(rt.EmbeddingBag.from_pretrained(table)) is rt.EmbeddingBag
    with pytest.raises(ValueError, match="scale_grad_by_freq"):
        rt.EmbeddingBag(3, 2, scale_grad_by_freq=True)(ids)


@pytest.mark.parametrize("padding_idx", [None, 0])
@pytest.mark.parametrize("mode", ["sum", "mean", "max", "var", "last"])
def test_a_sparse_gradient_never_visits_the_table(mode, padding_idx):
    """No machine has the memory for even one byte for each row of this table."""
    far = 10**14
    table = floats(1, 3).expand(far + 1, 3).requires_grad_()
    ids = torch.tensor([[far, 7, far], [0, 7, 7]])
    small = table[:3].detach().clone().requires_grad_()
    options = {"mode": mode, "padding_idx": padding_idx}
    rt.embedding_bag(ids, table, sparse=True, **options).sum().backward()
    rt.embedding_bag(ids.unique(return_inverse=True)[1], small, **options).sum().backward()
    first = int(padding_idx is not None)
    assert table.grad.is_coalesced()
    assert table.grad.indices().tolist() == [[0, 7, far][first:]]
    assert_close(table.grad.values(), small.grad[first:])


@pytest.mark.parametrize("passes", [1, 2])
def test_accumulated_gradients_coalesce_to_distinct_rows(passes):
    bag = rt.EmbeddingBag(6, 3, mode="sum", sparse=True)
    sums = [bag(IDS[None, :4]).sum(), bag(IDS[None, 4:]).sum()]
    for loss in sums if passes == 2 else [sums[0] + sums[1]]:
        loss.backward()
    gradient = bag.weight.grad.coalesce()
    assert gradient.indices().tolist() == [[0, 2, 4, 5]]
    assert gradient.values()[:, 0].tolist() == [1, 3, 1, 3]


def test_a_batch_of_only_padding():
    bag = rt.EmbeddingBag(3, 2, padding_idx=0, sparse=True)
    bag(torch.zeros(2, 2, dtype=torch.int64)).sum().backward()
    before = bag.weight.clone()
    for kind in (rt.SGD, rt.Adagrad):
        kind(bag.parameters()).step()
    assert bag.weight.grad.values().shape == (0, 2)
    assert torch.equal(bag.weight, before)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {}),
        ("SGD", {"maximize": True}),
        ("SGD", {"momentum": 0.9}),
        ("Adagrad", {}),
        ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.5, "eps": 0.1}),
        ("Adagrad", {"maximize": True}),
    ],
    ids=str,
)
@pytest.mark.parametrize("bag", [rt.EmbeddingBag, torch.nn.EmbeddingBag], ids=["ours", "theirs"])
def test_optimizers(name, options, bag):
    def train(library):
        model = copy.deepcopy(start)
        optimizer, calls = getattr(library, name)(model.parameters(), lr=0.1, **options), []
        optimizer.register_step_post_hook(lambda *_: calls.append(0))
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)

        def closure(ids):
            optimizer.zero_grad()
            # Two backward passes accumulate a gradient.
            for batch in (ids, ids[:1]):
                loss = model(batch).sin().sum()
                loss.backward()
            return loss

        losses = []
        for ids in (IDS.reshape(2, 4), IDS.reshape(4, 2) // 2, IDS.reshape(2, 4)):
            losses.append(optimizer.step(functools.partial(closure, ids)))
            schedule.step()
        assert model[0].weight.grad.is_sparse
        assert torch.equal(model[0].weight[3], start[0].weight[3])
        return losses, len(calls), model.state_dict(), optimizer.state_dict()["state"]

    torch.manual_seed(0)
    start = torch.nn.Sequential(bag(6, 3, sparse=True), torch.nn.Linear(3, 2)).double()
    expected = train(torch.optim)
    assert_close(train(rt), expected)


@pytest.mark.parametrize("name", ["SGD", "Adagrad"])
def test_a_step_is_an_inplace_change(name):
    bag = rt.EmbeddingBag(6, 3, sparse=True)
    bag(IDS, OFFSETS).sum().backward()
    pending = bag.weight.square().sum()
    optimizer = getattr(rt, name)([torch.zeros(1, requires_grad=True)])
    optimizer.add_param_group({"params": bag.parameters()})
    optimizer.step()
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        pending.backward()

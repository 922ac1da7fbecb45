"""Random kernels whose barriers only some threads of a block reach."""

import importlib.util
import random

import numpy as np
import pytest
import raddle as rd
from raddle.compat.numba import cuda

BLOCKS, THREADS = 2, 22


def random_statements(rng, depth, in_loop):
    """Neighboring threads exchange values, and take the same path, since they share `pair`."""
    lines = []
    for _ in range(rng.randint(1, 3)):
        condition = f"(pair + steps) % {rng.randint(2, 4)} == 0"
        kind = rng.choice(["swap", "leave", *["if", "for", "while"] * (depth > 0)])
        if kind in ("if", "for", "while"):
            inner = random_statements(rng, depth - 1, in_loop or kind != "if")
            nested = [f"    {line}" for line in inner]
        if kind == "swap":
            lines += ["tile[t] = value", "SYNC", "value += 3 * tile[t ^ 1]", "SYNC", "steps += 1"]
        elif kind == "leave":
            jump = rng.choice(["break", "continue", "return"] if in_loop else ["return", "pass"])
            lines += [f"if {condition}:", "    out[i] = value", f"    {jump}"]
        elif kind == "if":
            sides = [nested, ["    value += 1"]]
            rng.shuffle(sides)
            lines += [f"if {condition}:", *sides[0], "else:", *sides[1]]
        elif kind == "for":
            bounds = rng.choice(["pair % 3", "2", "pair % 4, 0, -2", "0, 3, 1 + pair % 2"])
            lines += [f"for k in range({bounds}):", "    value += k", *nested]
        else:
            lines += [f"while steps < pair % {rng.randint(3, 9)}:", "    steps += 1", *nested]
    return lines


def load(path, lines):
    head = "def kernel(out, tile, t, i):"
    body = ["pair, value, steps = i // 2, i, 0", *lines, "out[i] = value"]
    source = "\n    ".join([head, *body])
    as_generator = source.replace("def kernel", "def thread").replace("SYNC", "yield")
    path.write_text(f"{source.replace('SYNC', 'cuda.syncthreads()')}\n{as_generator}\n    yield\n")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.cuda = cuda
    return module


def check(path, seed, device):
    module = load(path, random_statements(random.Random(seed), 3, False))
    expected = np.zeros(BLOCKS * THREADS, np.int64)
    for first in range(0, len(expected), 2):
        tile = np.zeros(2, np.int64)
        pair = [module.thread(expected, tile, t, first + t) for t in range(2)]
        list(zip(*pair, strict=True))

    body = module.kernel

    @cuda.jit
    def kernel(out):
        body(out, cuda.shared.array(THREADS, np.int64), cuda.threadIdx.x, cuda.grid(1))

    out = rd.zeros(len(expected), "int64", device=device)
    kernel[BLOCKS, THREADS](out)
    assert out.tolist() == expected.tolist(), path.read_text()


def test_each_pair_of_threads_computes_what_it_would_alone(tmp_path, device):
    check(tmp_path / "barriers.py", 11, device)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(11))
def test_more_kernels(tmp_path, seed):
    check(tmp_path / "barriers.py", seed, "cpu")

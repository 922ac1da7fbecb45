"""Trains a small Thinc text classifier twice: on Thinc's own back end, and on raddle's.

It learns which package of Python's standard library a paragraph of source comes from.
"""

import re
import sysconfig
import time
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from thinc.api import (
    Adam,
    Embed,
    Softmax,
    chain,
    concatenate,
    fix_random_seed,
    list2ragged,
    reduce_max,
    reduce_mean,
    use_ops,
    with_array,
)

PACKAGES = ["asyncio", "email", "logging", "xml"]
VOCABULARY, WIDTH, BATCH, EPOCHS = 4096, 96, 128, 4


def load() -> tuple[list[Any], Any]:
    """Returns each paragraph's hashed words and its package as a one-hot row, in shuffled order."""
    samples = []
    for label, package in enumerate(PACKAGES):
        for path in sorted(Path(sysconfig.get_path("stdlib"), package).rglob("*.py")):
            for paragraph in path.read_text(encoding="utf-8").lower().split("\n\n"):
                words = re.findall(r"[a-z]+", paragraph)
                if len(words) >= 10:
                    ids = [zlib.crc32(word.encode()) % VOCABULARY for word in words]
                    samples.append((np.array(ids, np.int32)[:, None], label))
    texts, labels = zip(
        *(samples[n] for n in np.random.default_rng(0).permutation(len(samples))), strict=True
    )
    return list(texts), np.eye(len(PACKAGES), dtype=np.float32)[list(labels)]


def train(backend: str, texts: list[Any], truths: Any) -> float:
    """Trains on nine tenths of the samples, and returns the loss on the rest."""
    split = len(texts) * 9 // 10
    with use_ops(backend):
        fix_random_seed(0)
        embed = with_array(Embed(WIDTH, VOCABULARY, column=0))
        model = chain(list2ragged(), embed, concatenate(reduce_mean(), reduce_max()), Softmax())
        model.initialize(X=texts[:5], Y=truths[:5])
        optimizer, started = Adam(0.01), time.perf_counter()
        for _ in range(EPOCHS):
            for start in range(0, split, BATCH):
                batch = slice(start, min(start + BATCH, split))
                guesses, backprop = model.begin_update(texts[batch])
                backprop((guesses - truths[batch]) / len(guesses))
                model.finish_update(optimizer)
        seconds, guesses = time.perf_counter() - started, model.predict(texts[split:])
    loss = -float(np.log(guesses[truths[split:] == 1]).mean())
    accuracy = np.mean(guesses.argmax(1) == truths[split:].argmax(1))
    print(f"{backend:7} loss {loss:.4f}, accuracy {accuracy:.0%}, trained in {seconds:.2f} s")
    return loss


if __name__ == "__main__":
    data = load()
    np.testing.assert_allclose(train("numpy", *data), train("raddle", *data), rtol=1e-2)

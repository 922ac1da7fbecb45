"""Finds the text files that are most like a chosen one, by the words they use.

Each word gets a random vector, which is longer for rarer words. A file's vector is the mean of the
vectors of its words.
"""

import argparse
import keyword
import re
import sysconfig
import time
import unicodedata
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import raddle as rd

NDArray = npt.NDArray[Any]

WIDTH = 128
COMMON = "a an are at be by cls it no of on self that the this to"
STOP_WORDS = {*COMMON.split(), *(word.lower() for word in keyword.kwlist)}
SUFFIXES = {".py", ".txt", ".md", ".rst"}
SKIPPED_FOLDERS = {"site-packages", "test", "tests"}


def pool_with_raddle(
    table: rd.Array, is_stop: rd.Array, words: rd.Array, lengths: rd.Array
) -> rd.Array:
    keep = ~is_stop[words]
    kept_lengths = rd.segment_reduce(keep, rd.Segments.from_lengths(lengths), "sum")
    files = rd.Segments.from_lengths(kept_lengths)
    return rd.segment_reduce(table, files, "mean", indices=words[keep], empty=0)


def pool_with_numpy(table: NDArray, is_stop: NDArray, ids: NDArray, lengths: NDArray) -> NDArray:
    pooled = np.zeros((len(lengths), WIDTH), np.float32)
    for row, words in zip(pooled, np.split(ids, np.cumsum(lengths)[:-1]), strict=True):
        kept = words[~is_stop[words]]
        if kept.size:
            row[:] = table.take(kept, axis=0).mean(axis=0)
    return pooled


def tokenise(paths: list[Path]) -> tuple[rd.Array, ...]:
    """Returns the word vectors, a stop-word mask, all files' word ids, and the files' lengths."""
    texts = (path.read_text(encoding="utf-8", errors="replace") for path in paths)
    files = [re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", text.lower())) for text in texts]
    files_using = Counter(word for words in files for word in dict.fromkeys(words))
    id_of = {word: number for number, word in enumerate(files_using)}
    rarity = rd.log((1 + len(files)) / rd.asarray(list(files_using.values()), rd.float32))
    table = np.random.default_rng(0).standard_normal((len(id_of), WIDTH), np.float32)
    return (
        rd.asarray(table) * rarity[:, None],
        rd.asarray([word in STOP_WORDS for word in id_of], rd.bool),
        rd.asarray([id_of[word] for words in files for word in words], rd.int64),
        rd.asarray([len(words) for words in files], rd.int64),
    )


def best_of_five(pool: Callable[..., Any], *inputs: Any) -> tuple[Any, float]:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        result = pool(*inputs)
        rd.synchronize()
        times.append(time.perf_counter() - start)
    return result, min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="default: Python's standard library")
    parser.add_argument("file", nargs="?", type=Path, help="in that folder; default: the first")
    options = parser.parse_args()
    folder = options.folder or Path(sysconfig.get_path("stdlib"))
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    names = sorted(
        name
        for name in found
        if name.suffix.lower() in SUFFIXES and SKIPPED_FOLDERS.isdisjoint(name.parts)
    )
    if not names:
        parser.error(f"{folder} is not a folder with {', '.join(sorted(SUFFIXES))} files")
    chosen = options.file or (names[0] if options.folder else Path("http/client.py"))
    if chosen not in names and chosen.is_relative_to(folder):
        chosen = chosen.relative_to(folder)
    if chosen not in names:
        parser.error(f"{chosen} is not among the text files of {folder}, such as {names[0]}")

    inputs = tokenise([folder / name for name in names])
    print(f"{len(names):,} files, {len(inputs[2]):,} words, {len(inputs[0]):,} distinct")
    vectors, our_time = best_of_five(pool_with_raddle, *inputs)
    expected, numpy_time = best_of_five(pool_with_numpy, *(x.numpy() for x in inputs))
    if not rd.allclose(vectors, expected, rtol=1e-3, atol=1e-3):
        raise SystemExit("raddle and NumPy disagree")

    unit = vectors / rd.maximum(rd.linalg.vector_norm(vectors, axis=1, keepdims=True), 1e-30)
    similarity = unit @ unit[names.index(chosen)]
    print(f"\nMost like {chosen}:")
    nearest = similarity.argsort(descending=True)
    for number in nearest[nearest != names.index(chosen)][:5]:
        print(f"  {similarity[number]:.2f}  {names[number]}")
    on_cpu = f"{rd.get_simd_level()}, {rd.get_num_threads()} threads"
    machine = on_cpu if vectors.device == "cpu" else vectors.device
    print(f"\nMask, gather and pool, with the same result ({machine}):")
    print(f"  NumPy  {numpy_time * 1e3:7.1f} ms")
    print(f"  raddle {our_time * 1e3:7.1f} ms  ({numpy_time / our_time:.1f} times as fast)")


if __name__ == "__main__":
    main()

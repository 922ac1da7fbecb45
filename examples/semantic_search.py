"""Finds the paragraphs in a folder that are nearest in meaning to a query.

A paragraph's vector is the mean of its tokens' pretrained embeddings, weighted towards rare tokens.
The script needs huggingface_hub, safetensors, tokenizers 1.0 and tqdm.
"""

import argparse
import re
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import raddle as rd
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from timing import timed
from tokenizers import Tokenizer
from tqdm import tqdm

SUFFIXES = {".md", ".rst", ".txt"}


def load(model: str) -> tuple[Any, rd.Array]:
    """Loads a BERT-like model's tokenizer and word embeddings, from Hugging Face or a folder."""

    def path(name: str) -> str:
        return str(Path(model, name)) if Path(model).is_dir() else str(hf_hub_download(model, name))

    tokenizer = Tokenizer.from_file(path("tokenizer.json")).compile()
    with safe_open(path("model.safetensors"), "numpy") as weights:
        names = weights.keys()
        name = next(name for name in names if name.endswith("word_embeddings.weight"))
        return tokenizer, rd.asarray(weights.get_tensor(name), rd.float32)


def tokens(tokenizer: Any, texts: list[str]) -> rd.Ragged:
    encoded = tokenizer.encode_batch(texts, add_special_tokens=False, padding=None, truncation=None)
    return rd.Ragged.from_list([encoding.ids for encoding in encoded], rd.int64)


def embed(table: rd.Array, rarity: rd.Array, texts: rd.Ragged) -> rd.Array:
    return rd.segment_reduce(
        table, texts.segments, "mean", indices=texts.values, weights=rarity[texts.values], empty=0
    )


def embed_with_numpy(table: Any, rarity: Any, texts: list[Any]) -> Any:
    return np.array([rarity[ids] @ table[ids] / max(rarity[ids].sum(), 1e-9) for ids in texts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("query")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    options = parser.parse_args()

    paths = sorted(
        path
        for path in options.folder.rglob("*")
        if path.suffix.lower() in SUFFIXES and path.is_file()
    )
    paragraphs = [
        (path, " ".join(text.split()))
        for path in tqdm(paths, "reading", leave=False)
        for text in re.split(r"\n\s*\n", path.read_text(encoding="utf-8-sig", errors="replace"))
        if text.strip()
    ]
    if not paragraphs:
        parser.error(
            f"{options.folder} has no text in files that end in {', '.join(sorted(SUFFIXES))}"
        )
    tokenizer, table = load(options.model)
    corpus = tokens(tokenizer, [text for _, text in paragraphs])
    counts = rd.bincount(corpus.values, minlength=len(table))
    rarity = rd.log(2 + len(corpus) / (1 + counts)).astype(rd.float32)

    print(f"Embedding {len(corpus)} paragraphs of {len(corpus.values)} tokens")
    vectors = timed("raddle", lambda: embed(table, rarity, corpus))
    on_host = table.numpy(), rarity.numpy(), [ids.numpy() for ids in corpus]
    np.testing.assert_allclose(
        vectors, timed("NumPy", lambda: embed_with_numpy(*on_host)), atol=1e-5
    )

    query = embed(table, rarity, tokens(tokenizer, [options.query]))[0]
    sizes = rd.linalg.vector_norm(vectors, axis=1) * rd.linalg.vector_norm(query)
    likeness = vectors @ query / rd.maximum(sizes, 1e-9)
    for nth in likeness.argsort(descending=True)[:5].tolist():
        path, text = paragraphs[nth]
        print(
            f"{likeness[nth]:.2f}  {path.relative_to(options.folder)}: {textwrap.shorten(text, 90)}"
        )


if __name__ == "__main__":
    main()

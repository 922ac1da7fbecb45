"""The examples that use other libraries. Each checks itself against its usual implementation."""

import re
from pathlib import Path

import pytest
from support.processes import python
from support.requirements import library
from test_docs import run_examples

EXAMPLES = Path(__file__).parents[2] / "examples"


def report(name, *arguments):
    finished = python(EXAMPLES / name, *arguments)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def test_the_guide_to_arrow():
    library("pyarrow")
    run_examples(EXAMPLES.parent / "docs/arrow.md")


def test_the_guide():
    for name in ("torch", "dask"):
        library(name)
    run_examples(EXAMPLES.parent / "docs/integrations.md")


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("page", ["gradients.md", "graph-networks.md"])
def test_the_guides_to_training(page):
    library("torch_geometric")
    run_examples(EXAMPLES.parent / "docs" / page)


def test_semantic_search(tmp_path):
    library("tokenizers")
    (tmp_path / "a.md").write_text("The bridge is made of steel.\n\nPuppies and kittens play.")
    (tmp_path / "b.txt").write_text("Interest rates rose again.\n\n\u200b")
    best = report("semantic_search.py", tmp_path, "a dog").splitlines()[3]
    assert best.endswith("a.md: Puppies and kittens play.")


def test_graph_attention():
    library("torch")
    assert (
        int(re.search(r"accuracy (\d+)%", report("graph_attention.py", "--nodes", "2000"))[1]) > 80
    )


def test_lennard_jones(tmp_path):
    library("matplotlib")
    picture = tmp_path / "melt.png"
    text = report("lennard_jones.py", "--cells", "4", "--steps", "100", "--output", picture)
    assert float(re.search(r"varies by (\S+)", text)[1]) < 0.01
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_user_features():
    library("dask")
    assert "Both agree" in report("user_features.py", "--orders", "300000")

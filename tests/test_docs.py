"""The examples in the README and the docs run, and the paths they name exist."""

import doctest
import re
import runpy
import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import pytest
import raddle as rd

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


# These pages need other libraries, so tests/integrations runs their examples.
ELSEWHERE = (
    "arrow.md",
    "dask.md",
    "polars.md",
    "integrations.md",
    "gradients.md",
    "graph-networks.md",
    "torch-scatter.md",
)
WITH_EXAMPLES = [p for p in PAGES if ">>>" in p.read_text() and p.name not in ELSEWHERE]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples(page):
    run_examples(page)


def run_examples(page):
    text = page.read_text().replace("```", "\n")
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner().run(examples).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_paths_exist(page):
    text = page.read_text()
    assert "```python\n" not in text, "write examples as pycon blocks, so that they run"
    for link in re.findall(r"\]\((?!http)([^)#]+)", re.sub(r"(?s)```.*?```|`.*?`", "", text)):
        assert (page.parent / link).exists(), link
    for path in re.findall(r"`((?:crates|python|tests|benchmarks|examples)/[\w./-]*)`", text):
        assert (ROOT / path).exists(), path


def test_the_files_in_the_architecture_map_exist():
    """A file is named relative to its row's folder, and that folder relative to its heading's."""
    the_map = (ROOT / "ARCHITECTURE.md").read_text().split("\n## Map\n")[1].split("\n## ")[0]
    for section in the_map.split("\n### ")[1:]:
        base = ROOT / re.search(r"`(.*?)`", section)[1]
        for line in section.splitlines():
            row = re.match(r"\| `(.*?)` \|", line)
            folder = base / row[1] if row else base
            for name in re.findall(r"`([a-z0-9_/]+\.(?:rs|pyi?|c|h))`", line):
                assert (folder / name).exists(), folder / name


def test_the_readme_shows_the_recorded_figures():
    """`python -m benchmarks.headline` brings them up to date."""
    headline = runpy.run_path(str(ROOT / "benchmarks/headline.py"))
    page = (ROOT / "docs/benchmarks.md").read_text()
    table = headline["figures"](page)
    assert f"<!-- figures -->\n\n{table}\n\n<!-- end -->" in (ROOT / "README.md").read_text()
    drawn = re.findall(r">([^<>]* ms)</text>", headline["CHART"].read_text())
    by_side = zip(*headline["program_times"](page).values(), strict=True)
    assert drawn == [time for side in by_side for time in side]


def test_the_manuals_index_links_to_every_page():
    index = (ROOT / "docs/index.md").read_text()
    pages = {str(page.relative_to(ROOT / "docs")) for page in ROOT.glob("docs/**/*.md")}
    assert pages - {*re.findall(r"\]\(([^)#]+)", index)} == {"index.md"}


def test_the_similarity_example_finds_the_nearest_file(tmp_path):
    texts = {
        "a.txt": "red apple pie",
        "b.txt": "steel bridge",
        "c.txt": "the apple pie",
        "d.txt": "",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, ROOT / "examples/similar_files.py", tmp_path]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.search(r"Most like a.txt:\n +0\.\d+  c.txt", report)


def test_the_thinc_example_learns_the_same_on_both_back_ends():
    command = [sys.executable, ROOT / "examples/thinc_classifier.py"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert int(re.search(r"raddle .* accuracy (\d+)%", report)[1]) > 70


@pytest.mark.parametrize("name", ["tiled_sum", "histogram", "mandelbrot"])
def test_the_kernel_examples_check_themselves(name, tmp_path):
    command = [sys.executable, ROOT / f"examples/{name}.py"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    assert "agrees with NumPy" in finished.stdout


def test_the_listed_functions_of_numpy_exist():
    section = (ROOT / "docs/numpy.md").read_text().split("## What there is")[1].split("\n## ")[0]
    rows = "".join(line for line in section.splitlines() if line.startswith("|"))
    attrgetter(*re.findall(r"`(.*?)`", rows))(rd)


def test_every_public_name_is_documented():
    for name in rd.__all__:
        assert not callable(getattr(rd, name)) or getattr(rd, name).__doc__ or name == "bfloat16", (
            name
        )
    for name in dir(rd.Array):
        assert name.startswith("_") or getattr(rd.Array, name).__doc__, name

"""Writes the README's figures, and draws its chart, from the tables of docs/benchmarks.md.

`make bench` does this after each group. After an edit, run `python -m benchmarks.headline`.
"""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
README, BENCHMARKS = ROOT / "README.md", ROOT / "docs/benchmarks.md"
CHART = ROOT / "docs/charts/programs.svg"
OURS, THEIRS, INK = "#b5432a", "#a9adb3", "#222222"

# The jobs, their peers, the name of their table, and the words before their mean.
ROWS = [
    ("six `per_segment` programs", "array libraries", "programs", "array libraries: "),
    ("those six programs", "hand-written Numba loops", "programs", "loops: "),
    ("eleven more programs", "hand-written Numba loops", "other-programs", ""),
    ("gradients of programs", "PyTorch, Inductor, JAX", "gradients", ""),
    ("training steps of graph networks", "PyTorch, Inductor", "models", ""),
    ("lists and keys", "Polars, DuckDB, Awkward, PyArrow", "ragged", ""),
    ("neighbour search", "SciPy, vesin, pykdtree", "neighbors", ""),
    ("indexing", "array libraries", "index", ""),
    ("pooling", "array libraries", "segment", ""),
    ("everyday NumPy functions", "NumPy", "everyday", ""),
    ("kernels ported from GPUs", "Numba", "ported", ""),
    ("indexing and arithmetic on 64 elements", "NumPy", "small", ""),
]


def block(name: str) -> re.Pattern[str]:
    """Matches a generated block. The groups are its opening comment, text and closing comment."""
    return re.compile(rf"(?s)(<!-- {name} -->\n)(.*?)(<!-- end -->)")


def figures(page: str) -> str:
    """The README's table. A group that has not been timed has no row."""
    lines = ["| Jobs | Beside the fastest of | Mean | Worst |", "|---|---|---|---|"]
    for jobs, peers, name, before in ROWS:
        summary = rf"{before}[Gg]eometric mean ([\d.]+\d), worst ([\d.]+\d)"
        if found := re.search(summary, block(name).findall(page)[0][1]):
            lines.append(f"| {jobs} | {peers} | {found[1]} | {found[2]} |")
    h100 = page.partition("### On an H100")[2]
    mean, worst = re.findall(r"geometric mean is ([\d.]+\d) and the worst ([\d.]+\d)", h100)[0]
    lines.append(f"| single calls on an H100 | PyTorch, CuPy, JAX, Numba-CUDA | {mean} | {worst} |")
    return "\n".join(lines)


def program_times(page: str) -> dict[str, list[str]]:
    """For each program, the cells with the times of raddle, the Numba loop and the best library."""
    lines = [line for line in block("programs").findall(page)[0][1].splitlines() if "|" in line]
    head, _, *body = (line.strip("| ").split(" | ") for line in lines)
    columns = [head.index(name) for name in ("raddle", "Numba loop", "fastest array library")]
    return {row[0].partition(":")[0]: [row[i] for i in columns] for row in body}


def draw(times: dict[str, list[str]]) -> None:
    # Matplotlib takes a second to import, and only the chart needs it.
    import matplotlib.figure

    figure = matplotlib.figure.Figure((8.5, 3.3), layout="constrained")
    axes = figure.subplots()
    sides = {
        "raddle's per_segment": OURS,
        "a hand-written Numba loop": "#5b6470",
        "the fastest array library": THEIRS,
    }
    for k, (side, color) in enumerate(sides.items()):
        cells = [own[k] for own in times.values()]
        places = [i + 0.28 * (k - 1) for i in range(len(cells))]
        lengths = [float(re.findall(r"([\d.]+) ms$", cell)[0]) for cell in cells]
        bars = axes.barh(places, lengths, 0.25, color=color, label=side)
        axes.bar_label(bars, cells, padding=3, color=INK, fontsize=8)
    axes.set_yticks(range(len(times)), [re.sub(r" \(.*", "", name) for name in times])
    axes.set_xticks([])
    axes.margins(x=0.2, y=0.01)
    axes.invert_yaxis()
    axes.tick_params(length=0, labelsize=9)
    axes.spines[:].set_visible(False)
    axes.legend(loc="lower right", frameon=False, fontsize=9)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "raddle"}):
        figure.savefig(CHART, metadata={"Date": None, "Creator": None})


def replace(path: Path, name: str, text: str) -> None:
    """Replaces the text between `<!-- name -->` and `<!-- end -->` in a page."""
    page = path.read_text()
    path.write_text(block(name).sub(lambda found: f"{found[1]}\n{text}\n\n{found[3]}", page))


def update(with_chart: bool = True) -> None:
    page = BENCHMARKS.read_text()
    replace(README, "figures", figures(page))
    if with_chart:
        draw(program_times(page))


if __name__ == "__main__":
    update()

"""A MkDocs hook that fills docs/api.md from the docstrings.

The hook inspects the imported package, because functions written in Rust have no Python source.
"""

import ast
import contextlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import raddle
from raddle import linalg, neighbors, random

PACKAGE = Path(raddle.__file__).parent


def entry(name: str, value: Any, depth: int) -> Iterator[str]:
    text = inspect.getdoc(value) or ""
    yield f"{'#' * depth} {name}"
    if (getattr(value, "__module__", None) or "").startswith("numpy"):
        yield f"This is NumPy's own `numpy.{name}`."
        return
    if callable(value) and not text.startswith(f"{getattr(value, '__name__', '')}("):
        with contextlib.suppress(ValueError):
            own = inspect.signature(value)
            unannotated = [
                p.replace(annotation=p.empty) for p in own.parameters.values() if p.name != "self"
            ]
            yield f"`{name}{own.replace(parameters=unannotated, return_annotation=own.empty)}`"
    yield text
    if inspect.isclass(value) and not issubclass(value, Exception):
        for member in dir(value):
            if not member.startswith("_"):
                yield from entry(f"{name}.{member}", getattr(value, member), depth + 1)


def without_importing(*paths: str) -> Iterator[str]:
    """Documents a module's public names from its source, as importing needs PyTorch or Dask.

    The first path defines `__all__`, and all paths are searched for the definitions.
    """
    module = paths[0].partition("/")[0].removesuffix(".py")
    public = ast.parse((PACKAGE / paths[0]).read_text())
    names = next(
        ast.literal_eval(node.value)
        for node in public.body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
    )
    yield f"## raddle.{module}"
    for node in (node for path in paths for node in ast.parse((PACKAGE / path).read_text()).body):
        if isinstance(node, ast.FunctionDef) and node.name in names:
            for argument in node.args.args + node.args.kwonlyargs:
                argument.annotation = None
            yield from [
                f"### {module}.{node.name}",
                f"`{node.name}({ast.unparse(node.args)})`",
                ast.get_docstring(node) or "",
            ]
        elif isinstance(node, ast.ClassDef) and node.name in names:
            yield from [f"### {module}.{node.name}", ast.get_docstring(node) or ""]


def is_function(value: Any) -> bool:
    """Objects that are called by indexing, such as `r_` and `mgrid`, count too."""
    return (callable(value) or hasattr(value, "__getitem__")) and not inspect.isclass(value)


def members_of(module: ModuleType) -> dict[str, Any]:
    prefix = module.__name__.removeprefix("raddle.")
    return {f"{prefix}.{name}": getattr(module, name) for name in sorted(module.__all__)}


def reference() -> Iterator[str]:
    public = {
        name: getattr(raddle, name) for name in sorted(raddle.__all__) if not name.startswith("_")
    }
    classes: dict[str, Any] = {
        name: x
        for name, x in public.items()
        if inspect.isclass(x) and x.__module__.startswith("raddle") and x.__name__ == name
    }
    functions: dict[str, Any] = {name: x for name, x in public.items() if is_function(x)}
    for title, members in [
        ("Classes", classes),
        ("Functions", functions),
        ("Linear algebra", members_of(linalg)),
        ("Random numbers", members_of(random)),
        ("Neighbours", members_of(neighbors)),
    ]:
        yield f"## {title}"
        for name, value in members.items():
            yield from entry(name, value, 3)
    modules = ["__init__", "_per_segment", "_ragged", "_explanation", "_pooling", "_embedding"]
    modules += ["_optimizers", "_torch_scatter"]
    yield from without_importing(*(f"torch/{module}.py" for module in modules))
    modules = ["__init__", "_parquet", "_partitions", "_summaries"]
    yield from without_importing(*(f"dask/{module}.py" for module in modules))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    return "\n\n".join([markdown, *reference()]) if page.file.src_uri == "api.md" else markdown

"""Checks that the Rust code's dependencies point one way. import-linter does this for Python."""

import graphlib
import re
import tomllib
from pathlib import Path

import pytest

CRATES = Path(__file__).parents[1] / "crates"
# The other crates of the workspace that each crate may depend on.
ALLOWED = {
    "raddle-core": set(),
    "raddle-math": set(),
    "raddle-cache": {"raddle-core"},
    "raddle-cpu": {"raddle-core", "raddle-math"},
    "raddle-gpu": {"raddle-core", "raddle-cache"},
    "raddle": {"raddle-core", "raddle-cache", "raddle-cpu", "raddle-gpu"},
    "raddle-py": {"raddle"},
}


def code_of(path):
    return re.sub(r"//.*", "", path.read_text())


def first_names(code, prefix):
    """Yields the name that follows `prefix` in each path, including `prefix{a::b, c}` groups."""
    for match in re.finditer(rf"(?<![\w:]){prefix}(?:(\w+)|\{{)", code):
        if match[1]:
            yield match[1]
            continue
        depth, starts_path = 1, True
        for token in re.finditer(r"\w+|[{},]", code[match.end() :]):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                break
            if starts_path and token[0].isidentifier():
                yield token[0]
            starts_path = depth == 1 and token[0] == ","


def module_graph(source):
    """Maps each top-level module in the folder `source` to the top-level modules that it names."""
    modules = {path.stem for path in source.iterdir()} - {"lib"}
    root = code_of(source / "lib.rs")
    # A name that lib.rs re-exports belongs to the module that defines it. A name that lib.rs never
    # mentions is an exported macro, or else comes from a glob import.
    home = dict.fromkeys(re.findall(r"\w+", root))
    globbed = None
    for module, tree in re.findall(r"\buse (\w+)::([^;]*);", root):
        if module in modules:
            home |= dict.fromkeys(re.findall(r"(\w+)\b(?!::)", tree), module)
            globbed = module if tree == "*" else globbed
    files = {path.relative_to(source).with_suffix("").parts: path for path in source.rglob("*.rs")}
    del files["lib",]
    for parts, path in files.items():
        macros = re.findall(r"#\[macro_export\]\s*macro_rules! (\w+)", code_of(path))
        home |= dict.fromkeys(macros, parts[0])
    home |= {module: module for module in modules}

    graph = {module: set() for module in modules}
    for parts, path in files.items():
        depth = len(parts) - (parts[-1] == "mod")
        names = first_names(code_of(path), f"(?:crate::|(?:super::){{{depth}}})")
        graph[parts[0]] |= {home.get(name, globbed) for name in names} - {None, parts[0]}
    return graph


def check_has_no_cycle(source):
    graphlib.TopologicalSorter(module_graph(source)).prepare()


@pytest.mark.parametrize("crate", sorted(path.parent.name for path in CRATES.glob("*/Cargo.toml")))
def test_a_crate_depends_only_on_lower_layers(crate):
    manifest = tomllib.loads((CRATES / crate / "Cargo.toml").read_text())
    assert {name for name in manifest["dependencies"] if name in ALLOWED} <= ALLOWED[crate]


@pytest.mark.parametrize("crate", ALLOWED)
def test_a_crates_modules_have_no_cycle(crate):
    check_has_no_cycle(CRATES / crate / "src")


@pytest.mark.parametrize(
    "back_reference",
    [
        "use crate::upper::Thing;",
        "use crate::{other::{a, b}, upper::Thing};",
        "use crate::Thing;",
        "use super::super::upper;",
        "fn f() { $crate::upper::g() }",
    ],
)
def test_a_cycle_is_found(tmp_path, back_reference):
    (tmp_path / "lower").mkdir()
    (tmp_path / "lib.rs").write_text("mod lower;\nmod upper;\npub use upper::{Thing, g};")
    (tmp_path / "upper.rs").write_text("use crate::lower::inner;")
    (tmp_path / "lower/inner.rs").write_text("// A comment may name crate::upper.")
    check_has_no_cycle(tmp_path)
    (tmp_path / "lower/inner.rs").write_text(back_reference)
    with pytest.raises(graphlib.CycleError):
        check_has_no_cycle(tmp_path)

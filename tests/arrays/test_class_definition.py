"""The extension defines all of its classes' methods, and imports no module of the package."""

import inspect
import re
from pathlib import Path

import pytest
import raddle as rd

SOURCES = Path(__file__).parents[2] / "crates/raddle-py/src"
REDUCTIONS = "all any argmax argmin argsort cumprod cumsum max mean min prod std sum var"


@pytest.mark.parametrize("cls", [rd.Array, rd.Segments, rd.Device])
def test_no_python_function_is_attached_to_a_native_class(cls):
    members = vars(cls).items()
    assert [name for name, x in members if inspect.isfunction(x) or isinstance(x, property)] == []


def test_the_extension_names_no_module_of_the_package():
    imports = re.compile(r'(import\(|imported!\(.*, )"raddle')
    files = list(SOURCES.rglob("*.rs"))
    assert files
    assert [file.name for file in files if imports.search(file.read_text())] == []


@pytest.mark.parametrize("name", REDUCTIONS.split())
def test_a_method_has_the_parameters_of_its_function(name):
    function, method = inspect.signature(getattr(rd, name)), getattr(rd.ones(1), name)
    assert [*function.parameters.values()][1:] == [*inspect.signature(method).parameters.values()]

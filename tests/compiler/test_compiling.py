"""What triggers compilation, which source and constants it uses, and its time and memory."""

import functools
import gc
import importlib
import re
import sys
import textwrap
import types
import weakref

import numpy as np
import pytest
import raddle as rd
from raddle._compiler.cpu import outlining
from support.kernel_source import HEADER, kernel_of
from support.processes import python, succeeds

SCALE = 2


def test_a_global_has_its_value_at_the_launch(device, monkeypatch):
    scaled, x = rd.vectorize(lambda a: a * SCALE), rd.arange(4, device=device)
    for scale in [2, 3, 2, *([2.0, -0.0, 0.0, np.float32(3), True] if device == "cpu" else [])]:
        monkeypatch.setitem(globals(), "SCALE", scale)
        expected = np.arange(4) * scale
        assert scaled(x).numpy().tobytes() == expected.tobytes()
    monkeypatch.delitem(globals(), "SCALE")
    with pytest.raises(rd.KernelError, match="SCALE is not defined"):
        scaled(x)


def test_closures_attributes_and_helpers_do_too(monkeypatch):
    offset, config = 1, types.SimpleNamespace(inner=types.SimpleNamespace(rates=(10, 0)))

    def helper(a, first=100, *, second=1000):
        return a + first + second

    @rd.kernel
    def k(out):
        out[0] = abs(helper(offset + config.inner.rates[0]))

    def result():
        out = rd.zeros(1, device="cpu")
        k.forall(1)(out)
        return out.item()

    assert result() == 1111
    offset = 2
    assert result() == 1112
    config.inner.rates = (20, 0)
    assert result() == 1122
    config.inner = types.SimpleNamespace(rates=(30,))
    assert result() == 1132
    helper.__defaults__ = (200,)
    assert result() == 1232
    helper.__kwdefaults__["second"] = 2000
    assert result() == 2232
    helper.__code__ = (lambda a, first=0, *, second=0: a + first).__code__
    assert result() == 232

    def helper(a):
        return -a

    assert result() == 32
    monkeypatch.setitem(globals(), "abs", lambda a: a)
    assert result() == -32


def test_only_a_new_value_compiles_again(monkeypatch):
    class Config:
        count = 1

        @property
        def rate(self):
            return self.count / 4

    config, compiled, out = Config(), [], rd.zeros(1, device="cpu")

    @rd.kernel
    def k(out):
        out[0] = config.rate

    compile_variant = k._compile
    monkeypatch.setattr(k, "_compile", lambda *a: compiled.append(a) or compile_variant(*a))
    for count, compilations in [(1, 1), (1, 1), (2, 2), (1, 2), *((n, n) for n in range(3, 12))]:
        config.count = count
        k.forall(1)(out)
        assert (out.item(), len(compiled)) == (count / 4, compilations)


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Returns a function that writes source text to a module file and imports that module."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def imported(text):
        (tmp_path / "edited.py").write_text(text)
        importlib.invalidate_caches()
        return importlib.import_module("edited")

    yield imported
    del sys.modules["edited"]


def test_a_dropped_module_frees_its_kernels(tmp_path):
    kernel = kernel_of(tmp_path, "out[0] = rd.global_id(0)")
    kernel.py_func.__globals__["kernel"] = kernel
    kernel.forall(1)(np.zeros(1), 0)
    kernel = weakref.ref(kernel)
    gc.collect()
    assert kernel() is None


@pytest.mark.parametrize("text", ["def f(x):\n    return x + 1\n", "f = lambda x: x + 1\n"])
@pytest.mark.parametrize("edit", [("+ 1", "+ 100"), ("+ 1", "- 1"), ("+ 1", "+ 1.0")])
def test_text_that_was_not_imported_never_runs(imported, tmp_path, text, edit):
    module = imported(text)
    (tmp_path / "edited.py").write_text(text.replace(*edit))
    with pytest.raises(rd.KernelError, match="not what Python imported"):
        rd.vectorize(module.f)(1)
    assert rd.vectorize(importlib.reload(module).f)(1) == module.f(1)


def test_a_decorated_function_outlives_an_edit_of_its_file(imported, tmp_path):
    text = HEADER + "@rd.vectorize\ndef f(x):\n    return x + 1\n"
    module = imported(text)
    (tmp_path / "edited.py").write_text(text.replace("+ 1", "+ 100"))
    assert module.f(1) == 2
    assert importlib.reload(module).f(1) == 101


def test_a_lambda_in_a_statement_that_pytest_rewrites():
    assert rd.vectorize(lambda a: a + 1)(1) == rd.vectorize(lambda a: 2 * a)(1) == 2


def long_body(lines):
    # The stores keep the compiler from merging the equal loads, which would make the kernel short.
    steps = (f"out[i] = t = t * 0.5 + x[i + {k % 7 - 3}]" for k in range(lines))
    return "\n".join(["i = rd.global_id(0)", "t = 0.0", *steps, "out[i] = t"])


def test_a_long_kernel_is_cut_into_short_functions(tmp_path, rng):
    """LLVM's time is quadratic in a function's length, so short functions keep the total linear."""
    kernel, x, out = kernel_of(tmp_path, long_body(250)), rng.random(23), rd.zeros(20, device="cpu")
    functions = re.findall(r"(?ms)^define.*?^}", kernel.source(out, x))
    assert max(text.count("\n") for text in functions) < 2 * outlining.PART_LINES
    kernel.forall(20)(out, x)
    terms = (x[np.arange(20) + k % 7 - 3] for k in range(250))
    assert out.tolist() == functools.reduce(lambda t, term: t * 0.5 + term, terms).tolist()
    with pytest.raises(IndexError, match=r"(?s)index 22 .* size 22.*line 13"):
        kernel.forall(20)(out, x[:22])


def run_script(folder, script):
    (folder / "main.py").write_text(HEADER + textwrap.dedent(script))
    finished = python(folder / "main.py", RADDLE_CACHE_DIR=folder / "cache", RADDLE_DEVICE="cpu")
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def test_ctrl_c_returns_while_llvm_is_still_compiling(tmp_path):
    file = kernel_of(tmp_path, long_body(200)).py_func.__code__.co_filename
    script = f"""
        import os, runpy, signal, llvmlite.binding as llvm
        signal.signal(signal.SIGINT, signal.default_int_handler)
        emit, steps = llvm.TargetMachine.emit_object, []
        def interrupted(machine, module):
            llvm.TargetMachine.emit_object = emit
            # Block SIGINT, to mimic a thread that cannot handle signals while inside LLVM.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            os.kill(os.getpid(), signal.SIGINT)
            try:
                return emit(machine, module)
            finally:
                steps.append("compiled")
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        llvm.TargetMachine.emit_object = interrupted
        try:
            rd.kernel(runpy.run_path({file!r})["k"]).forall(1)(np.zeros(1), np.zeros(9))
        except KeyboardInterrupt:
            steps.append("interrupted")
        print(rd.vectorize(lambda a: a + 1)(1), *steps)
    """
    assert run_script(tmp_path, script) == "2 interrupted compiled\n"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_dropped_kernels_give_their_memory_back(tmp_path):
    script = """
        import gc, mmap
        def resident_after(numbers):
            for number in numbers:
                def fill(x):
                    x[0] = number
                rd.kernel(fill, lanes=1).forall(1)(np.zeros(1))
            gc.collect()
            return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE
        before = resident_after(range(70))
        print((resident_after(range(70, 200)) - before) // 130)
    """
    assert int(run_script(tmp_path, script)) < 8000


def test_a_function_without_source():
    names = {}
    exec("def hidden(x): x[0] = 1", names)
    with pytest.raises(rd.KernelError, match="hidden has no source"):
        rd.kernel(names["hidden"]).forall(1)(np.zeros(1))


def test_ipython_cells(tmp_path):
    """This also covers Jupyter, which runs its cells through the same IPython shell."""
    printed = succeeds(
        r"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        for factor in (2, 3):
            shell.run_cell(f"import raddle as rd\ndef times(a):\n    return {factor} * a")
            shell.run_cell("@rd.kernel\ndef k(x):\n    x[0] = times(x[0])")
            shell.run_cell("x = rd.ones(1); k.forall(1)(x); print(x)").raise_error()
        """,
        IPYTHONDIR=tmp_path,
    )
    assert printed.split() == ["[2.]", "[3.]"]


def test_importing_raddle_loads_no_compiler():
    assert (
        succeeds(
            "print('llvmlite' in sys.modules, 'raddle._compiler.frontend.lower' in sys.modules)"
        )
        == "False False\n"
    )


def test_code_loads_into_scattered_address_space(tmp_path):
    """A kernel's code must be able to address its constants, even if free pages are far apart."""
    script = """
        import mmap
        x = rd.ones(9, device="cpu")
        rd.vectorize(lambda a: a + 1)(x)
        pages = [mmap.mmap(-1, mmap.PAGESIZE) for _ in range(5000)]
        wall = mmap.mmap(-1, 4 << 30, mmap.MAP_PRIVATE, prot=0)
        beside_the_wall = [mmap.mmap(-1, mmap.PAGESIZE) for _ in range(5000)]
        pages[-9].close()
        assert rd.vectorize(lambda a: a * 1.5 + 7)(x)[0] == 8.5
    """
    (tmp_path / "main.py").write_text(HEADER + textwrap.dedent(script))
    finished = python(tmp_path / "main.py")
    assert finished.returncode == 0, finished.stderr

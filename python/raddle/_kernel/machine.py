"""Turns LLVM's text into machine code, through the disk cache, and loads it."""

from __future__ import annotations

import functools
import itertools
import threading
import weakref
from concurrent.futures import Future
from typing import Any

import llvmlite.binding as llvm

from raddle._kernel.api import IN_LLVM
from raddle._raddle import _cached

# LLVM may take seconds over a text longer than this, and cannot be interrupted.
LONG_TEXT = 100_000
KERNELS_PER_LINKER = 32
_NUMBERS = itertools.count()
# Code is unloaded by the next load. A finalizer would enter LLVM from anywhere, without the lock.
_LIBRARIES: list[tuple[weakref.ref[object], Any, Any]] = []


@functools.cache
def _processor(level: str) -> tuple[str, str]:
    """This processor's name and features, less those above the SIMD level."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if level == "scalar":
        return "", ""
    features = llvm.get_host_cpu_features()
    if level == "avx2":
        features.update(
            {
                name: False
                for name in features
                if name.startswith(("avx512", "avx10", "amx", "evex"))
            }
        )
    return llvm.get_host_cpu_name(), features.flatten()


def _machine(level: str) -> Any:
    name, features = _processor(level)
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(
        name, features, opt=2, reloc="pic", codemodel="small", jit=True
    )


@functools.lru_cache(1)
def _linker(batch: int) -> Any:
    """A linker keeps some memory for each library it ever had, so each serves only one batch."""
    # JITLink keeps code and its constants together. The older linker aborts if they land apart.
    return llvm.create_lljit_compiler(use_jit_link=True)


def _compile(text: str, level: str) -> bytes:
    # A context keeps every constant and type that it has seen, so each kernel gets its own.
    with (
        IN_LLVM,
        llvm.create_context() as context,
        llvm.parse_assembly(text, context) as module,
        _machine(level) as machine,
    ):
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        _optimize(module, machine)
        return bytes(machine.emit_object(module))


def _optimize(module: Any, machine: Any) -> None:
    # The code is in vectors already.
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_vectorization = options.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, options)
    manager = builder.getModulePassManager()
    manager.run(module, builder)
    # Its class inherits an empty `_dispose` ahead of the real one, so closing it frees nothing.
    llvm.NewPassManager._dispose(manager)
    manager.detach()


def _compile_interruptibly(text: str, level: str) -> bytes:
    """Only the main thread hears Ctrl-C, so it leaves a long text to another, and waits."""
    if len(text) < LONG_TEXT or threading.current_thread() is not threading.main_thread():
        return _compile(text, level)
    code: Future[bytes] = Future()

    def work() -> None:
        try:
            code.set_result(_compile(text, level))
        except Exception as error:  # noqa: BLE001 (the waiting thread raises it)
            code.set_exception(error)

    threading.Thread(target=work, name="raddle compiler", daemon=True).start()
    return code.result()


def load(text: str, level: str, owner: object) -> int:
    """The address of the function ``run``, good while ``owner`` lives. Hold ``COMPILING``."""
    for user, library, _ in _LIBRARIES:
        if user() is None:
            library.close()
    _LIBRARIES[:] = [entry for entry in _LIBRARIES if not entry[1].closed]
    key = f"{llvm.llvm_version_info} {llvm.get_process_triple()} {_processor(level)}\n{text}"
    code = _cached(key, lambda: _compile_interruptibly(text, level))
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    number = next(_NUMBERS)
    linker = _linker(number // KERNELS_PER_LINKER)
    library = builder.export_symbol("run").link(linker, f"kernel{number}")
    _LIBRARIES.append((weakref.ref(owner), library, linker))
    return int(library["run"])

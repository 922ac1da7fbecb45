"""Compiles LLVM's text to machine code, or finds that code in the disk cache, and loads it."""

from __future__ import annotations

import functools
import itertools
import weakref
from typing import Any

import llvmlite.binding as llvm

from raddle._compiler.locks import IN_LLVM
from raddle._raddle import _cached, _has_avx512_extensions

KERNELS_PER_LINKER = 32
# The prefixes of the names of the features that came with AVX-512, or after it.
_WIDE_FEATURES = ("avx512", "avx10", "amx", "evex")
_SKYLAKE_FEATURES = {"avx512f", "avx512bw", "avx512dq", "avx512vl", "evex512"}
_NUMBERS = itertools.count()
# Each loaded library, with its owner and its linker. `load` unloads the libraries whose owners have
# died. A finalizer cannot do that, since it may run on any thread and without the compiler's lock.
_LIBRARIES: list[tuple[weakref.ref[object], Any, Any]] = []


def _processor(level: str) -> tuple[str, str]:
    """Returns this processor's name and features, without the features above the SIMD level."""
    return _limited_processor(level, _has_avx512_extensions())


@functools.cache
def _limited_processor(level: str, has_extensions: bool) -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if level == "scalar":
        return "", ""
    features = llvm.get_host_cpu_features()
    if level == "avx2" or not has_extensions:
        wide = {name for name in features if name.startswith(_WIDE_FEATURES)}
        features.update(dict.fromkeys(wide if level == "avx2" else wide - _SKYLAKE_FEATURES, False))
    return llvm.get_host_cpu_name(), features.flatten()


def _machine(level: str) -> Any:
    name, features = _processor(level)
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(
        name, features, opt=2, reloc="pic", codemodel="small", jit=True
    )


@functools.lru_cache(1)
def _linker(batch: int) -> Any:
    """Returns a new linker for each batch of kernels, since a linker leaks for each library."""
    # JITLink allocates code next to its constants. LLVM's older linker allocates them separately,
    # and aborts if they are too far apart.
    return llvm.create_lljit_compiler(use_jit_link=True)


def _compile(text: str, level: str) -> bytes:
    # An LLVM context never frees its constants and types, so each kernel gets a new context.
    with (
        llvm.create_context() as context,
        llvm.parse_assembly(text, context) as module,
        _machine(level) as machine,
    ):
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        _optimize(module, machine)
        return bytes(machine.emit_object(module))


def _optimize(module: Any, machine: Any) -> None:
    # The emitter has already vectorized the code, so LLVM's vectorizers would only waste time.
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_vectorization = options.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, options)
    manager = builder.getModulePassManager()
    manager.run(module, builder)
    # Closing the manager would leak it: its class inherits an empty `_dispose` that hides this one.
    llvm.NewPassManager._dispose(manager)
    manager.detach()


def object_code(text: str, level: str) -> bytes:
    """Returns the contents of an object file."""
    with IN_LLVM:
        key = f"{llvm.llvm_version_info} {llvm.get_process_triple()} {_processor(level)}\n{text}"
        return _cached(key, lambda: _compile(text, level))


def load(code: bytes, owner: object) -> int:
    """Returns the address of the function ``run``, which is valid while ``owner`` is alive.

    The caller must hold the lock ``COMPILING``.
    """
    for user, library, _ in _LIBRARIES:
        if user() is None:
            library.close()
    _LIBRARIES[:] = [entry for entry in _LIBRARIES if not entry[1].closed]
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    number = next(_NUMBERS)
    linker = _linker(number // KERNELS_PER_LINKER)
    library = builder.export_symbol("run").link(linker, f"kernel{number}")
    _LIBRARIES.append((weakref.ref(owner), library, linker))
    return int(library["run"])

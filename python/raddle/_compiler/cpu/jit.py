"""Turns LLVM's text into machine code, through the disk cache, and loads it."""

from __future__ import annotations

import functools
import itertools
import weakref
from typing import Any

import llvmlite.binding as llvm

from raddle._compiler.kernel import IN_LLVM
from raddle._raddle import _cached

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


def object_code(text: str, level: str) -> bytes:
    with IN_LLVM:
        key = f"{llvm.llvm_version_info} {llvm.get_process_triple()} {_processor(level)}\n{text}"
        return _cached(key, lambda: _compile(text, level))


def load(code: bytes, owner: object) -> int:
    """The address of the function ``run``, good while ``owner`` lives. Hold ``COMPILING``."""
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

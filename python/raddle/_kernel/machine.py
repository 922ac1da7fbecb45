"""Turns LLVM's text into machine code, through the disk cache, and loads it."""

from __future__ import annotations

import functools
import itertools
import weakref
from typing import Any

import llvmlite.binding as llvm

from raddle._raddle import _cached

_NUMBERS = itertools.count()
# Code is unloaded by the next load. A finalizer would enter LLVM from anywhere, without the lock.
_LIBRARIES: list[tuple[weakref.ref[object], object]] = []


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


@functools.cache
def _linker() -> Any:
    """JITLink keeps code and its constants together. The older linker aborts if they land apart."""
    return llvm.create_lljit_compiler(use_jit_link=True)


def _compile(text: str, level: str) -> bytes:
    machine, module = _machine(level), llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    # The code is in vectors already.
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_vectorization = options.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def load(text: str, level: str, owner: object) -> int:
    """The address of the function ``run``, good while ``owner`` lives. Hold ``COMPILING``."""
    _LIBRARIES[:] = [(user, library) for user, library in _LIBRARIES if user() is not None]
    key = f"{llvm.llvm_version_info} {llvm.get_process_triple()} {_processor(level)}\n{text}"
    code = _cached(key, lambda: _compile(text, level))
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    library = builder.export_symbol("run").link(_linker(), f"kernel{next(_NUMBERS)}")
    _LIBRARIES.append((weakref.ref(owner), library))
    return int(library["run"])

"""``cuda.jit``, and the launches of its kernels."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from raddle._compiler.arguments import Launch
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.intrinsics import RUNNING
from raddle._compiler.kernel import python_function
from raddle._compiler.variant import Variant
from raddle.compat._wrappers import unsupported_getattr
from raddle.compat.numba import _signatures
from raddle.compat.numba._device_arrays import unwrapped
from raddle.compat.numba._dialect import CudaDialect, DialectKernel
from raddle.compat.numba._grids import Sizes, reversed_grid
from raddle.compat.numba.cuda._interpreting import CudaInterpreter
from raddle.compat.numba.cuda._snapshots import Snapshots

_FORALL_BLOCK_SIZE = 256
# These options tune or annotate NVIDIA's code, and a correct program does not depend on them.
_IGNORED_OPTIONS = frozenset(
    {"boundscheck", "cache", "fastmath", "forceinline", "inline", "launch_bounds"}
    | {"lineinfo", "lto", "max_registers", "nogil", "opt", "shared_memory_carveout"}
)


class _CudaKernel(DialectKernel):
    _dialect: CudaDialect

    def __init__(self, snapshots: Snapshots, dialect: CudaDialect) -> None:
        super().__init__(snapshots.original, dialect)
        self._snapshots = snapshots

    def _variant(self, launch: Launch, may_assume: bool) -> Variant:
        types = tuple((x.dtype, x.ndim) for x in launch.parameters)
        with self._snapshots.for_types(types) as function:
            definition = self._definition()._replace(function=function)
            variant = Variant(definition, None, launch, may_assume)
            if self._dialect.may_lock and launch.device == "cpu":
                # A SIMD lane that holds a lock would wait for the lanes that spin on it.
                return Variant(definition, 1, launch, may_assume)
            return variant


class CUDADispatcher(Intrinsic):
    """A function that can be launched as a kernel, or called from one."""

    __name__: str
    __qualname__: str

    def __init__(
        self,
        function: Callable[..., Any],
        signatures: list[_signatures.Signature],
        device: bool,
        debug: bool,
    ) -> None:
        self._function = python_function(function, "jit")
        super().__init__(self._function, self._inline)
        self._signatures, self._is_device_function, self._debug = signatures, device, debug
        self.recompile()

    def recompile(self) -> None:
        """Forgets the compiled code, so that the function sees its current globals."""
        self._snapshots = Snapshots(self._function, is_eager=bool(self._signatures))
        # The size of dynamic shared memory is compiled in.
        self._kernels_by_shared_bytes: dict[int, _CudaKernel] = {}

    def _inline(self, builder: Builder, /, *arguments: Any, **keywords: Any) -> Any:
        with self._snapshots.for_types(tuple(map(_signatures.type_in_kernel, arguments))) as own:
            return _signatures.inline(own, self._signatures, builder, *arguments, **keywords)

    def __getitem__(self, configuration: tuple[Any, ...]) -> Callable[..., None]:
        if not isinstance(configuration, tuple) or len(configuration) not in (2, 3, 4):
            raise ValueError(f"launch a kernel as {self.__name__}[blocks, threads](...)")
        return self.configure(*configuration)

    def configure(
        self, griddim: Sizes, blockdim: Sizes, stream: object = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        """Each device has one queue, which keeps the order of every stream."""
        if self._is_device_function:
            raise TypeError(f"{self.__name__} is a device function, which only kernels can call")
        kernels, shared_bytes = self._kernels_by_shared_bytes, operator.index(sharedmem)
        if shared_bytes not in kernels:
            kernels[shared_bytes] = _CudaKernel(
                self._snapshots, CudaDialect(shared_bytes, self._debug)
            )
        launcher = kernels[shared_bytes][reversed_grid(griddim, blockdim)]

        def launch(*args: Any) -> None:
            launcher(*_signatures.launch_arguments(self._signatures, [*map(unwrapped, args)]))

        return launch

    def forall(
        self, ntasks: int, tpb: int = 0, stream: object = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        """Launches at least ``ntasks`` threads, in whole blocks of ``tpb``."""
        if ntasks < 0:
            raise ValueError(f"forall: the task count is {ntasks}, but cannot be negative")
        if ntasks == 0:
            return lambda *args: None
        threads = tpb or min(ntasks, _FORALL_BLOCK_SIZE)
        return self.configure(-(-ntasks // threads), threads, stream, sharedmem)

    @property
    def interpret(self) -> CudaInterpreter:
        """Launches the kernel as plain Python, for a debugger."""
        convert = functools.partial(_signatures.launch_arguments, self._signatures)
        return CudaInterpreter(self._function, convert, _FORALL_BLOCK_SIZE)

    def specialize(self, *args: Any) -> CUDADispatcher:
        """A launch finds its compiled code without help, so this returns the same kernel."""
        return self

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if RUNNING.get():
            return self._function(*args, **keywords)
        if self._is_device_function:
            raise TypeError(f"{self.__name__} is a device function, which only kernels can call")
        raise ValueError(
            "the launch configuration was not specified;"
            f" launch the kernel as {self.__name__}[blocks, threads](...)"
        )

    def __reduce__(self) -> str:
        return self.__qualname__

    __getattr__ = unsupported_getattr("CUDA kernel", "launches, forall, interpret and py_func")


def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Makes a kernel, or with ``device=True`` a function that kernels call.

    A signature, or the best of a list, casts the numbers and the result, and checks the arrays.
    """
    for name, value in options.items():
        if name in ("link", "extensions"):
            if value:
                raise NotImplementedError(f"jit: raddle's numba.cuda has no option {name}")
        elif name not in _IGNORED_OPTIONS and name != "debug":
            raise TypeError(f"jit: {name} is not an option")
    debug = bool(options.get("debug"))
    if hasattr(func_or_sig, "__code__") or hasattr(func_or_sig, "py_func"):
        return CUDADispatcher(func_or_sig, [], device, debug)
    signatures = _signatures.parse_all(func_or_sig)
    return functools.partial(CUDADispatcher, signatures=signatures, device=device, debug=debug)

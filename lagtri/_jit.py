"""How lagtri compiles with Numba: decorators, and raw pointers for the inner loops.

A function that takes `axes`, the tuple `(0, ..., d - 1)`, is compiled once per dimension: the length of a
tuple is part of its type, so loops over `len(axes)` unroll and small stack arrays become registers.
Pointers carry no reference count and no check for negative indices, which arrays pay for on each use.
"""

import platform
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.types.misc import CPointer
from numba.extending import intrinsic

from ._kernel_cache import CacheFiles, package_checksum

type Pointer = Any
type Axes = tuple[int, ...]

if numba.config.DISABLE_JIT:
    raise OSError("lagtri's kernels use raw pointers and cannot run as plain Python: unset NUMBA_DISABLE_JIT")

# The releases whose private API `_compiler.py` was tested with. Others compile in Numba's own, slower way.
_TESTED_NUMBA = ("0.68.",)
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
if numba.__version__.startswith(_TESTED_NUMBA):
    from ._compiler import LeanCompiler

    _OPTIONS["pipeline_class"] = LeanCompiler
_CHECKSUM = package_checksum()


def cpu_features() -> str:
    """What Numba compiles for, as in "+avx2,-avx512f". A generic x86 processor lacks F16C."""
    features = numba.config.CPU_FEATURES
    if features is None and numba.config.ENABLE_AVX:
        return binding.get_host_cpu_features().flatten()
    return features or "-f16c" * (platform.machine() in ("x86_64", "AMD64"))


def kernel[Function: Callable](function: Function, **options: Any) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    name = f"{function.__module__}.{function.__qualname__}.{sys.implementation.cache_tag}"
    # If a release of Numba ignores `_cache_file`, its own files then still change with the package.
    function.__qualname__ += f"_{_CHECKSUM}"
    compiled = numba.njit(function, nogil=True, **_OPTIONS | options)
    with suppress(RuntimeError, AttributeError):  # no folder is writable, or Numba has changed
        compiled.enable_caching()
        compiled._cache._cache_file = CacheFiles(
            compiled.stats.cache_path, name, _CHECKSUM + numba.__version__
        )
    return compiled


def summing_kernel[Function: Callable](function: Function) -> Function:
    """A kernel that may reorder its sums, so that they vectorise."""
    return kernel(function, fastmath={"reassoc"})


def subroutine[Function: Callable](function: Function, **options: Any) -> Function:
    """Compile a function that only kernels call. It counts no references, so it cannot allocate."""
    return numba.njit(function, no_cpython_wrapper=True, **{"_nrt": False} | _OPTIONS | options)


def allocating_subroutine[Function: Callable](function: Function) -> Function:
    """A subroutine that may make arrays and grow lists."""
    return subroutine(function, _nrt=True)


def inline[Function: Callable](function: Function) -> Function:
    """A subroutine that is compiled into its callers."""
    return subroutine(function, forceinline=True)


@intrinsic
def address(_: Any, array: Any) -> Any:
    """Pointer to the first item of a C-contiguous array, which the caller keeps alive."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return (CPointer(array.dtype)(array), generate) if array.layout == "C" else None


@intrinsic
def shift(_: Any, pointer: Any, items: Any) -> Any:
    """`pointer + items`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(args[0], [args[1]])

    return pointer(pointer, numba.intp), generate


@intrinsic
def view(_: Any, pointer: Any, dtype: Any) -> Any:
    """The same address, read as `dtype`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    return CPointer(dtype.dtype)(pointer, dtype), generate


def _as_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.inttoptr(args[0], context.get_value_type(signature.return_type))


@intrinsic
def pointer_to(_: Any, location: Any, dtype: Any) -> Any:
    """An integer address as a pointer to `dtype`."""
    return CPointer(dtype.dtype)(numba.intp, dtype), _as_pointer


@intrinsic
def pointer_like(_: Any, location: Any, pointer: Any) -> Any:
    """`pointer_to`, for items like those that a pointer leads to."""
    return pointer(numba.intp, pointer), _as_pointer


@intrinsic
def prefetch(_: Any, pointer: Any) -> Any:
    """Start to load an address into the cache. It need not be valid."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, keep, data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [builder.bitcast(args[0], cgutils.voidptr_t), read, keep, data])

    return numba.void(pointer), generate


def _allocation(count: Any, item: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(context.get_data_type(item), size=cgutils.intp_t(count.literal_value))

    return CPointer(item)(count, like), generate


@intrinsic(prefer_literal=True)
def stack(_: Any, count: Any, dtype: Any) -> Any:
    """Uninitialised room for a constant `count` of items, until the calling function returns."""
    return _allocation(count, dtype.dtype, dtype)


@intrinsic(prefer_literal=True)
def stack_like(_: Any, count: Any, pointer: Any) -> Any:
    """`stack`, for items like those that a pointer leads to."""
    return _allocation(count, pointer.dtype, pointer)

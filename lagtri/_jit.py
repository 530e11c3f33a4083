"""How lagtri compiles with Numba: decorators, and raw pointers for the inner loops.

A function that takes `axes`, the tuple `(0, ..., d - 1)`, is compiled once per dimension: the length of a
tuple is part of its type, so loops over `len(axes)` unroll and small stack arrays become registers.
Pointers carry no reference count and no check for negative indices, which arrays pay for on each use.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.types.misc import CPointer
from numba.extending import intrinsic

from ._compiler import LeanCompiler

type Pointer = Any
type Axes = tuple[int, ...]

_ALSO_COMPILED = "_builtins", "_compiler", "_jit", "inputs", "layout", "vectors"


def _sources_checksum() -> int:
    """Of the files that kernels are compiled from: those with Numba code, and those with its constants."""
    package = Path(__file__).parent
    paths = sorted(
        [*package.glob("_*.py"), *package.glob("meshing/**/*.py"), *package.glob("kernels/*/*.py")]
    )
    sources = [(path.stem, path.read_bytes()) for path in paths]
    used = [text for stem, text in sources if b"._jit import" in text or stem in _ALSO_COMPILED]
    return zlib.crc32(b"".join(used))


_CHECKSUM = _sources_checksum()
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": LeanCompiler}


def kernel[Function: Callable](function: Function, **options: Any) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    # Numba watches only a kernel's own file, so after an update it would run stale copies of the pieces that
    # it inlines. It names cache files after the function.
    function.__qualname__ += f"_{_CHECKSUM:08x}"
    compiled = numba.njit(function, nogil=True, **_OPTIONS | options)
    with suppress(RuntimeError):  # no folder is writable
        compiled.enable_caching()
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

"""Light forms of `range`, `min`, `max` and `int`, which `_compiler.py` puts in place of Numba's.

Numba's `range` allows for any step, which takes long to optimise away and can keep a loop from vectorising.
Its other three are functions of their own, compiled once for each mix of argument types.
"""

from collections.abc import Callable
from typing import Any

from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl
from numba.core.types.common import SimpleIteratorType
from numba.core.types.misc import EphemeralPointer
from numba.extending import intrinsic, lower_builtin, models, register_model


class _Count(SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("count", types.intp)


@register_model(_Count)
class _CountModel(models.StructModel):
    def __init__(self, manager: Any, kind: _Count) -> None:
        super().__init__(manager, kind, [("next", EphemeralPointer(types.intp)), ("stop", types.intp)])


@lower_builtin("iternext", _Count)
@iternext_impl(RefType.UNTRACKED)
def _step(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    cursor, stop = cgutils.unpack_tuple(builder, args[0])
    item = builder.load(cursor)
    builder.store(builder.add(item, item.type(1), flags=["nsw"]), cursor)
    result.set_valid(builder.icmp_signed("<", item, stop))
    result.yield_(item)


def _start(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    start, stop = (cgutils.intp_t(0), *args)[-2:]
    return cgutils.make_anonymous_struct(builder, [cgutils.alloca_once_value(builder, start), stop])


@intrinsic
def _up_to(_: Any, stop: Any) -> Any:
    return _Count()(types.intp), _start


@intrinsic
def _between(_: Any, start: Any, stop: Any) -> Any:
    return _Count()(types.intp, types.intp), _start


def _second_if(comparison: str) -> Callable[..., Any]:
    @intrinsic
    def pick(typing: Any, first: Any, second: Any) -> Any:
        kind = typing.unify_pairs(first, second)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            compare = builder.fcmp_ordered if kind in types.real_domain else builder.icmp_signed
            return builder.select(compare(comparison, args[1], args[0]), args[1], args[0])

        return (kind(kind, kind), generate) if kind in types.real_domain | types.signed_domain else None

    return pick


# By the built-in and its number of arguments.
LIGHT = {
    (range, 1): _up_to,
    (range, 2): _between,
    (min, 2): _second_if("<"),
    (max, 2): _second_if(">"),
    (int, 1): types.int64,
}

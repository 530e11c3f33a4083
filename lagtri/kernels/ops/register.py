"""Register an operator with torch: its device kernels, its derivatives and its rule under vmap.

This is the only file that uses torch's private API. The public `register_autograd` returns zeros in forward
mode and fails under `torch.func`, and a plain `autograd.Function` with a `jvp` breaks compiled graphs.
`torch.func.debug_unwrap` is public, but meant for debugging: check it with each release of torch.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch._subclasses.fake_tensor import is_fake
from torch.autograd import forward_ad
from torch.overrides import has_torch_function
from torch.utils._python_dispatch import _disable_current_modes

from ..._inputs import as_array
from .batching import refuse_batched_mesh
from .hosts import has_kernels, through_host

# An `autograd.Function` without the checks for `torch.func`, which take 5 µs a call.
EagerFunction: Any = torch.autograd.function._SingleLevelFunction

_library = torch.library.Library("lagtri", "DEF")
_captured: list[Tensor | None] = []
_ORDINARY = "CPU CUDA AutogradCPU AutogradCUDA AutocastCPU AutocastCUDA ADInplaceOrView BackendSelect"
_SPECIAL_KEYS = ~reduce(
    int.__or__,
    (torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key)).raw_repr() for key in _ORDINARY.split()),
)


def _is_unobserved(args: tuple) -> bool:
    """Whether no transform, mode, tracer, profiler or tensor subclass has to see a call."""
    keys = torch._C._dispatch_tls_local_include_set().raw_repr()
    for value in args:
        if isinstance(value, Tensor):
            keys |= torch._C._dispatch_keys(value).raw_repr()
    return not (keys & _SPECIAL_KEYS or has_torch_function(args) or torch.autograd._profiler_enabled())


def _needs_derivative(args: tuple, tangents_possible: bool) -> bool:
    if torch.is_grad_enabled() and torch._C._any_requires_grad(*args):
        return True
    return tangents_possible and any(
        isinstance(a, Tensor) and a.is_floating_point() and _unpack(a).tangent is not None for a in args
    )


def _unpack(tensor: Tensor) -> Any:
    """Compiled graphs enter forward mode without telling Python its level. There is only level 0."""
    return forward_ad.unpack_dual(tensor, level=0)


def _differentiable(derivatives: type | Callable[..., Any], forward: Callable[..., Any]) -> Any:
    if not isinstance(derivatives, type):
        return derivatives

    def jvp(ctx: Any, *tangents: Tensor | None) -> Any:
        # torch turns forward mode off here, so that of `jacfwd(jacfwd(f))` the outer one would see constants.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [None if t is None else _unpack(t).primal for t in ctx.saved_tensors]
            return derivatives.tangent(ctx, primals, *tangents)  # type: ignore[attr-defined]

    methods = {"forward": staticmethod(forward), "jvp": staticmethod(jvp)}
    function: Any = type(derivatives.__name__.strip("_"), (derivatives, EagerFunction), methods)
    return function.apply


def define(
    schema: str,
    run: Callable[..., Any],
    fake: Callable[..., Any],
    derivatives: type | Callable[..., Any],
    batched: Callable[..., Any],
    shortcut: Callable[..., Any] | None = None,
    waits: Callable[..., bool] | None = None,
) -> Callable[..., Any]:
    """Define the operator `torch.ops.lagtri.<name>`, and return the fastest way to call it.

    `derivatives` is a class with the `setup_context` and `backward` of an `autograd.Function`, and a
    `tangent`: its `jvp`, with the saved tensors as second argument. Or it is a function that computes the
    same result from other operators when a derivative is needed. `shortcut` takes its place in plain eager
    calls, unless forward mode is on.

    `waits` tells from the arguments whether a call waits for the device. Such calls go to a twin operator,
    `<name>_waiting`, which the compiler keeps out of CUDA graphs.
    """
    operator = _register(schema, run, fake, derivatives, batched)
    twin: Any = waits and _register(
        schema.replace("(", "_waiting(", 1), run, fake, derivatives, batched, torch.Tag.cudagraph_unsafe
    )
    direct = _differentiable(derivatives, run)

    def call(*args: Any) -> Any:
        if torch.compiler.is_dynamo_compiling() or not _is_unobserved(args):
            for value in args:
                if isinstance(value, Tensor) and not has_kernels(value):
                    return through_host(call, value.device, *args)
            return (twin if waits and waits(*args) else operator)(*args)
        # The dispatcher would enter Python twice more, which takes longer than 100 queries do.
        forward_mode = forward_ad._current_level >= 0
        if not _needs_derivative(args, forward_mode):
            return run(*args)
        return direct(*args) if forward_mode or not shortcut else shortcut(*args)

    return call


def _register(schema: str, run: Any, fake: Any, derivatives: Any, batched: Any, *tags: torch.Tag) -> Any:
    name = schema[: schema.index("(")]
    _library.define(schema, tags=(torch.Tag.pt2_compliant_tag, *tags))
    operator = getattr(torch.ops.lagtri, name).default

    def below_autograd(*args: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return operator(*args)

    def forward(*args: Any) -> Any:
        # Outer levels of torch.func still have to see the call.
        with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
            return below_autograd(*args)

    dispatched = _differentiable(derivatives, forward)

    def autograd(*args: Any) -> Any:
        if not _needs_derivative(args, True):
            return below_autograd(*args)
        with enable_single_level_autograd_function():
            return dispatched(*args)

    _library.impl(name, autograd, "Autograd")
    for device in ("CPU", "CUDA"):
        _library.impl(name, run, device)
    torch.library.register_fake(operator, fake, lib=_library)
    torch.library.register_vmap(operator, batched, lib=_library)
    return operator


def define_side_effect(schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> Callable[..., Any]:
    """An operator without derivatives, through which a compiled graph runs Python."""
    name = schema[: schema.index("(")]
    _library.define(schema, tags=torch.Tag.cudagraph_unsafe)
    _library.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(operator := getattr(torch.ops.lagtri, name).default, fake, lib=_library)
    return operator


@contextmanager
def untraced() -> Iterator[None]:
    """Make and read ordinary tensors, whatever is tracing or transforming the caller."""
    with (
        torch._C.DisableTorchFunction(),
        torch.inference_mode(False),
        torch.no_grad(),
        _disable_current_modes(),
        torch._C._DisableFuncTorch(),
    ):
        yield


def unwrapped(tensor: Tensor) -> Tensor:
    """Without the wrappers of `torch.func`, and so with the batch axes of `vmap`."""
    return torch.func.debug_unwrap(tensor, recurse=True)


def read(tensor: Tensor) -> NDArray:
    """The values of node positions, in at least float32, also inside `torch.func`."""
    with untraced():
        plain = unwrapped(tensor)
        refuse_batched_mesh(None if plain.shape == tensor.shape else 0)
        return as_array(plain)


def is_recording(tensor: Tensor) -> bool:
    """Whether the call goes into a graph that will run without Python."""
    if torch.compiler.is_compiling() or torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY):
        return True
    return tensor.is_cuda and torch.cuda.is_current_stream_capturing()


def is_plain(tensor: Tensor) -> bool:
    """Whether Python may branch on its values."""
    return _is_unobserved((tensor,)) and not is_recording(tensor)


def is_real_forward(tensor: Tensor) -> bool:
    """Whether it has values, and this is neither a recording nor a checkpoint's second run."""
    has_values = not (tensor.is_meta or is_fake(tensor))
    return has_values and not is_recording(tensor) and torch._C._current_graph_task_id() < 0


def ddp_group() -> Any:
    """The ranks of the `DistributedDataParallel` whose forward pass is running, or None."""
    model = torch.nn.parallel.DistributedDataParallel._get_active_ddp_module()
    return model and model.process_group


def keep_if_captured(first: Tensor, *others: Tensor | None) -> None:
    """A CUDA graph holds bare addresses, and would go on to read memory that has been freed."""
    if not torch.compiler.is_compiling() and first.is_cuda and torch.cuda.is_current_stream_capturing():
        _captured.extend([first, *others])


def runs_while_compiling[Function: Callable](function: Function) -> Function:
    """`torch.compiler.assume_constant_result`, without the second that it takes to import the compiler."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def at_static_address(tensor: Tensor) -> Tensor:
    """`torch._dynamo.mark_static_address`: a CUDA graph then reads it in place, and does not copy it in."""
    tensor._dynamo_static_input_type = "unguarded"  # type: ignore[attr-defined]
    return tensor


def require(condition: Tensor, message: str) -> None:
    """A check that stays in a compiled, exported or captured graph, and does not wait for the device.

    On a GPU it fails as a device-side assertion, after which the process cannot use the GPU.
    """
    torch._assert_async(condition, message)

"""Make Numba compile in about half the time, by leaving out work that lagtri's kernels do not need.

This goes deep into Numba's private API, so `_jit.py` uses it only on the releases that it was tested with.
"""

import copy
import gc
from inspect import isbuiltin, iscode
from typing import Any

from numba.core import codegen, compiler, ir, types
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.types.containers import UniTuple
from numba.core.types.misc import CPointer
from numba.core.untyped_passes import IRProcessing

from ._builtins import LIGHT

# These serve array expressions, `with` blocks and inline="always", which no kernel has.
_IDLE_PASSES = {"nopython_rewrites", "with_lifting", "inline_inlinables"}


@register_pass(mutates_CFG=False, analysis_only=False)
class _UseLightBuiltins(FunctionPass):
    _name = "lagtri_light_builtins"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for call in block.find_exprs("call"):
                callee = state.func_ir.get_definition(call.func)
                if isinstance(callee, ir.Global) and (key := (callee.value, len(call.args))) in LIGHT:
                    callee.name, callee.value = f"light_{callee.name}", LIGHT[key]
        return True


class _KernelLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module do this again."""
        module.data_layout = self._codegen._data_layout


class _SubroutineLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        """Keep the code for kernels to link in, but neither optimise it nor make machine code of it."""
        defined = [function for function in self._final_module.functions if not function.is_declaration]
        for function in defined:
            function.linkage = "linkonce_odr"
        self._shared_module = self._final_module.clone()
        for function in defined:
            function.linkage = "available_externally"


_PLAIN = types.Number, types.Boolean, types.Array, UniTuple, CPointer
_signatures: dict[tuple, Any] = {}


def _remembering(context: Any) -> Any:
    """A typing context that resolves an operator on plain types once, not at each of its uses."""
    resolve, context = context.resolve_function_type, copy.copy(context)

    def resolve_once(function: Any, args: Any, keywords: Any) -> Any:
        is_operator = isbuiltin(function) or isinstance(function, types.Function)
        if keywords or not (is_operator and all(isinstance(arg, _PLAIN) for arg in args)):
            return resolve(function, args, keywords)
        if (function, *args) not in _signatures:
            _signatures[function, *args] = resolve(function, args, keywords)
        return _signatures[function, *args]

    context.resolve_function_type = resolve_once
    return context


class LeanCompiler(compiler.Compiler):
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        has_closures = any(map(iscode, self.state.func_id.code.co_consts))
        idle = _IDLE_PASSES if has_closures else {*_IDLE_PASSES, "inline_closure_likes"}
        pipeline.passes = [step for step in pipeline.passes if step[0].name() not in idle]
        pipeline.add_pass_after(_UseLightBuiltins, IRProcessing)
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        self.state.typingctx = _remembering(self.state.typingctx)
        library = _SubroutineLibrary if self.state.flags.no_cpython_wrapper else _KernelLibrary
        self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        # Compiling makes many objects, and each full collection also walks all of torch's.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()

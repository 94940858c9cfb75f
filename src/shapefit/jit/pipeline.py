"""A leaner path through Numba, which cuts the time of a first call to a third.

Numba optimises every helper and emits its machine code, then does both again in each caller,
after passes for features that no kernel uses. Here a helper is only lowered to LLVM code, and
each routine is optimised once, whole. This leans on Numba's internals, which is why
`pyproject.toml` bounds its version.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite.binding import (
    Linkage,
    create_pass_builder,
    create_pipeline_tuning_options,
    parse_assembly,
)
from numba import types
from numba.core import cgutils, compiler, cpu, lowering, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate

from .checked import IS_CHECKED
from .mistakes import explained
from .ranges import light_range


class _Lower(lowering.Lower):  # type: ignore[misc]
    def lower_binop(self, result: Any, expression: Any, operation: Any) -> Any:
        """Numba would search each operator's overloads again, and compile a loop for a square."""
        context, builder, signature = self.context, self.builder, self.fndesc.calltypes[expression]
        names = expression.lhs.name, expression.rhs.name
        left, right = (
            context.cast(builder, self.loadvar(name), self.typeof(name), kind)
            for name, kind in zip(names, signature.args, strict=True)
        )
        if operation is not operator.pow:
            function = _TYPING.resolve_value_type(operation)
            signature = _TYPING.resolve_function_type(function, signature.args, {})
            emit = context.get_function(function, signature)
            return context.cast(
                builder, emit(builder, (left, right)), signature.return_type, result
            )
        if signature.args[0] == types.float64 and self.typeof(names[1]) == types.literal(2):
            return builder.fmul(left, left)
        return super().lower_binop(result, expression, operation)

    def alloca_lltype(self, name: str, lltype: Any, datamodel: Any = None) -> Any:
        """Numba would ask LLVM for each variable's size, to tell a debugger."""
        return cgutils.alloca_once(self.builder, lltype, name=name, zfill=False)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "shapefit_lowering", _Lower


_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    typed_passes.NopythonTypeInference,
    _Lowering,
    typed_passes.NoPythonBackend,
)


class _Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = PassManager("shapefit")
        for step in _PASSES:
            manager.add_pass(step)
        manager.finalize()
        return [manager]


class _Typing:
    """Numba's typing, remembered: each `+` would otherwise be tried against all its overloads."""

    def __init__(self) -> None:
        self._signatures: dict[Any, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_target.typing_context, name)

    def resolve_value_type(self, value: Any) -> Any:
        return cpu_target.typing_context.resolve_value_type(
            light_range if value is range else value
        )

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        key = function, tuple(arguments), *dict(keywords).items()
        if key not in self._signatures:
            resolve = cpu_target.typing_context.resolve_function_type
            self._signatures[key] = resolve(function, arguments, keywords)
        return self._signatures[key]


_TYPING = _Typing()


class _Library(JITCodeLibrary):  # type: ignore[misc]
    vectorize = False

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions if self.vectorize else ():
            if not function.is_declaration:  # or vectors spill across cache lines, which is slow
                function.attributes.alignstack = 32
                function.attributes.add("norecurse")  # llvmlite prints no empty set of attributes
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage in (Linkage.linkonce_odr, Linkage.weak_odr):
                function.linkage = Linkage.internal  # helpers of one name must never be mixed up
        tuning = create_pipeline_tuning_options(3 if self.vectorize else 2)
        # Loops over a few parameters run slower unrolled, and take longer to compile.
        tuning.loop_vectorization = tuning.loop_unrolling = self.vectorize
        tuning.slp_vectorization = False
        builder = create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _RoutineLibrary(_Library):
    def add_linking_library(self, library: Any) -> None:
        if library in self._linking_libraries:
            return
        super().add_linking_library(library)
        if isinstance(library, _HelperLibrary):
            for callee in library._linking_libraries:
                self.add_linking_library(callee)

    def _get_module_for_linking(self) -> Any:
        """A routine is called by address, so the cache needs its symbols but not its LLVM code."""
        names = [f.name for f in self.get_defined_functions() if f.linkage == Linkage.external]
        return parse_assembly("".join(f'define void @"{n}"() {{ unreachable }}\n' for n in names))


class _HelperLibrary(_Library):
    """One helper's code alone. A routine links in its callees too, so each is copied once."""

    def finalize(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.weak_odr  # linked even before its caller is
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        return self._final_module


def _compile(function: Any, arguments: Any, result: Any, library: Any, **options: bool) -> Any:
    flags = compiler.Flags()
    # No reassociation: it would undo the subtractions that make a local frame accurate.
    flags.fastmath, flags.error_model = cpu.FastMathOptions({"contract"}), "numpy"
    flags.nrt, flags.no_cfunc_wrapper, flags.no_cpython_wrapper = False, True, True
    flags.boundscheck = IS_CHECKED
    for name, value in options.items():
        setattr(flags, name, value)
    contexts = _TYPING, cpu_target.target_context
    with explained(function.__name__):
        return compiler.compile_extra(
            *contexts, function, arguments, result, flags, {}, library, _Pipeline
        )


def compile_routine(function: Any, signature: Any, *, for_python: bool, vectorize: bool) -> Any:
    """Compile to machine code, and return Numba's result."""
    library = _RoutineLibrary(cpu_target.target_context.codegen(), function.__qualname__)
    library.vectorize = vectorize
    library.enable_object_caching()
    options = {"no_cpython_wrapper": not for_python, "release_gil": for_python}
    return _compile(function, signature.args, signature.return_type, library, **options)


def helper_type(function: Callable[..., Any], inline: bool) -> Any:
    """The Numba type by which compiled code calls a plain function."""

    @functools.cache
    def specialize(arguments: tuple[Any, ...]) -> Any:
        library = _HelperLibrary(cpu_target.target_context.codegen(), function.__qualname__)
        result = _compile(function, arguments, None, library, no_compile=True, forceinline=inline)
        cpu_target.target_context.insert_user_function(
            (function, arguments), result.fndesc, [library]
        )
        return result.signature

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return specialize(tuple(map(types.unliteral, arguments)))

        def get_impl_key(self, signature: Any) -> Any:
            return function, signature.args

    return types.Function(Template)

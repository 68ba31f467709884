"""How the kernels are compiled and cached."""

import gc
import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from llvmlite import binding, ir
from numba import types
from numba.core import compiler, imputils
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.typing import templates
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-adds are the only liberty taken with floating point. Kernels never allocate or count references.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False, "no_cfunc_wrapper": True}
_ORDINARY = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}, "no_cfunc_wrapper": True}
_TYPES: dict[Callable[..., Any], Any] = {}  # of the functions that `declare` has taught
_PACKAGE = Path(__file__).parents[1]
_COMPILED_IN = ("core", "jit", "search", "indexes")  # the packages whose code or constants a kernel may hold
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for name in _COMPILED_IN for path in sorted((_PACKAGE / name).rglob("*.py")))
).digest()


def has_feature(name: str) -> bool:
    """Of the processor that the kernels are compiled for, as LLVM names it."""
    return f"+{name}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def kernel(function: Function) -> Function:
    """A function that only compiled code calls."""
    return _unlinked(function)


def inline(function: Function) -> Function:
    """A kernel that is always copied into its caller, so that its lanes stay in registers."""
    return _unlinked(function, forceinline=True)


def entry(function: Function) -> Function:
    """A kernel that Python calls. It releases the GIL, and its machine code is cached on disk."""
    return _cached(function, _EntryCache, pipeline_class=_EntryCompiler, **_OPTIONS)


def compiled(function: Function) -> Function:
    """An ordinary Numba function on arrays, cached as an entry is.

    Its sums may be reordered, so that they vectorise. It may therefore choose candidates, but carry no proof.
    """
    return _cached(_unlinked(function, is_ordinary=True), _PackageCache, **_ORDINARY)


def _cached(function: Function, cache_type: type, **options: Any) -> Function:
    pipeline = options.pop("pipeline_class", compiler.Compiler)
    dispatcher = _Dispatcher(function, {}, {"nopython": True, "nogil": True, **options}, pipeline)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles for itself
        dispatcher._cache = cache_type(function)
    return cast(Function, dispatcher)


def primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    """An operation given as LLVM instructions: `definition` maps argument types to a signature and an emitter."""
    return cast(Callable[..., Any], intrinsic(definition))


def tag(builder: Any, access: Any, name: str) -> Any:
    """Promise that a load or store never overlaps one with another name, so that loops keep fields in registers."""
    note, zero = builder.module.add_metadata, ir.IntType(64)(0)
    kind = note([name, note(["nearspan"]), zero])
    access.set_metadata("tbaa", note([kind, kind, zero]))
    return access


class _Dispatcher(CPUDispatcher):  # type: ignore[misc]
    @property
    def _numba_type_(self) -> Any:
        """To compiled callers, a `compiled` function is unlinked code as a kernel is."""
        return _TYPES.get(self.py_func) or super()._numba_type_

    def compile(self, signature: Any) -> Any:
        """Compiling makes millions of objects that live on, and the collector would go over them again and again."""
        with global_compiler_lock:
            usual = gc.get_threshold()
            gc.set_threshold(200_000, 1_000)
            try:
                return super().compile(signature)
            finally:
                gc.set_threshold(*usual)


class _Linked(JITCodeLibrary):  # type: ignore[misc]
    """An entry's code. Most loops here run a few times, and unrolling them would only slow them down."""

    def _optimize_final_module(self) -> None:
        tuning = binding.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_unrolling = tuning.loop_interleaving = tuning.slp_vectorization = False
        tuning.loop_vectorization = True
        passes = binding.create_pass_builder(self._codegen._tm, tuning)
        passes.getModulePassManager().run(self._final_module, passes)


class _EntryCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.state.library = _Linked(self.state.targetctx.codegen(), "entry")
        self.state.library.enable_object_caching()


class _PackageCache(FunctionCache):  # type: ignore[misc]
    """Numba notices edits to an entry's own file only, but its machine code holds the whole package's kernels."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _SOURCES


class _EntryCache(_PackageCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all its implementations, and SciPy with them. An entry's code calls none."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _Unlinked(JITCodeLibrary):  # type: ignore[misc]
    """One kernel's code, left for its entry to optimise.

    Numba would optimise and emit each kernel again at every level of its callers, which takes several times as long.
    """

    def _optimize_functions(self, module: Any) -> None:
        pass

    def finalize(self) -> None:
        self._finalized = True


def _with_callees(library: Any, seen: set[Any]) -> Iterator[Any]:
    """Callers come first, as the linker keeps only what is already called."""
    if library not in seen:
        seen.add(library)
        yield library
        for callee in library._linking_libraries if isinstance(library, _Unlinked) else ():
            yield from _with_callees(callee, seen)


@cache
def build(function: Callable[..., Any], args: tuple[Any, ...], **options: bool) -> Any:
    """A kernel's unoptimised code for some argument types. With `is_ordinary`, that of a `compiled` function."""
    given = _ORDINARY if options.pop("is_ordinary", False) else _OPTIONS
    flags, options = compiler.Flags(), {"forceinline": False, **options}  # or Numba would take the caller's
    cpu_target.options.parse_as_flags(flags, {**given, **options, "nopython": True, "no_cpython_wrapper": True})
    flags.no_compile, flags.no_rewrites = True, given is _OPTIONS
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _Unlinked(target.codegen(), function.__name__)
    return compiler.compile_extra(typing, target, function, args, None, flags, {}, library=library)


def link_callees(context: Any, result: Any) -> None:
    context.add_linking_libs(_with_callees(result.library, set()))


def declare(function: Function, typing: Callable[[tuple[Any, ...]], Any], lower: Callable[..., Any]) -> Function:
    """Teach Numba a function: its signature for some argument types, and the instructions of a call."""

    class Typing(templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, args: tuple[Any, ...], _: Any) -> Any:
            return typing(tuple(types.unliteral(arg) for arg in args))

    templates.infer_global(function, _TYPES.setdefault(function, types.Function(Typing)))
    imputils.lower_builtin(function, types.VarArg(types.Any))(lower)
    return function


def _unlinked(function: Function, **options: bool) -> Function:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = build(function, signature.args, **options)
        link_callees(context, result)
        if "is_ordinary" in options:
            return context.call_internal(builder, result.fndesc, signature, args)
        return context.call_internal_no_propagate(builder, result.fndesc, signature, args)[1]  # kernels never raise

    return declare(function, lambda args: build(function, args, **options).signature, lower)

"""Compiles LLVM IR for the host CPU."""

import ctypes
import weakref
from typing import Any

import llvmlite.binding as llvm


class JitFunction:
    """The compiled function ``name`` of ``source``, with pointer or 64-bit integer arguments.

    Attributes
    ----------
    address
        The function's entry point.
    call
        Calls the function with the GIL released, and returns its 32-bit result.
    """

    def __init__(
        self, source: str, name: str, *, argument_count: int, optimize: bool = True
    ) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        target = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            cpu=llvm.get_host_cpu_name(),
            features=llvm.get_host_cpu_features().flatten(),
            opt=2 if optimize else 0,
            jit=True,
        )
        context = llvm.create_context()
        module = llvm.parse_assembly(source, context)
        module.triple, module.data_layout = target.triple, str(target.target_data)
        if optimize:
            options = llvm.create_pipeline_tuning_options(speed_level=2)
            builder = llvm.create_pass_builder(target, options)
            builder.getModulePassManager().run(module, builder)
        jit = llvm.create_mcjit_compiler(module, target)
        # The finalizer keeps the code alive. Attributes in a reference cycle would be freed in
        # arbitrary order, and LLVM crashes if the context is freed before the engine.
        weakref.finalize(self, _close_engine, jit, context).atexit = False
        jit.finalize_object()
        self.address = jit.get_function_address(name)
        self.call = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * argument_count)(
            self.address
        )


def _close_engine(jit: Any, context: Any) -> None:
    jit.close()
    context.close()

"""Compiling kernels. Only this package knows the insides of Numba and LLVM."""

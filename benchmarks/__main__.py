"""Time the exact search: `python -m benchmarks [TABLE...] [--seed N] [--avx2]`. The default table is `peers`."""

import argparse
import os
from importlib import import_module
from pathlib import Path

TABLES = {
    "page": "page.measure",
    "peers": "search.beside_peers",
    "hard": "search_limits.hard_ground",
    "plain": "search.beside_plain_scan",
    "limits": "search_limits.time_limits",
    "threads": "search_limits.threads",
    "options": "search_limits.options",
    "memory": "search_limits.memory",
    "bounds": "search_bounds.table",
    "awkward": "search_rows.awkward",
    "tall": "tall.table",
    "costs": "search_rows.rates",
    "reach": "search_reach.reach",
    "regression": "regression.proofs",
    "guesses": "regression.guesses",
    "plot": "search_reach.plot",
    "interfaces": "interfaces.table",
    "features": "features.table",
    "json": "features.large_json",
}

# What a processor without AVX-512 would run: Zen 3's code in the kernels, in BLAS and in NumPy.
AVX2 = {
    "NUMBA_CPU_NAME": "znver3",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt,-avx512f",
    "NUMBA_CACHE_DIR": str(Path(__file__).parent / "__pycache__" / "avx2"),
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def main(description: str, tables: dict[str, str], default: str) -> None:
    """Print the tables that the command line names. Each is a function of the seed, given as module.function."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="*", choices=[*tables, "all"], default=default)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--avx2", action="store_true", help="use no AVX-512 instruction, here or in the peers")
    arguments = parser.parse_args()
    names = [arguments.tables] if isinstance(arguments.tables, str) else arguments.tables

    # Before NumPy loads: the peers get one thread, and the BLAS kernel that suits this processor.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ.update(AVX2 if arguments.avx2 else {})
    import_module("nearspan").Index([[1.0]]).query([1.0], 1, "cone")  # compiles, or loads the compiled code
    for name in [name for name in tables if name != "page"] if "all" in names else names:
        module, function = tables[name].split(".")
        getattr(import_module(f"benchmarks.{module}"), function)(arguments.seed)


if __name__ == "__main__":
    main(__doc__, TABLES, "peers")

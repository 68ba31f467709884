"""The building blocks under the search."""

import re

import numpy as np
from numba.core.caching import NullCache

from nearspan.jit.apart import apart, link
from nearspan.jit.compiler import entry
from nearspan.jit.memory import Reals, start_of
from nearspan.jit.simd import LANES, load, logarithm, store
from nearspan.search.gram.angles import LIMIT, RIGHT_ANGLE, WILD, angles_of, any_hit


def compiled(function):
    dispatcher = entry(function)
    dispatcher._cache = NullCache()
    return dispatcher


def angle_errors(cosines, exact):
    @compiled
    def convert(cosines, out):
        for start in range(0, len(cosines), LANES):
            store(start_of(out), start, angles_of(load(start_of(cosines), start)))

    out = np.empty(len(exact), np.int16)
    convert(cosines, out)
    return out, np.abs(out - (exact / (np.pi / 2) - 1) * RIGHT_ANGLE)


ANGLES = np.concatenate([np.linspace(0, np.pi, 1 << 20), np.geomspace(1e-9, 1e-2, 1 << 16)])


def test_angles_are_within_the_error_that_the_limit_allows():
    assert angle_errors(np.cos(ANGLES), ANGLES)[1].max() < 0.6


def test_angles_from_single_precision_are_within_it_unless_they_are_wild():
    angles, errors = angle_errors(np.cos(ANGLES).astype(np.float32), ANGLES)
    assert 3 * errors[np.abs(angles) < WILD].max() < RIGHT_ANGLE - LIMIT
    assert errors.max() + 2 < RIGHT_ANGLE - WILD  # so a nearly parallel pair improves only beside a wild one


def test_logarithms_are_right_to_rounding():
    @compiled
    def logs(values, out):
        for start in range(0, len(values), LANES):
            store(start_of(out), start, logarithm(load(start_of(values), start)))

    values = np.concatenate([np.geomspace(1e-300, 1e300, 1 << 14), np.linspace(0.4, 2.5, 1 << 14)])
    out = np.empty(len(values))
    logs(values, out)
    np.testing.assert_allclose(out, np.log(values), rtol=1e-15)


def test_the_scan_compiles_to_vector_instructions():
    @compiled
    def scan(rows, own, signed):
        return any_hit(start_of(rows), start_of(own), 0, load(start_of(own), 0), signed, False)

    rows, own = np.zeros(1024, np.int16), np.zeros(32, np.int16)
    assert not scan(rows, own, False)
    rows[500], own[15] = -RIGHT_ANGLE, 5
    assert scan(rows, own, True)
    assert not scan(rows, own, False)
    assembly = scan.inspect_asm(scan.signatures[0])
    assert re.search(r"pmaxsw|smax\S*\s+v\d+", assembly)  # the packed 16-bit maximum of x86, or of Arm


@apart("test")
def _halves(number: int, out: Reals) -> tuple[int, float]:
    out[0] = number
    return number // 2, number / 2


def test_a_kernel_compiled_apart_is_called_through_its_place():
    @compiled
    def call(number, out):
        return _halves(number, start_of(out))

    @compiled
    def load_group():
        link("test")

    call.compile("(int64, float64[::1])")  # before the kernel has any code
    load_group()
    out = np.zeros(1)
    assert (call(7, out), out[0]) == ((3, 3.5), 7)

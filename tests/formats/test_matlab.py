"""What SciPy cannot write is put together here from the format's elements."""

import struct

import numpy as np
import pytest
import scipy.io

from nearspan.formats import ReadLimits, UnreadableFile

HEADER = b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM"
CLASS_AND_TYPE = {"float64": (6, 9), "uint8": (9, 2), "uint32": (13, 6), "uint64": (15, 13)}
CELL, STRUCT, OBJECT = 1, 2, 17


def element(kind, data):
    return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)


def variable(name, kind, shape, content):
    size = element(5, struct.pack("<2i", *shape)) if shape else b""
    return element(14, element(6, struct.pack("<II", kind, 0)) + size + element(1, name) + content)


def numbers(values, dtype, name=b""):
    values = np.array(values, dtype).reshape(len(values), -1)
    kind, data_type = CLASS_AND_TYPE[dtype]
    return variable(name, kind, values.shape, element(data_type, values.tobytes("F")))


def matlab_object(name, kind, content):
    return variable(name, OBJECT, None, element(1, b"MCOS") + element(1, kind) + content)


def reference(name, kind, number):
    return matlab_object(name, kind, numbers([0xDD000000, 2, 1, 1, number, 1], "uint32"))


def objects(*string_arrays):
    """The nameless last variable: a directory, and each string array's words."""
    count = len(string_arrays)
    properties = [0, 0, *(word for cell in range(count) for word in (1, 1, 1, cell))]
    table = [0] * 6 + [word for number in range(1, count + 1) for word in (1, 0, 0, number, 0, number)]
    cells = [
        numbers([4, 2, 40, 40, 40 + 4 * len(properties), *[0] * 5, *properties, *table], "uint32"),
        element(14, b""),
    ]
    for texts in string_arrays:
        units = "".join(texts).encode("utf-16-le")
        words = np.frombuffer(units + bytes(-len(units) % 8), "<u8").tolist()
        cells.append(numbers([1, 2, len(texts), 1, *map(len, texts), *words], "uint64"))
    wrapper = matlab_object(b"", b"FileWrapper__", variable(b"", CELL, (len(cells), 1), b"".join(cells)))
    fields = element(5, struct.pack("<i", 5)) + element(1, b"MCOS\0")
    return numbers(list(b"\0\1IM\0\0\0\0" + variable(b"", STRUCT, (1, 1), fields + wrapper)), "uint8")


POINTS = numbers([[1, 2], [4, 3]], "float64", b"points")


@pytest.mark.parametrize("limits", [None, ReadLimits(10**6)])
def test_string_arrays_are_names(limits, write, points):
    names = reference(b"labels", b"string", 1) + reference(b"groups", b"string", 2) + reference(b"when", b"datetime", 3)
    table = points(write(HEADER + POINTS + names + objects(["oak", "café"], ["tree", ""]), "a.mat"), limits)
    assert (table.values.tolist(), table.labels, table.groups) == ([[1, 2], [4, 3]], ("oak", "café"), ("tree", ""))


def test_names_in_another_kind_of_object_are_never_dropped(write, points):
    with pytest.raises(UnreadableFile, match=r"'labels' is an object.*cellstr"):
        points(write(HEADER + POINTS + reference(b"labels", b"categorical", 1) + objects(), "a.mat"))


@pytest.mark.parametrize("shape", [(4, 1), (1, 4), (1, 2, 2)])
@pytest.mark.parametrize("version", ["4", "5"])
def test_an_array_keeps_its_shape(shape, version, tmp_path, points):
    shape = shape[-2:] if version == "4" else shape
    scipy.io.savemat(tmp_path / "a.mat", {"a": np.arange(4.0).reshape(shape), "gain": 2.0}, format=version)
    assert points(tmp_path / "a.mat").values.tolist() == np.arange(4).reshape(-1, shape[-1]).tolist()


@pytest.mark.parametrize("way", ["row", "column"])
def test_names_may_be_a_row_or_a_column(way, tmp_path, points):
    scipy.io.savemat(tmp_path / "a.mat", {"a": np.eye(2, 3), "wl": [4, 5, 6], "labels": [7, 8]}, oned_as=way)
    table = points(tmp_path / "a.mat", dimension_column="wl")
    assert (table.labels, table.dimensions, table.dimensions.axis) == (("7", "8"), ("4", "5", "6"), "wl")

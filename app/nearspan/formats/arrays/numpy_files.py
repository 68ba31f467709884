"""npy and npz files. Nothing is unpickled."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from nearspan.core.dimensions import Dimensions
from nearspan.formats import axes
from nearspan.formats.arrays import matrix
from nearspan.formats.arrays.matrix import TEXT_OPTIONS, Matrix
from nearspan.formats.arrays.stored import open_npy
from nearspan.formats.errors import UnreadableFile
from nearspan.formats.model import Reading
from nearspan.formats.pieces import Contents, Request


@contextmanager
def read_npy(request: Request) -> Iterator[Contents]:
    request.refuse(["key", *TEXT_OPTIONS], "to an npy file")
    path = request.source.path
    with path.open("rb") as file, ExitStack() as stack:
        yield matrix.contents(Matrix(open_npy(file, path.stat().st_size), Reading(format="npy")), request, stack)


@contextmanager
def read_npz(request: Request) -> Iterator[Contents]:
    request.refuse(TEXT_OPTIONS, "to an npz file")
    with zipfile.ZipFile(request.source.path) as archive, ExitStack() as stack:
        members = {info.filename[:-4]: info for info in archive.infolist() if info.filename.endswith(".npy")}
        request.limits.check_bytes(sum(info.file_size for info in members.values()))
        shapes = {}
        for name, info in members.items():
            with archive.open(info) as member:
                array = open_npy(member, info.file_size)
            if array.dtype.kind in "biuf":
                shapes[name] = array.shape
        key = matrix.choose_array(request, shapes, list(members))
        keys = matrix.name_keys(request, key, list(members))
        axis = None if "dimensions" in keys else _axis_beside(key, shapes, request)
        keys |= {"dimensions": axis} if axis else {}
        arrays = {
            what: open_npy(stack.enter_context(archive.open(members[name])), members[name].file_size)
            for what, name in {"values": key, **keys}.items()
        }
        for what, name in keys.items():
            if len(arrays[what].shape) == 2 and arrays[what].shape[0] == 1:  # as MATLAB keeps a list
                arrays[what] = arrays[what].transpose()
            if arrays[what].dtype.hasobject:
                raise UnreadableFile(f"The array {name!r} is pickled, which is unsafe to read. Save it as dtype str.")
            if arrays[what].dtype.kind == "V":
                raise UnreadableFile(f"{name!r} is an object or a record. Save it as text, as MATLAB's cellstr does.")
        reading = Reading(format="npz", key=key, label_column=keys.get("labels"), group_column=keys.get("groups"))
        values = arrays.pop("values")
        contents = matrix.contents(Matrix(values, reading, dict(arrays), described="points" in members), request, stack)
        if keys.get("dimensions") == "dimensions" and len(contents.dimensions or ()) == arrays["dimensions"].shape[0]:
            contents.dimensions = Dimensions.restore(contents.dimensions, dict(_declared(archive, members, request)))
        elif axis and contents.dimensions:
            contents.dimensions.axis, reading.dimension_columns = axis.rpartition(".")[2], [axis]
        yield contents


def _axis_beside(key: str, shapes: dict[str, tuple[int, ...]], request: Request) -> str | None:
    """The array, such as `wavelengths`, that has a place for each dimension of the array `key`."""
    options, shape = request.options, shapes.get(key)
    if not shape or options.dimension_column is not None or options.has_header:
        return None
    d = shape[0 if options.layout == "columns" else -1]
    for name, its_shape in shapes.items():
        word = name.rpartition(".")[2]
        is_axis = axes.is_sure_axis(word) or (axes.is_plain_axis(word) and shape.count(d) == 1)
        if name != key and is_axis and axes.is_physical(word) and its_shape in ((d,), (d, 1), (1, d)):
            return name
    return None


def _declared(
    archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo], request: Request
) -> Iterator[tuple[str, Any]]:
    """What arrays such as `dimension_unit` say of the `dimensions`, as a dataset's download has them."""
    for name in ("axis", "unit", "widths", "columns"):
        if (info := members.get(f"dimension_{name}")) is not None:
            request.check_names(info.file_size, 0)
            with archive.open(info) as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
            yield (
                name,
                array.tolist() if name == "columns" else array.ravel() if name == "widths" else str(array.item()),
            )

"""Workbooks, Parquet, JSON, NumPy and MATLAB files."""

import datetime
import gzip
import io
import json
import pickle
import random
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal
from pyarrow import parquet

from nearspan import NearspanError, formats
from nearspan.errors import InvalidOption, LimitExceeded
from nearspan.formats import AmbiguousFile, BadValue, ReadLimits, UnreadableFile

VALUES = np.random.default_rng(1).normal(size=(4, 3)).round(6)
LABELS, DIMENSIONS = ("a", "bb", "NA", "é"), ("x", "y", "z")
FRAME = pd.DataFrame(VALUES, pd.Index(LABELS, name="name"), DIMENSIONS)
NAMED = {"points": VALUES, "labels": LABELS, "dimensions": DIMENSIONS}
CELLS = NAMED | {"labels": np.array(LABELS, object)}

WRITERS = {
    "a.xlsx": FRAME.to_excel,
    "offset.xlsx": lambda path: FRAME.to_excel(path, startrow=3, startcol=2),
    "a.parquet": FRAME.to_parquet,
    "column.parquet": lambda path: FRAME.reset_index().set_index(pd.Index([7, 3, 9, 1])).to_parquet(path),
    "a.npz": lambda path: np.savez(path, **NAMED),
    "packed.npz": lambda path: np.savez_compressed(path, **NAMED | {"points": np.asfortranarray(VALUES)}),
    "a.mat": lambda path: scipy.io.savemat(path, CELLS),
    "packed.mat": lambda path: scipy.io.savemat(path, NAMED, do_compression=True),
    "a.json": lambda path: path.write_text(json.dumps(NAMED | {"points": VALUES.tolist()})),
    "text.json": lambda path: path.write_text(json.dumps(NAMED | {"points": VALUES.astype(str).tolist()})),
    "records.json": lambda path: FRAME.reset_index().to_json(path, orient="records"),
    "split.json": lambda path: FRAME.to_json(path, orient="split"),
    "a.jsonl": lambda path: FRAME.reset_index().to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(name, tmp_path, points, vectors):
    WRITERS[name](tmp_path / name)
    upload = formats.Source((tmp_path / name).rename(tmp_path / "stored"), name)
    for table in (formats.read_points(upload, limits=ReadLimits(10**6, 4, 3)), formats.read_vectors(upload)):
        assert_array_equal(table.values, VALUES)
        assert (table.labels, table.dimensions) == (LABELS, DIMENSIONS)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_short_is_refused(name, tmp_path, write, points):
    WRITERS[name](tmp_path / name)
    content = (tmp_path / name).read_bytes()
    with pytest.raises(UnreadableFile):
        points(write(content[: len(content) * 3 // 5], name))


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.npz", "records.json"])
def test_damage_raises_only_our_errors(name, tmp_path, write, points):
    WRITERS[name](tmp_path / name)
    content, chance, refused = (tmp_path / name).read_bytes(), random.Random(0), 0
    for _ in range(150):
        damaged = bytearray(content)
        damaged[chance.randrange(len(content))] = chance.randrange(256)
        try:
            points(write(damaged, name), ReadLimits(10**6))
        except NearspanError:
            refused += 1
    assert refused > 10


def test_a_matlab_file_that_crashes_scipy_is_refused(tmp_path, write, points):
    scipy.io.savemat(tmp_path / "a.mat", {"a": VALUES})
    content = bytearray((tmp_path / "a.mat").read_bytes())
    content[-VALUES.nbytes - 8] = 0  # the type of the data
    with pytest.raises(UnreadableFile, match="damaged"):
        points(write(content, "a.mat"))


def test_matlab_structs_sparse_matrices_and_version_7_3(tmp_path, write, points):
    scipy.io.savemat(tmp_path / "a.mat", {"s": {"m": VALUES}, "thin": scipy.sparse.csc_matrix(VALUES)})
    assert_array_equal(points(tmp_path / "a.mat", key="s.m").values, VALUES)
    assert_array_equal(points(tmp_path / "a.mat", key="thin", layout="columns").values, VALUES.T)
    with pytest.raises(UnreadableFile, match="-v7"):
        points(write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400), "b.mat"))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f8", ">f4", "<i2", "?"])
@pytest.mark.parametrize("shape", [(7,), (9_000, 40), (30, 200, 120)])
def test_npy_in_any_order_and_type(shape, dtype, order, tmp_path):
    array = np.asarray(np.random.default_rng(0).integers(0, 99, shape), dtype, order)
    np.save(tmp_path / "a.npy", array)
    source = formats.local_source(tmp_path / "a.npy")
    chunks = list(formats.stream_vectors(source, rows=1_000))
    assert_array_equal(np.concatenate([chunk.values for chunk in chunks]), array.reshape(-1, shape[-1]))
    assert chunks[0].values.dtype == (np.float32 if dtype == ">f4" else np.float64)
    assert chunks[0].image == (formats.Image(30, 200) if len(shape) == 3 else None)
    if len(shape) == 2:
        assert_array_equal(formats.read_points(source, formats.ReadOptions(layout="columns")).values, array.T)


def test_an_axis_in_an_array_is_asked_about(tmp_path, points):
    spectra = np.random.default_rng(0).random((3, 10))
    np.save(tmp_path / "a.npy", np.vstack([np.arange(400, 500, 10), spectra]))
    with pytest.raises(AmbiguousFile, match="has_header"):
        points(tmp_path / "a.npy")
    table = points(tmp_path / "a.npy", has_header=True, ignore_columns=[0])
    assert_array_equal(table.values, spectra[:, 1:])
    assert table.dimensions[:2] == ("410", "420")


def test_arrays_are_chosen_by_role_or_by_key(tmp_path, points, vectors):
    np.savez(tmp_path / "a.npz", **NAMED, queries=2 * VALUES)
    assert points(tmp_path / "a.npz").labels == LABELS
    assert_array_equal(vectors(tmp_path / "a.npz").values, 2 * VALUES)
    assert vectors(tmp_path / "a.npz").labels is None
    np.savez(tmp_path / "b.npz", A=VALUES, B=2 * VALUES, kinds=LABELS)
    with pytest.raises(AmbiguousFile, match="Set key to one of 'A', 'B'"):
        points(tmp_path / "b.npz")
    with pytest.raises(InvalidOption, match="no array 'C'"):
        points(tmp_path / "b.npz", key="C")
    assert points(tmp_path / "b.npz", key="B", group_column="kinds").groups == LABELS


def test_nothing_is_unpickled(tmp_path, points, monkeypatch):
    np.save(tmp_path / "a.npy", VALUES.astype(object))
    np.savez(tmp_path / "a.npz", **CELLS)
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("unpickled"))
    with pytest.raises(UnreadableFile, match="not real numbers"):
        points(tmp_path / "a.npy")
    with pytest.raises(UnreadableFile, match="pickled"):
        points(tmp_path / "a.npz")


def test_an_infinite_vector_has_no_data(tmp_path, points, vectors):
    np.save(tmp_path / "a.npy", [[1, np.inf], [2, np.nan], [-1.7e308, 3]])
    assert_array_equal(vectors(tmp_path / "a.npy").values, [[np.nan] * 2, [2, np.nan], [np.nan] * 2])
    with pytest.raises(BadValue, match="row 0, column 1 is infinite"):
        points(tmp_path / "a.npy")


def test_sheets_dates_and_errors_in_a_workbook(tmp_path, points):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for title, cell in (("good", 2), ("bad", "#DIV/0!")):
        sheet = book.create_sheet(title)
        for row in (["day", 450, 550], [datetime.datetime(2024, 1, 2), 1.5, cell], [datetime.date(2024, 1, 3), 3, "4"]):
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(AmbiguousFile, match=r"one of 'good', 'bad'\."):
        points(tmp_path / "a.xlsx")
    table = points(tmp_path / "a.xlsx", key="good", has_header=True)
    assert table.values.tolist() == [[1.5, 2], [3, 4]]
    assert (table.labels, table.dimensions) == (("2024-01-02", "2024-01-03"), ("450", "550"))
    with pytest.raises(BadValue, match="'#DIV/0!' in row 2"):
        points(tmp_path / "a.xlsx", key="bad", has_header=True)


def test_parquet_lists_nulls_and_numbers_as_text(tmp_path, vectors):
    lists = pa.array([[1, 2], None, [3], [4, None]], pa.list_(pa.float32()))
    parquet.write_table(pa.table({"id": [5, 6, 7, 8], "embedding": lists}), tmp_path / "a.parquet")
    table = vectors(tmp_path / "a.parquet", ReadLimits(10**6))
    assert_array_equal(table.values, [[1, 2], [np.nan] * 2, [np.nan] * 2, [4, np.nan]])
    assert (table.labels, table.dimensions, table.reading.bad_vectors) == (("5", "6", "7", "8"), None, 1)
    parquet.write_table(pa.table({"x": [1, 2], "y": ["0.5", "1.5"]}), tmp_path / "b.parquet")
    with pytest.raises(AmbiguousFile, match="'y' holds numbers stored as text"):
        vectors(tmp_path / "b.parquet")


def test_parquet_options_reach_the_items_of_lists(tmp_path, points):
    columns = {"a": [[1.5, 2.5, 3.5], [4.5, 5.5, 6.5]], "x": [0.1, 0.2], "b": [[7, 70], [8, 80]], "y": [0.3, 0.4]}
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    table = points(tmp_path / "a.parquet", ignore_columns=["a[1]", "x"], label_column="b[0]")
    assert (table.labels, table.dimensions) == (("7", "8"), ("a[0]", "a[2]", "b[1]", "y"))
    assert table.values.tolist() == [[1.5, 3.5, 70, 0.3], [4.5, 6.5, 80, 0.4]]


@pytest.mark.parametrize("kind", ["tensor", pa.list_view(pa.float64()), pa.large_list_view(pa.float64())])
def test_parquet_tensors_and_list_views(kind, tmp_path, points):
    column = (
        pa.FixedShapeTensorArray.from_numpy_ndarray(VALUES) if kind == "tensor" else pa.array(VALUES.tolist(), kind)
    )
    try:
        parquet.write_table(pa.table({"name": LABELS, "embedding": column}), tmp_path / "a.parquet")
    except pa.ArrowNotImplementedError:
        pytest.skip("this pyarrow cannot write list views")
    assert_array_equal(points(tmp_path / "a.parquet", ReadLimits(10**6)).values, VALUES)


def test_parquet_nanoseconds_without_pandas(tmp_path):
    days, ticks = (pa.array([0, step], pa.timestamp("ns")) for step in (86_400 * 10**9, 1))
    parquet.write_table(pa.table({"day": days, "tick": ticks, "x": [0.5, 2]}), tmp_path / "a.parquet")
    script = """
import pathlib, sys
sys.modules["pandas"] = None
from nearspan import formats
for column in ("day", "tick"):
    source = formats.local_source(pathlib.Path(sys.argv[1]))
    print(formats.read_points(source, formats.ReadOptions(label_column=column)).labels[1])
"""
    labels = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.parquet"], text=True)
    assert labels.splitlines() == ["1970-01-02", "1970-01-01 00:00:00.000000001"]


def test_half_a_character_in_a_label_is_escaped(tmp_path, write, points):
    np.savez(tmp_path / "a.npz", points=[[1.0]], labels=["a\ud800"])
    for path in (tmp_path / "a.npz", write('{"name": "a\\ud800", "x": 1}', "a.jsonl")):
        assert points(path).labels == ("a\\ud800",)


def test_long_parquet_row_groups(tmp_path, vectors):
    frame = pd.DataFrame(np.random.default_rng(0).random((50_000, 11)), columns=[f"b.{i}" for i in range(11)])
    labels = [f"class {row % 7}" for row in range(len(frame))]
    frame.assign(b=pd.Categorical(labels)).to_parquet(tmp_path / "a.parquet", row_group_size=35_000)
    table = vectors(tmp_path / "a.parquet")
    assert_array_equal(table.values, frame)
    assert list(table.labels) == labels


def test_json_shapes(write, points, vectors):
    assert vectors(write("[1, 2.5, 3]", "a.json")).values.tolist() == [[1, 2.5, 3]]
    assert points(write("[[1, 2, 3], [4, 5, 6]]", "a.json")).values.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert points(write('[{"id": "a", "v": [1, 2]}]', "a.json")).values.tolist() == [[1, 2]]
    with pytest.raises(BadValue, match="Row 1 has 1 fields"):
        points(write("[[1, 2], [3]]", "a.json"))
    mixed = '{"vectors": [[1, 2], [3, "x"], [5, 6]], "labels": ["a", "b", "c"]}'
    assert_array_equal(vectors(write(mixed, "a.json")).values, [[1, 2], [np.nan] * 2, [5, 6]])
    path = write('{"a": [5, 2], "b": [3, 4]}', "a.json")
    with pytest.raises(AmbiguousFile, match="layout"):
        points(path)
    assert points(path, layout="columns").values.tolist() == [[5, 2], [3, 4]]


def _far_cells(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["CV900000"] = 1, 2
    book.save(path)


def _claim(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**3)})
    path.write_bytes(header.getvalue())


ZEROS = np.zeros((100_000, 5))
SMALL_BUT_HUGE = {
    "a.npz": lambda path: np.savez_compressed(path, ZEROS),
    "a.mat": lambda path: scipy.io.savemat(path, {"a": ZEROS}, do_compression=True),
    "sparse.mat": lambda path: scipy.io.savemat(path, {"a": scipy.sparse.csc_matrix((10**8, 100))}),
    "a.parquet": lambda path: pd.DataFrame(ZEROS).to_parquet(path),
    "list.parquet": lambda path: parquet.write_table(pa.table({"a": [ZEROS.ravel()]}), path),
    "a.xlsx": _far_cells,
    "short rows.csv": lambda path: path.write_text("1," * 999 + "1\n" + ("2," * 999 + "2\n") * 99 + "3\n" * 9_000),
}


@pytest.mark.parametrize("name", SMALL_BUT_HUGE)
def test_a_small_file_that_unpacks_past_the_limit_is_refused(name, tmp_path, vectors):
    SMALL_BUT_HUGE[name](tmp_path / name)
    assert (tmp_path / name).stat().st_size < 10**6
    with pytest.raises(LimitExceeded, match="above the limit of 1,000,000"):
        vectors(tmp_path / name, ReadLimits(10**6))


def test_a_header_that_claims_terabytes_allocates_nothing(tmp_path, points):
    _claim(tmp_path / "a.npy")
    with pytest.raises(UnreadableFile, match="cut short"):
        points(tmp_path / "a.npy")


def test_other_files_are_named_for_what_they_are(tmp_path, write, points):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "1,2")
    for path, words in (
        (tmp_path / "a.zip", "Unpack it"),
        (tmp_path / "absent.csv", "does not exist"),
        (write(b"\xd0\xcf\x11\xe0rest", "a.xls"), "Save it as plain xlsx"),
        (write("1,2\n", "a.npy"), "correct its extension"),
        (write(bytes(16), "a.sli"), "two files"),
        (write(b"CDF\x01" + bytes(99), "a.nc"), "NetCDF file.*gdal_translate"),
        (write(b"\x89HDF\r\n\x1a\n" + bytes(99), "b.nc"), "HDF5 or NetCDF-4"),
        (write(pickle.dumps([1]), "a.pkl"), "pickle"),
        (write(gzip.compress(b"1,2"), "a.csv.gz"), "gzip.*Unpack"),
        (write(b"as7" + VALUES.astype("f4").tobytes() + bytes(40) + b"!", "a.asd"), "binary file.*Export it as text"),
    ):
        with pytest.raises(UnreadableFile, match=words):
            points(path)

"""Small files that would unpack to gigabytes are refused under the service's own limits, in little memory."""

import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from openpyxl.styles import Font
from pyarrow import parquet

from nearspan.errors import LimitExceeded
from nearspan.formats import ReadLimits

READ = """
import pathlib, re, sys
from nearspan import errors, formats
limits = formats.ReadLimits(8 << 30, 10**7, 10**5, 8 << 30)
try:
    formats.read_points(formats.Source(pathlib.Path(sys.argv[1]), sys.argv[1]), limits=limits)
except errors.LimitExceeded:
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def _one_long_label(path, rows=500_000, **options):
    labels = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["x" * 10_000])
    parquet.write_table(pa.table({"name": labels, "a": np.ones(rows), "b": np.ones(rows)}), path, **options)


def _many_zeros(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("a.npy", "w") as file,
    ):
        np.lib.format.write_array_header_1_0(file, {"descr": "|i1", "fortran_order": False, "shape": (9_000_000, 40)})
        for _ in range(90):
            file.write(bytes(4_000_000))


def _workbook(path, rows=([1, 2], [4, 3]), **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
        book.active[place].font = Font(bold=True)
    book.save(path)


def _one_shared_text(path):
    _workbook(path, [["x" * 32_000, 1]])
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    rows = "".join(f'<row><c r="A{row}" t="s"><v>0</v></c><c r="B{row}"><v>1</v></c></row>' for row in range(1, 30_000))
    parts["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
    parts["xl/sharedStrings.xml"] = f"<sst><si><t>{'x' * 32_000}</t></si></sst>"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)


WRITERS = {
    "dictionary.parquet": _one_long_label,
    "string.parquet": lambda path: _one_long_label(path, store_schema=False),
    "zeros.npz": _many_zeros,
    "stray.xlsx": lambda path: _workbook(path, Z1048576=1),
    "shared.xlsx": _one_shared_text,
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("name", WRITERS)
def test_refused_before_the_memory_is_spent(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert (tmp_path / name).stat().st_size < 2 * 10**6
    assert int(subprocess.check_output([sys.executable, "-c", READ, tmp_path / name])) < 400_000


@pytest.mark.parametrize("limits", [None, ReadLimits(8 << 30)])
def test_a_far_cell_counts_only_if_it_is_filled(limits, tmp_path, points):
    _workbook(tmp_path / "a.xlsx", Z1048576=None)
    assert points(tmp_path / "a.xlsx", limits).values.tolist() == [[1, 2], [4, 3]]
    _workbook(tmp_path / "a.xlsx", Z1048576="x")
    with pytest.raises(LimitExceeded, match="Z1048576"):
        points(tmp_path / "a.xlsx", limits)

"""A stream's memory, mapped pages and the libraries' own included, does not grow with the file's length."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
import rasterio
from pyarrow import csv, parquet

D = 24
PEAK = """
import pathlib, re, sys
from nearspan import formats
count = sum(len(chunk.values) for chunk in formats.stream_vectors(formats.local_source(pathlib.Path(sys.argv[1]))))
print(count, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def _table(values):
    return pa.table(list(values.T), [f"b{column}" for column in range(D)])


def _envi(path, values):
    values.T.tofile(path)
    header = f"ENVI\nsamples = 1000\nlines = {len(values) // 1000}\nbands = {D}\ndata type = 5\ninterleave = bsq\n"
    header += "byte order = 0\n"
    path.with_suffix(".hdr").write_text(header)


def _geotiff(path, values):
    cube = values.T.reshape(D, 250, -1)
    place = {"transform": rasterio.Affine.scale(30, -30), "tiled": True, "blockxsize": 128, "blockysize": 128}
    with rasterio.open(path, "w", "GTiff", cube.shape[2], 250, D, dtype="float64", **place) as file:
        file.write(cube)


WRITERS = {
    "a.csv": lambda path, values: csv.write_csv(_table((values * 1e6).astype(int)), path),
    "a.parquet": lambda path, values: parquet.write_table(_table(values), path),
    "a.npy": np.save,
    "a.npz": lambda path, values: np.savez(path, np.asfortranarray(values)),
    "a.bsq": _envi,
    "a.tif": _geotiff,
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("name", WRITERS)
def test_a_million_vectors_take_the_memory_of_100_000(name, tmp_path):
    peaks = []
    for m in (100_000, 1_000_000):
        WRITERS[name](tmp_path / name, np.random.default_rng(0).random((m, D)))
        count, peak = map(int, subprocess.check_output([sys.executable, "-c", PEAK, tmp_path / name]).split())
        assert count == m
        peaks.append(peak)
    (tmp_path / name).unlink()
    assert peaks[1] < 1.2 * peaks[0]

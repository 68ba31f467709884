"""Time each reader and writer beside the bare library call under it: `python -m benchmarks.files [ROWS...]`."""

import json
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import python_calamine
import rasterio
import scipy.io

from nearspan import Fits, formats

D = 100
SLOW_ROWS = 20_000  # writing a larger workbook takes minutes


def processor_time() -> float:
    """With that of child processes, in which .mat files are read."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds(work: Callable[[], object]) -> float:
    """The least processor time of up to five runs."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 1:
        start = processor_time()
        work()
        times.append(processor_time() - start)
    return min(times)


def samples(folder: Path, m: int) -> dict[str, Callable[[Path], object]]:
    """Write m labelled vectors in each format. Gives each file's name and the bare call that parses it."""
    values = np.random.default_rng(0).random((m, D)).round(5)
    labels, names = [f"v{row}" for row in range(m)], [f"b{column}" for column in range(D)]
    table = pa.table([labels, *values.T], ["name", *names])
    pa.csv.write_csv(table, folder / "a.csv")
    pa.parquet.write_table(table, folder / "a.parquet")
    np.save(folder / "a.npy", values)
    np.savez_compressed(folder / "a.npz", vectors=values)
    scipy.io.savemat(folder / "a.mat", {"vectors": values}, do_compression=True)
    (folder / "a.json").write_text(json.dumps(values.tolist()))
    values.T.tofile(folder / "a.bsq")
    header = f"ENVI\nsamples = 100\nlines = {m // 100}\nbands = {D}\ndata type = 5\ninterleave = bsq\n"
    (folder / "a.hdr").write_text(header + "byte order = 0\n")
    bare: dict[str, Callable[[Path], object]] = {
        "a.csv": lambda path: pa.csv.read_csv(path, pa.csv.ReadOptions(use_threads=False)),
        "a.parquet": lambda path: pa.parquet.ParquetFile(path).read(use_threads=False),
        "a.npy": np.load,
        "a.npz": lambda path: np.load(path)["vectors"],
        "a.mat": scipy.io.loadmat,
        "a.json": lambda path: np.array(json.loads(path.read_bytes())),
        "a.bsq": lambda path: np.fromfile(path).reshape(D, m).T.copy(),
    }
    place = {"transform": rasterio.Affine.scale(30, -30), "interleave": "band"}
    with rasterio.open(folder / "b.tif", "w", "GTiff", 100, m // 100, D, dtype="float64", **place) as image:
        image.write(values.T.reshape(D, -1, 100))
    bare["b.tif"] = lambda path: rasterio.open(path).read().reshape(D, m).T.copy()
    if m <= SLOW_ROWS:
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in [["name", *names], *([label, *row] for label, row in zip(labels, values.tolist(), strict=True))]:
            sheet.append(row)
        book.save(folder / "a.xlsx")
        bare["a.xlsx"] = lambda path: (
            python_calamine.load_workbook(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
        )
    return bare


def some_fits(m: int) -> Fits:
    random = np.random.default_rng(0)
    indices = random.integers(0, 500, (m, 3))
    labels = np.array([f"point {index}" for index in range(500)], object)[indices]
    names = tuple(f"v{row}" for row in range(m))
    distance = random.random(m)
    return Fits(
        indices,
        random.random((m, 3)),
        distance,
        distance,
        np.full(m, "optimal"),
        labels,
        vector_labels=names,
        rmse=distance,
        cosine=distance,
        objective=distance,
    )


def report(folder: Path, m: int) -> None:
    for name, bare in samples(folder, m).items():
        path = folder / name
        ours = seconds(lambda path=path: formats.read_vectors(formats.local_source(path)))
        theirs = seconds(lambda path=path, bare=bare: bare(path))
        print(f"| read {path.suffix} | {m:,} | {ours * 1e3:.1f} ms | {theirs * 1e3:.1f} ms |")
    fits = some_fits(m)
    for form in ("csv", "parquet", "npz"):
        ours = seconds(lambda form=form: formats.write_fits(folder / "out", form, [fits]))
        print(f"| write .{form} | {m:,} | {ours * 1e3:.1f} ms | |")


def main(sizes: list[int]) -> None:
    print(f"| Step | Vectors of {D} | nearspan | The bare library |\n| --- | --- | --- | --- |")
    for m in sizes or (100, 10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            report(Path(folder), m)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]])

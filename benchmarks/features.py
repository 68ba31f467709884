"""Each feature through the library, `fit`, HTTP and a batch, at a usual size and at ten times that; and large JSON."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
from pyarrow import csv

from benchmarks.service_common import Connection, cluster, processor_seconds, settle
from benchmarks.timing import duration, heading, row, timed
from benchmarks.workloads import mixtures, read
from nearspan import Index
from nearspan.library import first_pass
from tests.service.api.calls import WAIT, npy, ok, upload

Call = Callable[[], object]
_CUBE = "ENVI\nsamples = 100\nlines = {}\nbands = {}\ndata type = 5\ninterleave = bip\nbyte order = 0\n"


@dataclass(frozen=True)
class Feature:
    name: str
    options: dict = field(default_factory=dict)
    data: str = "samson"
    family: str = "simplex"
    usual: int = 2000
    """Vectors."""
    form: str = "npy"
    """Of the vectors' file: npy, a cube, or CSV on a finer grid than the points'."""
    select: int | None = None


FEATURES = (
    Feature("Plain"),
    Feature("Resampling, from CSV", form="csv"),
    Feature("A cube, to maps", form="cube"),
    Feature("Counts, cone, 3", {"k": 3, "loss": "counts"}, "cosmic_pcawg", "cone", 100),
    Feature("`criterion`, 3", {"k": 3, "criterion": "bic"}),
    Feature("`uncertainty`", {"uncertainty": True}, usual=500),
    Feature("`select` 3, then fit", select=3),
    Feature("`select` 6, to its time limit", select=6),
    Feature("Bounds", {"min_weight": 0.1, "max_weight": 0.8}),
    Feature("`ridge`", {"ridge": 0.01}),
)


def table(seed: int) -> None:
    """Simplices of two samson spectra, unless a row says otherwise. A cell is real time / all processes' time."""
    rng = np.random.default_rng(seed)
    heading("Feature", "Vectors", "Library", "`nearspan fit`", "HTTP", "Batch job")
    with tempfile.TemporaryDirectory() as folder, cluster() as running:
        settle(api := running.api())
        for number, feature in enumerate(FEATURES):
            data = read(feature.data)
            vectors = rng.choice(data["queries"], 10 * feature.usual).astype(np.float64)
            calls = partial(_calls, feature, Path(folder), api, f"set{number}", data["points"].astype(np.float64))
            for m in (feature.usual, len(vectors)):
                library, fit, http, batch = calls(vectors[:m])
                for call in (library, http, batch) if m == feature.usual else ():  # which load what they need
                    call()
                row(feature.name, f"{m:,}", *(_cost(api, call) for call in (library, fit, http, batch)))
        points = read("earthlib")["points"].astype(np.float64)
        for n in (300, 3000):
            library, http = _changes(api, points[:n], points[-20:])
            row(f"Changing 20 of {n:,} points", "", _cost(api, library), "", _cost(api, http), "")
        for m in (2000, 20_000):
            form = {"files": {"file": ("v.npy", npy(rng.choice(points, m)))}, "data": {"role": "vectors"}}
            row(
                "Preview",
                f"{m:,}",
                "",
                "",
                _cost(api, lambda form=form: ok(api.client.post("/v1/preview", **form))),
                "",
            )


def large_json(seed: int) -> None:
    """Cones of two among 700 earthlib spectra, the cheapest search, in real time. The numbers have 17 digits."""
    rng = np.random.default_rng(seed)
    points = rng.choice(read("earthlib")["points"], 700, replace=False).astype(np.float64)
    index, path = Index(points), "/v1/datasets/earth/query/cone"
    heading("Vectors", "Library, one thread", "HTTP from a bare socket", "From httpx")
    with cluster() as running:
        settle(api := running.api())
        upload(api.client, "earth", points)
        for m in (500, 30_000):
            vectors = mixtures(points, m, 2, rng)
            body = _json(vectors=vectors, k=2, time_limit=None)
            library = timed(partial(index.query, vectors, 2, "cone", threads=1, time_limit=None))[0]
            sends = Connection(api).prepare("POST", path, body), partial(api.client.post, path, content=body)
            times = [timed(send, 3.0)[0] for send in sends]
            row(f"{m:,}", duration(library), *(f"{duration(each)}, {each / library:.1f}x" for each in times))


def _json(**fields: object) -> bytes:
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)


def _cost(api, call: Call) -> str:
    def clocks() -> np.ndarray:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime])

    server, began = processor_seconds(api), clocks()
    call()
    real, own = clocks() - began
    return f"{1e3 * real:,.0f} / {1e3 * (own + processor_seconds(api) - server):,.0f}"


def _write_csv(path: Path, values: np.ndarray, names: list[str]) -> None:
    csv.write_csv(pa.table(list(values.round(6).T), names), path)


def _calls(feature: Feature, folder: Path, api, dataset: str, points: np.ndarray, vectors: np.ndarray) -> list[Call]:
    """The same work in the library, by `fit`, over HTTP and as a batch."""
    options, family, d = {"k": 2, **feature.options}, feature.family, points.shape[1]
    names = own_names = None
    files = {"file": folder / f"vectors.{feature.form}"}
    if feature.form == "csv":
        grid, finer = np.linspace(400, 900, d), np.linspace(400, 900, d + 60)
        names, own_names = ([f"{value:.2f} nm" for value in each] for each in (grid, finer))
        vectors = np.array([np.interp(finer, grid, vector) for vector in vectors])
        _write_csv(source := folder / "points.csv", points, names)
        _write_csv(files["file"], vectors, own_names)
    else:
        np.save(source := folder / "points.npy", points)
        files["file"].write_bytes(npy(vectors) if feature.form == "npy" else vectors.tobytes())
    if feature.form == "cube":
        files["envi_header"] = folder / "vectors.hdr"
        files["envi_header"].write_text(_CUBE.format(len(vectors) // 100, d))
    index, client, url = Index(points, dimensions=names), api.client, f"/v1/datasets/{dataset}"
    upload(client, dataset, points, replace=True, dimensions=names)
    first = {"select": feature.select} if feature.select else {}
    selection = {"k": feature.select, "criterion": "aic", "time_limit": first_pass.SECONDS}
    result = "tif" if feature.form == "cube" else "csv"

    def library() -> None:
        only = {"only": index.select(vectors, **selection).indices.tolist()} if first else {}
        index.query(vectors, family=family, dimensions=own_names, **options, **only)

    flags = [f"--{name.replace('_', '-')}={value}".removesuffix("=True") for name, value in (options | first).items()]
    command = [Path(sys.executable).with_name("nearspan"), "fit", "-q", source, files["file"], f"--family={family}"]
    fit = partial(subprocess.run, [*command, *flags, "-o", folder / f"out.{result}"], check=True)

    only = {"only": index.select(vectors, **selection).indices.tolist()} if first else {}
    requests = [(f"{url}/select", _json(vectors=vectors, **selection))] if first else []
    requests.append((f"{url}/query/{family}", _json(vectors=vectors, dimensions=own_names, **options, **only)))
    sends = [Connection(api).prepare("POST", *request) for request in requests]

    def batch() -> None:
        parts = {name: (path.name, path.read_bytes()) for name, path in files.items()}
        form = {"family": family, "options": json.dumps(options | first)}
        job = ok(client.post(f"{url}/batches", files=parts, data=form), 202)
        client.get(f"/v1/jobs/{job['id']}/result", params={"format": result, **WAIT}).raise_for_status()

    return [library, fit, lambda: [send() for send in sends], batch]


def _changes(api, points: np.ndarray, added: np.ndarray) -> list[Call]:
    index, removed = Index(points), list(range(len(added)))
    upload(api.client, "changing", points, replace=True)
    body = _json(add={"points": added}, remove=removed)
    return [
        partial(index.change, added, remove=removed),
        lambda: ok(api.client.patch("/v1/datasets/changing", content=body, params=WAIT)),
    ]

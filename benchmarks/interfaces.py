"""The same work through the library, the command line, HTTP and a batch job, at several sizes."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import orjson

from benchmarks.service_common import cluster, settle
from benchmarks.timing import duration, heading, row, timed
from benchmarks.workloads import mixtures, read
from nearspan import Index
from tests.service.api.calls import WAIT, npy, ok, submit

SIZES = ((100, 100), (700, 3_000), (7_000, 3_000), (700, 30_000))  # points and vectors
OPTIONS = {"k": 2, "time_limit": None}
RICH = {"top": 3, "by_size": True, "one_per_group": True}


def table(seed: int) -> None:
    """Cones of two earthlib spectra, the cheapest search, so that everything else shows. All cores are used."""
    rng, data = np.random.default_rng(seed), read("earthlib")
    heading("Points, vectors", "Step", "Library", "`nearspan fit`", "HTTP", "Batch job")
    with tempfile.TemporaryDirectory() as folder, cluster() as running:
        settle(api := running.api())
        client = api.client
        for n, m in SIZES:
            chosen = rng.choice(len(data["points"]), n, replace=False)
            points, groups = data["points"][chosen].astype(np.float64), data["groups"][chosen]
            steps = _steps(Path(folder), client, points, groups, mixtures(points, m, 2, rng))
            for step, calls in steps.items():
                row(f"{n:,}, {m:,}", step, *(duration(timed(call, 0.7)[0]) if call else "" for call in calls))


def _steps(folder: Path, client, points, groups, vectors) -> dict[str, list[Callable[[], object] | None]]:
    index, saved, names = Index(points, groups=groups), folder / "saved.index", iter(range(1000))
    index.save(saved)
    np.savez(folder / "points.npz", points=points, groups=groups)
    np.save(folder / "one.npy", vectors[:1])
    np.save(folder / "all.npy", vectors)
    dataset, content = f"set{len(points)}-{len(vectors)}", npy(vectors)

    def upload(name: str) -> None:
        file = ("points.npz", (folder / "points.npz").read_bytes())
        ok(client.put(f"/v1/datasets/{name}/file", files={"file": file}, params=WAIT))

    def fit(*words: object) -> Callable[[], object]:
        command = [Path(sys.executable).with_name("nearspan"), "fit", "-q", *words]
        return partial(subprocess.run, command, cwd=folder, check=True)

    def ask(some, **options) -> list[Callable[[], object]]:
        body = orjson.dumps({"vectors": some, **OPTIONS, **options}, option=orjson.OPT_SERIALIZE_NUMPY)
        flags = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}") for name, value in options.items()
        ]
        many = len(some) > 1

        def batch() -> None:
            job = ok(submit(client, dataset, content, "cone", **OPTIONS, **options), 202)
            client.get(f"/v1/jobs/{job['id']}/result", params={"format": "csv", **WAIT}).raise_for_status()

        return [
            partial(index.query, some, family="cone", **OPTIONS, **options),
            fit("points.npz", "all.npy" if many else "one.npy", "-k", "2", "--family=cone", "-o", "out.csv", *flags),
            lambda: client.post(f"/v1/datasets/{dataset}/query/cone", content=body).raise_for_status(),
            batch if many else None,
        ]

    upload(dataset)
    return {
        "Build and store": [
            lambda: Index(points, groups=groups).save(saved),
            fit("points.npz", "--save-index", "other.index"),
            lambda: upload(f"{dataset}-{next(names)}"),
            None,
        ],
        "Load": [partial(Index.load, saved), None, None, None],
        "One vector": ask(vectors[:1]),
        "All vectors": ask(vectors),
        "With `top`, `by_size`, `one_per_group`": ask(vectors, **RICH),
    }

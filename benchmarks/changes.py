"""A small change to 30,000 points beside a build, in the library and over HTTP: python -m benchmarks.changes"""

import tempfile
import time

import numpy as np

from benchmarks.workloads import mixtures
from nearspan import Index
from tests.servers import Cluster
from tests.service.api.calls import WAIT, npy, ok

N, ADDED, REMOVED = 30_000, 20, 20


def point_sets(random):
    yield "Gaussian, d = 16", random.normal(size=(N + ADDED, 16))
    yield "Gaussian, d = 100", random.normal(size=(N + ADDED, 100))
    centres = random.normal(size=(300, 256))
    yield "300 clusters, d = 256", centres[random.integers(300, size=N + ADDED)] + random.normal(size=(N + ADDED, 256))


def timed(call, *arguments, **keywords):
    start = time.perf_counter()
    return call(*arguments, **keywords), time.perf_counter() - start


def main():
    random = np.random.default_rng(0)
    Index(random.random((2000, 8)), kind="graph").change(remove=[0])
    with tempfile.TemporaryDirectory() as folder, Cluster(folder, worker_threads=1) as cluster:
        client = cluster.api().client
        for number, (name, points) in enumerate(point_sets(random)):
            old, added, removed = points[:N], points[N:], random.choice(N, REMOVED, replace=False).tolist()
            changed, changing = timed(Index(old, kind="graph", threads=1).change, added, remove=removed, threads=1)
            fresh, building = timed(Index, changed.points, kind="graph", threads=1)
            vectors = mixtures(changed.points, 500, 3)
            distances = [each.query(vectors, 3, "simplex").distance.mean() for each in (changed, fresh)]
            path, change = f"/v1/datasets/set{number}", {"add": {"points": added.tolist()}, "remove": removed}
            reply, uploading = timed(client.put, f"{path}/file", files={"file": ("p.npy", npy(old))}, params=WAIT)
            assert ok(reply)["indexes"][0]["kind"] == "graph"
            reply, patching = timed(client.patch, path, json=change, params=WAIT)
            assert ok(reply)["job"]["status"] == "succeeded"
            print(
                f"{name}: change {changing:.2f} s, {changing / building:.0%} of a build; "
                f"PATCH {patching:.2f} s, {patching / uploading:.0%} of an upload with its build; "
                f"mean distance {distances[0] / distances[1]:.4f} of a fresh index's"
            )


if __name__ == "__main__":
    main()

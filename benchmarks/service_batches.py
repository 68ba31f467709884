"""Batches across workers: python -m benchmarks.service_batches [scaling] [memory] [restart]"""

import json
import sys
import time

import numpy as np

from benchmarks.service_common import cluster, megabytes, settle, spectra
from benchmarks.workloads import mixtures
from tests.servers import PATIENCE, until
from tests.service.api.calls import WAIT, hopeless_points, ok, submit, upload


def send(client, path, family, wait=0, **options):
    """Submit a file from the disk, as a user does, so that no copy in the client's memory is timed."""
    with path.open("rb") as file:
        form = {"family": family, "options": json.dumps(options)}
        reply = client.post("/v1/datasets/spectra/batches", files={"file": file}, data=form, params={"wait": wait})
    return ok(reply, 202)


def scaling():
    """The time from the start of a batch's upload to the job's end, with one worker and with two."""
    points = spectra()
    vectors = mixtures(points, 100_000, 3).astype(np.float32)
    with cluster(redis=True) as running:
        api, path, seconds = running.api(), running.folder / "vectors.npy", []
        np.save(path, vectors)
        for count in (1, 2):
            worker = running.worker(wait=True)
            upload(api.client, "spectra", points)
            ok(submit(api.client, "spectra", vectors[:5000], k=3, wait=PATIENCE), 202)
            settle(api, worker)
            start = time.perf_counter()
            job = send(api.client, path, "simplex", PATIENCE, k=3, time_limit=None)
            seconds.append(time.perf_counter() - start)
            assert job["status"] == "succeeded"
            print(f"{len(vectors):,} vectors, simplex, k = 3, {count} worker(s): {seconds[-1]:.1f} s")
    print(f"Two workers are {seconds[0] / seconds[1]:.2f} times as fast as one")


def memory():
    """The peak memory of the API and a worker, each with its children, through upload, fitting and download."""
    points = spectra()
    block = mixtures(points, 50_000, 2).astype(np.float32)
    for m in (100_000, 1_000_000):
        with cluster(redis=True) as running:
            worker, api = running.worker(wait=True), running.api()
            upload(api.client, "spectra", points)
            path = running.folder / "vectors.npy"
            np.lib.format.open_memmap(path, "w+", np.float32, (m, block.shape[1])).reshape(-1, *block.shape)[:] = block
            start = time.perf_counter()
            job = send(api.client, path, "subspace", k=2)
            steps = {"upload": time.perf_counter() - start}
            assert ok(api.client.get(f"/v1/jobs/{job['id']}", params=WAIT))["status"] == "succeeded"
            steps["job"] = time.perf_counter() - start - steps["upload"]
            for format in ("csv", "parquet", "npz"):
                start = time.perf_counter()
                with api.client.stream("GET", f"/v1/jobs/{job['id']}/result?format={format}") as reply:
                    assert sum(map(len, reply.raise_for_status().iter_raw())) > m
                steps[format] = time.perf_counter() - start
            peaks = f"API {megabytes(api, 'VmHWM'):.0f} MB, worker {megabytes(worker, 'VmHWM'):.0f} MB"
            print(f"{m:,} vectors: {peaks};", ", ".join(f"{name} {seconds:.1f} s" for name, seconds in steps.items()))


def restart():
    """How soon another worker takes the shard of one that was killed, under the default settings."""
    with cluster(redis=True) as running:
        first, client = running.worker(), running.api().client
        upload(client, "hopeless", hopeless_points())
        ok(submit(client, "hopeless", np.ones((1, 20)), "subspace", k=8, time_limit=None), 202)
        until(lambda: '.npz","attempt":1' in first.output)
        second = running.worker(wait=True)
        first.kill()
        start = time.perf_counter()
        until(lambda: '.npz","attempt":2' in second.output)
        print(f"A killed worker's shard restarted after {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    for run in (scaling, memory, restart):
        if run.__name__ in sys.argv or len(sys.argv) == 1:
            run()

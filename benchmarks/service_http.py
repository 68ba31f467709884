"""What HTTP adds to the library's time, and how soon the server is ready: python -m benchmarks.service_http"""

import itertools
import json
import time

import numpy as np

from benchmarks.service_common import Connection, cluster, settle, spectra
from benchmarks.workloads import mixtures
from nearspan import Index
from tests.service.api.calls import WAIT, npy, ok, query, result, submit, upload


def medians(calls, rounds):
    """Milliseconds for each call. They take turns, so that each meets the same conditions."""
    times = np.zeros((rounds + 1, len(calls)))
    for row in times:
        for place, call in enumerate(calls):
            start = time.perf_counter()
            call()
            row[place] = time.perf_counter() - start
    return np.median(times[1:], axis=0) * 1e3


def body(vectors, k):
    return json.dumps({"vectors": vectors.tolist(), "k": k, "time_limit": None}).encode()


def many_vectors(api, points):
    index, connection = Index(points), Connection(api)
    print("| 500 vectors | Library, one thread | HTTP | Ratio |\n| --- | --- | --- | --- |")
    for family, k, rounds in (("subspace", 2, 60), ("simplex", 2, 60), ("simplex", 3, 7), ("subspace", 3, 3)):
        vectors = mixtures(points, 500, k)
        library, http = medians(
            [
                lambda v=vectors, k=k, family=family: index.query(v, k, family, time_limit=None, threads=1),
                connection.prepare("POST", f"/v1/datasets/spectra/query/{family}", body(vectors, k)),
            ],
            rounds,
        )
        print(f"| {family}, k = {k} | {library:.1f} ms | {http:.1f} ms | {http / library:.2f} |")


def one_vector(api, points):
    path, content = "/v1/datasets/spectra/query/subspace", body(mixtures(points, 1, 2), 2)
    connection = Connection(api)
    clients = {
        "httpx": [lambda: api.client.get("/healthz"), lambda: api.client.post(path, content=content)],
        "a bare socket": [connection.prepare("GET", "/healthz"), connection.prepare("POST", path, content)],
    }
    print("\n| Client | /healthz | One k = 2 query | Ratio |\n| --- | --- | --- | --- |")
    for name, calls in clients.items():
        health, one = medians(calls, 2000)
        print(f"| {name} | {health:.3f} ms | {one:.3f} ms | {one / health:.2f} |")


def whole_jobs(api, points):
    client, names = api.client, (f"set{number}" for number in itertools.count())
    large, vectors = npy(mixtures(points, 10_000, 3)), mixtures(points, 100, 2)
    solve = json.dumps({"points": points.tolist(), "vectors": vectors.tolist(), "k": 2})

    def store(content):
        reply = client.put(f"/v1/datasets/{(name := next(names))}/file", files={"file": content}, params=WAIT)
        ok(query(client, name, vectors[:1], k=2))
        ok(client.delete(f"/v1/datasets/{ok(reply)['name']}"), 204)

    calls = {
        f"Upload {len(points)} points, build, query, delete": lambda: store(npy(points)),
        "The same for 10,000 points": lambda: store(large),
        f"solve: {len(points)} points and 100 vectors, k = 2": lambda: ok(client.post("/v1/solve/flat", content=solve)),
        "A batch of 100 vectors, to its result": lambda: result(
            client, ok(submit(client, "spectra", vectors, k=2), 202)["id"]
        ),
    }
    print("\n| From end to end | Time |\n| --- | --- |")
    for name, call in calls.items():
        print(f"| {name} | {medians([call], 3)[0]:,.0f} ms |")


def start_up(api):
    seconds = []
    for _ in range(3):
        api.stop()
        start = time.perf_counter()
        api.start()
        api.ready()
        seconds.append(time.perf_counter() - start)
    print(f"\nFrom the command to /readyz: {np.median(seconds):.1f} s")


def main():
    points = spectra()
    print(f"{len(points)} points in {points.shape[1]} dimensions\n")
    with cluster() as running:
        api = running.api()
        upload(api.client, "spectra", points)
        settle(api)
        many_vectors(api, points)
        one_vector(api, points)
        whole_jobs(api, points)
        start_up(api)


if __name__ == "__main__":
    main()

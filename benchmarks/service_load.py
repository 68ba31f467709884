"""Mixed load from 64 clients, while /healthz is timed: python -m benchmarks.service_load [SECONDS]"""

import asyncio
import json
import random
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import httpx
import numpy as np

from benchmarks.service_common import Connection, cluster, megabytes, spectra
from benchmarks.workloads import mixtures
from tests.service.api.calls import WAIT, hopeless_points, npy, ok, upload

CLIENTS = 64


def probe(port, seconds):
    """Milliseconds for each call of /healthz. It has its own process, so that the other clients do not delay it."""
    health, end, times = Connection(SimpleNamespace(port=port)).prepare("GET", "/healthz"), time.time() + seconds, []
    while time.time() < end:
        start = time.perf_counter()
        health()
        times.append((time.perf_counter() - start) * 1e3)
        time.sleep(0.02)
    return times


class Mix:
    """What the clients do, and how often."""

    def __init__(self, points):
        def body(vectors, **options):
            return json.dumps({"vectors": vectors.tolist(), **options}).encode()

        def ask(path, content):
            return lambda client, _: client.post(f"/v1/{path}", content=content)

        self.points, self.batch = points, npy(mixtures(points, 2000, 2))
        self.hopeless = body(np.ones((1, 20)), k=8, time_limit=None)
        one, few, many = (mixtures(points, m, 3) for m in (1, 20, 500))
        spectra = "datasets/spectra/query"
        self.actions = {
            ask(f"{spectra}/subspace", body(one, k=2)): 400,
            ask(f"{spectra}/simplex", body(few, k=3)): 150,
            ask(f"{spectra}/flat", body(many, k=2)): 40,
            ask(f"{spectra}/cone", body(one, k=3, top=5, reconstruct=True, intercept=True)): 80,
            ask(f"{spectra}/simplex", body(few, k=3, index="graph")): 40,
            ask("datasets/hopeless/query/subspace", body(np.ones((1, 20)), k=8, time_limit=0.2)): 10,
            ask("solve/simplex", body(few, k=2, points=points[:100].tolist())): 40,
            ask(f"{spectra}/simplex", body(one, k=0)): 30,
            lambda client, _: client.get("/v1/datasets"): 50,
            lambda client, _: client.get("/v1/jobs?limit=10"): 30,
            lambda client, _: client.get("/metrics"): 10,
            self.replace: 5,
            self.run_batch: 3,
            self.hang_up: 2,
        }

    async def replace(self, client, rng):
        file = {"file": ("points.npy", npy(self.points[:200] * rng.random()))}
        reply = await client.put(f"/v1/datasets/own{rng.randrange(4)}/file?replace=true&wait=600", files=file)
        await client.delete(f"/v1/jobs/{ok(reply)['job']['id']}")
        return reply

    async def run_batch(self, client, rng):
        form = {"family": "simplex", "options": '{"k": 2}'}
        job = ok(await client.post("/v1/datasets/spectra/batches", files={"file": self.batch}, data=form), 202)
        reply = await client.get(f"/v1/jobs/{job['id']}/result", params=WAIT)
        await client.delete(f"/v1/jobs/{job['id']}")
        return reply

    async def hang_up(self, client, rng):
        with suppress(httpx.ReadTimeout):
            timeout = httpx.Timeout(600, read=0.3)
            return await client.post("/v1/datasets/hopeless/query/subspace", content=self.hopeless, timeout=timeout)


async def load(url, mix, seconds):
    statuses, end = Counter(), time.time() + seconds

    async def act(number):
        rng = random.Random(number)
        async with httpx.AsyncClient(base_url=url, timeout=600, trust_env=False, verify=False) as client:
            while time.time() < end:
                [action] = rng.choices(list(mix.actions), list(mix.actions.values()))
                reply = await action(client, rng)
                statuses["hung up" if reply is None else reply.status_code] += 1

    await asyncio.gather(*map(act, range(CLIENTS)))
    return statuses


def run_load(url, seconds):
    return asyncio.run(load(url, Mix(spectra()), seconds))


def main(seconds):
    with cluster(redis=True) as running, ProcessPoolExecutor(2) as pool:
        worker, api = running.worker(wait=True), running.api()
        upload(api.client, "spectra", spectra())
        upload(api.client, "hopeless", hopeless_points())
        ok(api.client.post("/v1/datasets/spectra/indexes", json={"kind": "graph"}, params=WAIT), 202)
        pool.submit(run_load, api.url, 5).result()  # each kind of request has now loaded its code
        probing, loading = pool.submit(probe, api.port, seconds), pool.submit(run_load, api.url, seconds)
        memory = []
        for _ in range(50):
            time.sleep(seconds / 50)
            memory.append((megabytes(api), megabytes(worker)))
        statuses, times = loading.result(), probing.result()
        errors = [line for line in (api.output + worker.output).splitlines() if '"level":"error"' in line]
    print(
        f"{statuses.total():,} actions in {seconds:g} s: {dict(statuses)}; {len(errors)} errors logged",
        *errors[:5],
        sep="\n",
    )
    median, high = np.percentile(times, [50, 99])
    print(f"/healthz, {len(times):,} calls: median {median:.1f} ms, 99% within {high:.1f} ms, all {max(times):.1f} ms")
    for name, fifths in zip(("API", "worker"), np.median(np.reshape(memory, (5, 10, 2)), axis=1).T, strict=True):
        print(f"{name} with its children, in each fifth of the run:", ", ".join(f"{mb:.0f}" for mb in fifths), "MB")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 300)

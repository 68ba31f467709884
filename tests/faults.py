"""A seeded run of faults against real processes: a short one in the tests, a long one in the benchmarks.

Each round starts an upload, a replacement, a change, a build, a batch and a deletion at once, strikes at some moment,
mends what it broke, and checks everything that the service shows against what the clients were told.
"""

import json
import os
import resource
import shutil
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import httpx
import numpy as np
from redis.exceptions import OutOfMemoryError

from nearspan import Index
from nearspan.service.storage.points import PointSet
from tests.servers import PATIENCE, Cluster, until
from tests.service.api.calls import WAIT, assert_same, job, npy, ok, query, result, submit, upload

FAULTS = (
    *("kill_api", "kill_worker", "kill_child", "fill_disk"),
    *("empty_redis", "stop_redis", "freeze_redis", "evict_redis", "fill_redis"),
)
EXACT = {"k": 2, "time_limit": None}
_SPAN = 0.5  # seconds into a round within which its fault strikes


class Trial:
    """With `small_disk`, the data directory is on a file system of its own, which may be filled to the brim.

    Otherwise a limit on the size of the processes' files stands in for a full disk.
    """

    def __init__(self, cluster, seed, small_disk=False):
        self.cluster, self.rng, self.small_disk = cluster, np.random.default_rng(seed), small_disk
        self.workers = [cluster.worker(), cluster.worker()]
        self.api = cluster.api()
        self.client = self.api.client
        self.counts = Counter()
        self.contents = {}
        self.stable, self.vectors = self.content(), self.rng.random((12_000, 40))
        self.expected = Index(self.stable).query(self.vectors, family="simplex", **EXACT)
        for name in ("stable", "replaced"):
            upload(self.client, name, self.stable)
        first = self.rng.random((1100, 10))  # enough for an hnswlib graph, which follows a change
        self.contents[upload(self.client, "changed", first)["version"]] = first
        ok(self.client.post("/v1/datasets/changed/indexes", json={"kind": "graph"}, params=WAIT), 202)
        self.round = 0

    def content(self):
        points = self.rng.random((int(self.rng.integers(300, 500)), 40))
        self.contents[version_of(points)] = points
        return points

    def change(self):
        """A request that changes a dataset, with its version before and after."""
        before = ok(self.client.get("/v1/datasets/changed"))["version"]
        added, removed = self.rng.random((5, 10)), self.rng.choice(1100, 5, replace=False).tolist()
        points = np.vstack([np.delete(self.contents[before], removed, axis=0), added])
        self.contents[version_of(points)] = points
        body = {"add": {"points": added.tolist()}, "remove": removed}
        call = partial(self.client.patch, "/v1/datasets/changed", json=body, headers={"If-Match": before})
        return call, before, version_of(points)

    def strike(self, fault):
        self.round += 1
        for worker in self.workers:
            worker.ready()
        fresh, doomed = f"fresh{self.round}", f"fresh{self.round - 1}"
        new, newer = self.content(), self.content()
        before = ok(self.client.get("/v1/datasets/replaced"))["version"]
        self.client.delete("/v1/datasets/stable/indexes/graph")
        change, unchanged, changed = self.change()
        calls = {
            "change": change,
            "upload": lambda: self.client.put(f"/v1/datasets/{fresh}/file", files={"file": ("p.npy", npy(new))}),
            "replace": lambda: self.client.put("/v1/datasets/replaced?replace=true", json={"points": newer.tolist()}),
            "build": lambda: self.client.post("/v1/datasets/stable/indexes", json={"kind": "graph"}),
            "batch": lambda: submit(self.client, "stable", self.vectors, **EXACT),
            "delete": lambda: self.client.delete(f"/v1/datasets/{doomed}"),
        }
        moment = self.rng.uniform(0, _SPAN)
        with ThreadPoolExecutor(len(calls)) as pool:
            leads = self.rng.exponential(0.05, len(calls)) - 0.01  # each call starts about the moment, mostly before
            pending = {
                name: pool.submit(_after, 0 if name == "batch" and moment > _SPAN / 3 else moment - lead, call)
                for (name, call), lead in zip(calls.items(), leads, strict=True)
            }
            time.sleep(moment)
            self.counts["faults amid requests"] += any(not each.done() for each in pending.values())
            self.counts["faults amid jobs"] += bool(list((self.cluster.data / "unfinished").iterdir()))
            with getattr(self, fault)():
                replies = {name: each.result() for name, each in pending.items()}
        self.counts[fault] += 1
        told = self.acknowledged(fault, replies)
        ended = self.check(fault, told, fresh, doomed, version_of(new), version_of(newer), before)
        self.check_change(ended.get("change"), change, unchanged, changed)

    def check_change(self, status, change, before, after):
        """The change was made wholly or not at all, and a retry makes it once."""
        version = ok(self.client.get("/v1/datasets/changed"))["version"]
        assert version in {"succeeded": [after], "failed": [before], None: [before, after]}[status]
        self.counts[f"changes {status or 'unacknowledged'} and {'made' if version == after else 'not made'}"] += 1
        retry = ok(change(params=WAIT), 412 if version == after else 200)
        assert ok(self.client.get("/v1/datasets/changed"))["version"] == after, retry
        if version != after:
            ok(self.client.delete(f"/v1/jobs/{retry['job']['id']}"), 204)

    def acknowledged(self, fault, replies):
        """The bodies of the replies that said yes. Only some faults excuse any other outcome."""
        excuses = {"kill_api": [None], "fill_disk": [507]}.get(fault, [])
        told = {}
        for name, reply in replies.items():
            status = None if reply is None else reply.status_code
            if status in (200, 202, 204):
                told[name] = reply.json() if reply.content else None
            else:
                assert status in excuses or (name, status) == ("delete", 404), (fault, name, reply and reply.text)
            self.counts["requests acknowledged" if name in told else "requests refused or cut off"] += 1
        return told

    def check(self, fault, told, fresh, doomed, new, newer, before):
        client = self.client
        jobs = {each["id"]: job(client, each["id"], PATIENCE) for each in ok(client.get("/v1/jobs"))["items"]}
        for each in jobs.values():
            self.counts[f"jobs {each['status']}"] += 1
            reason = each["error"] and each["error"]["code"]
            unacknowledged = each["id"] not in str(told)
            excuses = {"fill_disk": ["disk_full"]}.get(fault, []) + ["cancelled"] * unacknowledged
            assert each["status"] == "succeeded" or reason in excuses, (fault, each)
            if each["kind"] == "batch" and each["status"] == "succeeded":
                arrays = result(client, each["id"])
                np.testing.assert_array_equal(arrays["indices"], self.expected.indices)
                np.testing.assert_allclose(arrays["distance"], self.expected.distance, rtol=1e-12)
        ended = {name: jobs[body.get("job", body)["id"]]["status"] for name, body in told.items() if body}

        datasets = {each["name"]: each for each in ok(client.get("/v1/datasets"))["items"]}
        assert set(datasets) == {path.name for path in (self.cluster.data / "datasets").iterdir()}
        assert "delete" not in told or doomed not in datasets
        assert "upload" not in told or datasets[fresh]["version"] == new
        possible = {"succeeded": [newer], "failed": [before], None: [before, newer]}[ended.get("replace")]
        assert datasets["replaced"]["version"] in possible
        assert ended.get("build") != "succeeded" or len(datasets["stable"]["indexes"]) == 2
        for name, dataset in datasets.items():
            self.check_whole(name, dataset, may_have_failed=fault == "fill_disk" or name != fresh)
            if name not in ("stable", "replaced", "changed", fresh):
                ok(client.delete(f"/v1/datasets/{name}"), 204)
        for id in jobs:
            ok(client.delete(f"/v1/jobs/{id}"), 204)
        return ended

    def check_whole(self, name, dataset, may_have_failed):
        points = self.contents[dataset["version"]]
        stored = PointSet.load(self.cluster.data / "datasets" / name / f"{dataset['version']}.points")
        np.testing.assert_array_equal(stored.points, points)
        assert dataset["replacement"] is None
        for index in dataset["indexes"]:
            if index["status"] == "failed" and may_have_failed and name.startswith("fresh"):
                assert index["error"]["code"] == "disk_full"
                continue
            assert index["status"] == "ready", dataset
            loaded = Index.load(self.cluster.data / "datasets" / name / f"{dataset['version']}.{index['id']}.index")
            np.testing.assert_array_equal(loaded.points, points)
            reply = ok(query(self.client, name, points[[7, -1]], k=1, index=index["id"]))
            assert [each["indices"] for each in reply["results"]] == [[7], [len(points) - 1]]
            assert reply["dataset_version"] == dataset["version"]

    def check_nothing_is_left_over(self):
        """Once the workers have swept, the directory holds only what its records name."""

        def clean():
            named = {"nearspan.json", ".lock", "reserve"}
            for dataset in ok(self.client.get("/v1/datasets"))["items"]:
                files = ["points", *(f"{each['id']}.index" for each in dataset["indexes"] if each["status"] == "ready")]
                named |= {f"datasets/{dataset['name']}/{dataset['version']}.{file}" for file in files}
                named.add(f"datasets/{dataset['name']}/dataset.json")
            found = (os.path.join(folder, file) for folder, _, files in os.walk(self.cluster.data) for file in files)  # noqa: PTH118
            return {os.path.relpath(path, self.cluster.data) for path in found} == named

        until(clean, "the sweep", pause=0.5)

    def check_queries_work(self):
        few = Index(self.stable).query(self.vectors[:5], family="simplex", **EXACT)
        assert_same(ok(query(self.client, "stable", self.vectors[:5], **EXACT))["results"], few)
        ok(self.client.get("/v1/datasets/stable"))
        ok(self.client.get("/readyz"))

    @contextmanager
    def kill_api(self):
        self.api.kill()
        yield
        self.api.start()
        self.api.ready()

    @contextmanager
    def kill_worker(self):
        worker = self.workers[self.rng.integers(2)]
        worker.kill()
        yield
        worker.start()

    @contextmanager
    def kill_child(self):
        for child in self.workers[self.rng.integers(2)].children():
            os.kill(child, signal.SIGKILL)
        yield

    @contextmanager
    def empty_redis(self):
        self.cluster.redis.client.flushall()
        yield

    @contextmanager
    def stop_redis(self):
        self.cluster.redis.kill()
        yield
        self.check_queries_work()
        self.cluster.redis.start()
        self.cluster.redis.ready()

    @contextmanager
    def freeze_redis(self):
        self.cluster.redis.freeze()
        yield
        self.check_queries_work()
        time.sleep(self.rng.uniform(0, 3))
        self.cluster.redis.thaw()

    @contextmanager
    def evict_redis(self):
        """Another program's keys push some of ours out."""
        redis = self.cluster.redis.client
        streams = redis.keys("*:stream")
        redis.config_set("maxmemory-policy", "allkeys-lru", "maxmemory", redis.info("memory")["used_memory"] + 100_000)
        for number in range(self.rng.integers(8, 40)):
            with suppress(OutOfMemoryError):
                redis.set(f"other:{number}", bytes(10_000))
        self.counts["streams evicted"] += len(set(streams) - set(redis.keys()))
        yield
        redis.config_set("maxmemory-policy", "noeviction", "maxmemory", 0)
        redis.delete(*(f"other:{number}" for number in range(40)))

    @contextmanager
    def fill_redis(self):
        self.cluster.redis.client.config_set("maxmemory", 1)
        yield
        self.check_queries_work()
        time.sleep(self.rng.uniform(0, 1))
        self.cluster.redis.client.config_set("maxmemory", 0)

    @contextmanager
    def fill_disk(self):
        filler = self.cluster.data.parent / "filler"
        if self.small_disk:
            spare = int(self.rng.choice([0, 0, 100_000, 1_000_000]))
            with filler.open("wb") as file:
                until(lambda: _fill(file, shutil.disk_usage(filler).free - spare))
        else:
            self.limit_files(int(self.rng.choice([100_000, 1_000_000])))
        yield
        self.check_queries_work()
        time.sleep(self.rng.uniform(0, 1))
        if self.small_disk:
            filler.unlink()
        else:
            self.limit_files(resource.RLIM_INFINITY)

    def limit_files(self, size):
        for process in (self.api, *self.workers):
            for pid in (process.popen.pid, *process.children()):
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def kills(folder, n, d, count, seed):
    """Kill a lone server with its children at random moments of changes to n points. Returns what became of them."""
    rng, outcomes = np.random.default_rng(seed), Counter()
    points, span = rng.normal(size=(n, d)), None
    with Cluster(folder, lease_seconds=1) as cluster, ThreadPoolExecutor(1) as pool:
        api = cluster.api()
        client, path = api.client, "/v1/datasets/large"
        ok(client.put(f"{path}/file", files={"file": ("p.npy", npy(points))}, params=WAIT))
        for _ in range(count + 1):  # the first only measures how long a change takes
            added, removed = rng.normal(size=(5, d)), rng.choice(n, 5, replace=False).tolist()
            old, points = points, np.vstack([np.delete(points, removed, axis=0), added])
            versions = {version_of(old): old, version_of(points): points}
            body, headers = {"add": {"points": added.tolist()}, "remove": removed}, {"If-Match": version_of(old)}
            change = partial(client.patch, path, json=body, headers=headers)
            if span is None:
                span = change(params=WAIT).elapsed.total_seconds()
                continue
            ok(client.post("/v1/preview", files={"file": ("p.npy", npy(added))}))  # its reader has started
            pending, processes = pool.submit(_after, 0, change), [api.popen.pid, *api.children()]
            time.sleep(rng.uniform(0, 1.2 * span))
            for pid in processes:
                os.kill(pid, signal.SIGKILL)
            api.popen.wait()
            told = pending.result() is not None and ok(pending.result())
            record = json.loads((cluster.data / "datasets/large/dataset.json").read_bytes())
            version = record["current"]["id"]
            loaded = Index.load(cluster.data / f"datasets/large/{version}.auto.index")
            np.testing.assert_array_equal(loaded.points, versions[version])
            state = "made" if version == version_of(points) else "pending" if record["pending"] else "not begun"
            outcomes[state] += 1
            assert not (told and state == "not begun")
            api.start()
            api.ready()
            ok(change(params=WAIT), 200 if state == "not begun" else 412)
            until(lambda: ok(client.get(path))["replacement"] is None)
            reply = ok(query(client, "large", added, k=1))
            assert reply["dataset_version"] == version_of(points)
            assert [each["indices"] for each in reply["results"]] == [[place] for place in range(n - 5, n)]
    return dict(outcomes)


def version_of(points):
    return PointSet(points, None, None, None).version().id


def _after(seconds, call):
    time.sleep(max(seconds, 0))
    with suppress(httpx.TransportError):
        return call()


def _fill(file, size):
    with suppress(OSError):  # others are writing too
        os.posix_fallocate(file.fileno(), 0, max(size, 1))
        return True

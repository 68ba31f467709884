import os
import signal
import sys
from contextlib import suppress

import numpy as np
import pytest

from tests.faults import FAULTS, Trial
from tests.servers import PATIENCE, Cluster, needs_redis, until
from tests.service.api.calls import HOPELESS, hopeless_points, job, ok, query, refused, submit, upload

pytestmark = needs_redis


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in for a full disk needs prlimit")
def test_one_fault_of_each_kind_loses_nothing(tmp_path):
    with Cluster(tmp_path, redis=True, lease_seconds=2) as cluster:
        trial = Trial(cluster, seed=1)
        for fault in FAULTS:
            trial.strike(fault)
        trial.check_nothing_is_left_over()


def test_work_waits_for_redis_and_a_worker_and_a_task_that_keeps_dying_fails(tmp_path):
    with Cluster(tmp_path, redis=True, lease_seconds=2, index_wait_seconds=0.1) as cluster:
        cluster.redis.kill()
        worker, client = cluster.worker(), cluster.api().client
        build = upload(client, "hopeless", hopeless_points(), wait=0)["job"]
        assert job(client, build["id"], 0.2)["status"] == "queued"
        refused(query(client, "hopeless", np.ones((1, 20)), k=1), 409, "index_not_ready", "worker")
        cluster.redis.start()
        assert job(client, build["id"], PATIENCE)["status"] == "succeeded"

        id = ok(submit(client, "hopeless", np.ones((1, 20)), "subspace", **HOPELESS), 202)["id"]
        until(lambda: '"task":"00000000.npz","attempt":1' in worker.output)
        worker.kill()
        worker.start()
        until(lambda: '"task":"00000000.npz","attempt":2' in worker.output)
        while (ended := job(client, id, 0.5))["status"] == "running":
            for child in worker.children():
                with suppress(ProcessLookupError):
                    os.kill(child, signal.SIGKILL)
        assert '"attempt":3' in worker.output
        assert '"attempt":4' not in worker.output
        assert (ended["status"], ended["error"]["code"]) == ("failed", "process_died")
        upload(client, "next", np.eye(2))
        assert worker.stop() == 0

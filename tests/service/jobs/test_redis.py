"""Redis servers that answer, and yet lose or refuse work."""

import numpy as np

from tests.servers import PATIENCE, Cluster, free_port, needs_redis, until
from tests.service.api.calls import job, metric, upload

pytestmark = needs_redis


def is_up(api):
    return metric(api.client, "nearspan_redis_up") == 1


def test_a_job_outlives_the_eviction_of_its_stream_and_waits_out_a_full_redis(tmp_path):
    with Cluster(tmp_path, redis=True, lease_seconds=2) as cluster:
        api, redis = cluster.api(), cluster.redis.client
        until(lambda: is_up(api))
        evicted = upload(api.client, "evicted", np.eye(2), wait=0)["job"]["id"]
        assert redis.delete(*redis.keys("*:build:stream")) == 1
        assert redis.keys("*:runs:*")
        cluster.worker()
        assert job(api.client, evicted, PATIENCE)["status"] == "succeeded"

        redis.config_set("maxmemory", 1)
        waiting = upload(api.client, "waiting", np.eye(2), wait=0)["job"]["id"]
        assert "OutOfMemoryError" in api.output
        assert job(api.client, waiting, 1.5)["status"] == "queued"
        assert not is_up(api)
        redis.config_set("maxmemory", 0)
        assert job(api.client, waiting, PATIENCE)["status"] == "succeeded"
        until(lambda: is_up(api))


def test_a_redis_without_the_commands_of_6_2_is_down_and_the_log_says_why(tmp_path):
    with Cluster(tmp_path, redis=True, redis_options=["--rename-command", "XAUTOCLAIM", ""]) as cluster:
        api = cluster.api()
        upload(api.client, "waiting", np.eye(2), wait=0)
        assert not is_up(api)
        assert "Redis 6.2 or later" in api.output


def test_the_service_starts_while_its_redis_cluster_is_down(tmp_path):
    options = ["--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1", "--cluster-port", str(free_port())]
    with Cluster(tmp_path, redis=True, redis_options=options, lease_seconds=2) as cluster:
        cluster.redis.client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        cluster.redis.stop()
        cluster.settings["redis_url"] = cluster.redis.url.replace("redis:", "redis+cluster:")
        worker, api = cluster.worker(), cluster.api()
        id = upload(api.client, "waiting", np.eye(2), wait=0)["job"]["id"]
        assert not is_up(api)
        cluster.redis.start()
        assert job(api.client, id, PATIENCE)["status"] == "succeeded"
        until(lambda: is_up(api))
        assert '"logger":"nearspan.service.jobs.worker","message":"a background chore failed' not in worker.output

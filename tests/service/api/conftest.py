from uuid import uuid4

import pytest

from tests.servers import Cluster, needs_redis


@pytest.fixture(scope="package")
def embedded(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("embedded")) as cluster:
        cluster.main = cluster.api()
        yield cluster


@pytest.fixture(scope="package")
def on_redis(tmp_path_factory):
    """Two replicas and a worker."""
    with Cluster(tmp_path_factory.mktemp("redis"), redis=True) as cluster:
        cluster.worker()
        cluster.main, cluster.replica = cluster.api(wait=False), cluster.api()
        cluster.main.ready()
        yield cluster


@pytest.fixture(params=["embedded", pytest.param("on_redis", marks=needs_redis)])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def client(embedded):
    return embedded.main.client


@pytest.fixture
def name():
    """A name that no other test's dataset has."""
    return f"set-{uuid4().hex[:8]}"

"""The deployment's essentials, and its commands and health checks run as local processes. No Docker engine is used."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

from nearspan.service.settings import Settings
from tests.servers import PATIENCE, Process, environment, free_port, needs_redis, until

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
SERVICES = COMPOSE["services"]
STEPS = re.findall(r"^([A-Z]+) +(.*)", (ROOT / "docker/Dockerfile").read_text().replace("\\\n", " "), re.MULTILINE)


def steps(instruction):
    return [text for name, text in STEPS if name == instruction]


def test_only_the_api_is_published_and_only_on_loopback():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {"api": ["${NEARSPAN_PUBLISH:-127.0.0.1:8000}:8000"]}
    assert all(COMPOSE["networks"][name]["internal"] for name in SERVICES["redis"]["networks"])
    for name in ("api", "worker"):
        assert set(SERVICES["redis"]["networks"]) <= set(SERVICES[name]["networks"])


def test_the_key_has_no_default_and_stays_out_of_git_and_the_image():
    assert SERVICES["api"]["environment"]["NEARSPAN_API_KEY"].startswith("${NEARSPAN_API_KEY:?")
    assert ".env" in (ROOT / ".gitignore").read_text().split()
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert rules[0] == "*"
    words = [word for text in steps("COPY") if not text.startswith("--from") for word in text.split()[:-1]]
    copied = [word for word in words if not word.startswith("--")]
    assert all((ROOT / path).exists() for path in copied)
    assert {f"!{path.split('/')[0]}" for path in copied} == {rule for rule in rules if rule.startswith("!")}


def test_workers_scale_share_the_data_and_get_time_to_stop():
    assert "container_name" not in SERVICES["worker"]
    for service in (SERVICES["api"], SERVICES["worker"]):
        assert f"data:{service['environment']['NEARSPAN_DATA_DIR']}" in service["volumes"]
        assert int(service["stop_grace_period"].removesuffix("s")) > Settings.model_fields["shutdown_seconds"].default


def test_nothing_runs_as_root_or_writes_outside_its_volumes():
    assert steps("USER") == ["10001:10001"]
    assert {name: service["user"] for name, service in SERVICES.items() if "user" in service} == {"redis": "redis"}
    assert all(service["read_only"] for service in SERVICES.values())


def test_the_image_suits_any_processor():
    variables = dict(pair.split("=", 1) for text in steps("ENV") for pair in text.split())
    assert variables["HNSWLIB_NO_NATIVE"] == variables["UV_NO_CACHE"] == "1"
    assert variables["NUMBA_CACHE_DIR"].startswith("/cache/")
    assert all("cache:/cache" in SERVICES[name]["volumes"] for name in ("api", "worker", "compile"))


def test_the_image_installs_the_locked_versions_with_the_makefiles_uv():
    assert re.search(r"uv==\S+", (ROOT / "Makefile").read_text())[0] in " ".join(steps("RUN")).split()
    assert ["--frozen" in text for text in steps("RUN") if "uv sync" in text] == [True, True]


class Topology:
    """The compose file's commands, with the containers' paths and addresses moved to a folder and loopback."""

    def __init__(self, folder):
        self.folder, self.processes, self.redis_port, port = folder, [], free_port(), free_port()
        self.client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE, trust_env=False)
        given = SERVICES["api"]["environment"]
        self.env = environment() | given
        self.env |= {
            "NEARSPAN_API_KEY": "secret",
            "NEARSPAN_REDIS_URL": given["NEARSPAN_REDIS_URL"].replace("//redis:6379", f"//127.0.0.1:{self.redis_port}"),
            "NEARSPAN_DATA_DIR": str(folder / "data"),
            "NEARSPAN_HOST": "127.0.0.1",
            "NEARSPAN_PORT": str(port),
        }

    def local(self, program, *arguments):
        here = {
            "redis-server": ["redis-server", "--bind", "127.0.0.1", "--port", str(self.redis_port)],
            "redis-cli": ["redis-cli", "-p", str(self.redis_port)],
        }.get(program) or [shutil.which(program, path=Path(sys.executable).parent)]
        return here + [each.replace("/opt/nearspan", str(ROOT / "docker")) for each in arguments]

    def start(self, name):
        log = self.folder / f"{name}-{len(self.processes)}.log"
        self.processes.append(Process(self.local(*SERVICES[name]["command"]), log, self.env))
        return self.processes[-1]

    def is_healthy(self, name):
        _, *command = SERVICES[name]["healthcheck"]["test"]
        return subprocess.run(self.local(*command), env=self.env, capture_output=True).returncode == 0

    def up(self, name):
        process = self.start(name)
        until(lambda: process.popen.poll() is not None or self.is_healthy(name), f"a healthy {name}", pause=0.5)
        assert process.popen.poll() is None, process.output
        return process


@pytest.fixture
def topology(tmp_path):
    topology = Topology(tmp_path)
    with topology.client:
        yield topology
    for process in topology.processes:
        process.kill()


@needs_redis
def test_the_services_start_pass_their_checks_and_finish_a_batch(topology):
    assert not any(map(topology.is_healthy, ("redis", "api", "worker")))
    redis = topology.up("redis")
    compiling = topology.start("compile")
    assert compiling.popen.wait(PATIENCE) == 0, compiling.output
    api, *workers = map(topology.up, ("api", "worker", "worker"))

    client = topology.client
    assert client.get("/v1/datasets").status_code == 401
    client.headers["Authorization"] = "Bearer secret"
    client.put("/v1/datasets/corners", params={"wait": PATIENCE}, json={"points": [[1, 0], [0, 1], [9, 9]]})
    form = {"files": {"file": ("vectors.json", "[[0.75, 0.25]]")}, "data": {"family": "simplex", "options": '{"k": 2}'}}
    job = client.post("/v1/datasets/corners/batches", params={"wait": PATIENCE}, **form).json()
    assert job["status"] == "succeeded"
    assert "optimal" in client.get(f"/v1/jobs/{job['id']}/result").text

    redis.stop()
    assert topology.is_healthy("api")
    assert not topology.is_healthy("worker")
    for process in (api, *workers):
        process.popen.terminate()
    for process in (api, *workers):
        process.popen.wait(PATIENCE)
    assert not topology.is_healthy("api")

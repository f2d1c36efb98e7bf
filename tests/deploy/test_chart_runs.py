"""The rendered containers, as local processes."""

import shutil
import signal
import socket

import pytest

from stepwell import Client
from stepwell.client.errors import ApiError
from tests.deploy.chart import container_of, expand, name_of, pod_of, port_of, render
from tests.deploy.containers import Containers, assert_the_demo_answers
from tests.deploy.programs import status_of
from tests.support.processes import wait_until

API, REDIS = "stepwell-api", "stepwell-redis"


class Release:
    def __init__(self, folder):
        self.chart = render(folder)
        self.workloads = {name_of(workload): workload for workload in self.chart.workloads}
        self.routes = {
            f"{name_of(service)}:{port['port']}": (name_of(w), port_of(w, port["targetPort"]))
            for service in self.chart.all("Service")
            for port in service["spec"]["ports"]
            for w in self.chart.selected_by(service["spec"]["selector"])
        }
        self.containers = Containers(folder, self.routes)
        self.fleet = [name for name in self.workloads if name == API or "worker" in name]

    def start(self):
        for name, workload in self.workloads.items():
            container, env = container_of(workload), self.chart.environment(workload)
            command = [expand(arg, env) for arg in container["command"] + container["args"]]
            self.containers.start(name, command, self._service_links() | env)
        self.await_ready()

    def await_ready(self):
        for name, process in self.containers.processes.items():
            process.wait_for(lambda name=name: self.passes(name, "readinessProbe"), "it was ready")

    def passes(self, name, kind):
        workload = self.workloads[name]
        probe = container_of(workload)[kind]
        if "exec" in probe:
            return self.containers.succeeds(name, probe["exec"]["command"])
        target = probe.get("httpGet") or probe["tcpSocket"]
        address = self.containers.address(name, port_of(workload, target["port"]))
        if "path" in target:
            return status_of(f"http://{address}{target['path']}") == 200
        with socket.socket() as connection:
            return connection.connect_ex(("127.0.0.1", int(address.partition(":")[2]))) == 0

    def assert_a_job_finishes(self):
        with self.client() as client:
            return assert_the_demo_answers(client)

    def client(self):
        key = self.chart.environment(self.workloads[API])["STEPWELL_API_KEYS"].partition(":")[2]
        return Client(f"http://{self.containers.address(*self.routes[f'{API}:8000'])}", key)

    def _service_links(self):
        """What Kubernetes injects unless enableServiceLinks is off."""
        env = {}
        for service in ("stepwell", "stepwell-model", *map(name_of, self.chart.all("Service"))):
            name = service.upper().replace("-", "_")
            env[f"{name}_PORT"] = env[f"{name}_PORT_1_TCP"] = "tcp://127.0.0.1:1"
            env[f"{name}_SERVICE_HOST"], env[f"{name}_SERVICE_PORT"] = "127.0.0.1", "1"
        return env


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    release = Release(tmp_path_factory.mktemp("release"))
    with release.containers:
        release.start()
        yield release


def test_the_probes_pass_and_a_job_finishes(release):
    release.assert_a_job_finishes()
    assert all(release.passes(name, "startupProbe") for name in release.fleet)
    assert all(release.passes(name, "livenessProbe") for name in [*release.fleet, REDIS])
    for name in release.fleet:
        address = release.containers.address(name, port_of(release.workloads[name], "metrics"))
        assert status_of(f"http://{address}/metrics") == 200


def test_a_redis_outage_fails_the_apis_readiness_and_nobodys_liveness(release):
    processes = release.containers.processes
    processes[REDIS].kill()
    for name in release.fleet:
        wait_until(lambda name=name: "redis.unavailable" in processes[name].log())
    assert not release.passes(API, "readinessProbe")
    assert not release.passes(REDIS, "readinessProbe")
    assert all(release.passes(name, "livenessProbe") for name in release.fleet)

    release.containers.restart(REDIS)
    release.await_ready()
    release.assert_a_job_finishes()


def test_the_documented_backup_and_restore_bring_jobs_back(release, tmp_path):
    containers, backup = release.containers, tmp_path / "backup.rdb"
    saved = release.assert_a_job_finishes()
    assert containers.succeeds(REDIS, ["redis-cli", "--rdb", str(backup)])
    with release.client() as client:
        later = client.submit("support", "Hello")

    assert containers.succeeds(REDIS, ["redis-cli", "-e", "config", "set", "appendonly", "no"])
    shutil.copy(backup, containers.folder / REDIS / "appendonly.aof")
    shutil.rmtree(containers.folder / REDIS / "appendonlydir")
    containers.processes[REDIS].signal(signal.SIGTERM)
    containers.processes[REDIS].wait()
    containers.restart(REDIS)
    release.await_ready()

    with release.client() as client:
        assert client.get(saved.id).output == saved.output
        with pytest.raises(ApiError) as missing:
            client.get(later.id)
    assert missing.value.status == 404
    release.assert_a_job_finishes()


def test_each_container_stops_cleanly_within_its_grace_period(release):
    for name in [*release.fleet, "stepwell-scripted-model", REDIS]:
        process = release.containers.processes[name]
        process.signal(signal.SIGTERM)
        grace = pod_of(release.workloads[name])["terminationGracePeriodSeconds"]
        assert process.wait(grace) == 0, process.log()

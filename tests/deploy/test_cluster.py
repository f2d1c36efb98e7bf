import base64
import json

import pytest
import yaml

from tests.deploy.chart import CHART, EVERYTHING, Manifests, name_of, pod_of, render
from tests.deploy.cluster import api_server, stand_in_definition
from tests.deploy.programs import attempt, run


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with api_server(folder):
        yield folder


@pytest.fixture
def namespace(home, request):
    return Namespace(home, f"test-{abs(hash(request.node.name))}")


class Namespace:
    """One that enforces the restricted Pod Security level."""

    def __init__(self, home, name):
        self.home, self.name = home, name
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        metadata = {"name": name, "labels": labels}
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})

    def kubectl(self, *args, how=run, **options):
        return how("kubectl", "-n", self.name, *args, home=self.home, **options)

    def create(self, *manifests, how=run):
        return self.kubectl("create", "-f", "-", input=yaml.dump_all(manifests), how=how)

    def helm(self, verb, values=None, how=run):
        options = ["-n", self.name, "--values", "-"]
        text = yaml.dump(values or {})
        return how("helm", verb, "stepwell", CHART, *options, home=self.home, input=text)

    def stored(self):
        found = self.kubectl("get", "deployments,statefulsets,secrets", "-o", "json")
        return Manifests(json.loads(found)["items"])

    def create_pods(self, how=run):
        """The level is enforced on pods, and no controller here makes them."""
        pods = []
        for workload in self.stored().workloads:
            spec = pod_of(workload)
            for name in map(name_of, workload["spec"].get("volumeClaimTemplates", [])):
                spec["volumes"].append({"name": name, "persistentVolumeClaim": {"claimName": name}})
            metadata = {"name": name_of(workload)}
            pods.append({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        return self.create(*pods, how=how)


def generations(manifests):
    return {name_of(w): w["metadata"]["generation"] for w in manifests.workloads}


def test_an_upgrade_keeps_the_made_secrets_and_replaces_only_what_changed(namespace):
    namespace.helm("install")
    before = namespace.stored()
    namespace.helm("upgrade", {"workers": {"tools": {"concurrency": 8}}})
    after = namespace.stored()
    assert after.one("Secret", "stepwell")["data"] == before.one("Secret", "stepwell")["data"]
    assert generations(after) == generations(before) | {"stepwell-worker-tools": 2}

    namespace.helm(
        "upgrade", {"workers": {"tools": {"concurrency": 8}}, "apiKeys": {"value": "a:b"}}
    )
    assert generations(namespace.stored()) == generations(after) | {"stepwell-api": 2}


def test_the_notes_command_prints_the_api_key(namespace):
    (line,) = (line for line in namespace.helm("install").splitlines() if "API_KEY=" in line)
    script = f"set -e; {line}; printenv STEPWELL_API_KEY"
    keys = base64.b64decode(namespace.stored().one("Secret", "stepwell")["data"]["api-keys"])
    assert f"default:{run('sh', '-c', script, home=namespace.home).strip()}" == keys.decode()


def test_every_default_pod_meets_the_restricted_level(namespace):
    namespace.helm("install", {"networkPolicy": {"enabled": True}})
    assert namespace.create_pods().count("created") == 5


def test_the_server_does_refuse_a_pod_below_that_level(namespace):
    lax = {"pod": {"containerSecurityContext": {"allowPrivilegeEscalation": True}}}
    namespace.helm("install", lax)
    assert "violates PodSecurity" in namespace.create_pods(how=attempt).stderr


def test_an_upgrade_can_turn_every_option_on_and_off_again(namespace, home):
    custom = render(home, EVERYTHING).all("ScaledObject", "ServiceMonitor", "PrometheusRule")
    namespace.create(*map(stand_in_definition, custom))
    namespace.kubectl("wait", "--for=condition=Established", "crd", "--all")
    namespace.helm("install")
    installed = set(generations(namespace.stored()))

    namespace.helm("upgrade", EVERYTHING)
    assert not namespace.stored().all("StatefulSet")
    assert namespace.create_pods().count("created") == 4

    namespace.helm("upgrade", {"shutdownGrace": 30})
    assert set(generations(namespace.stored())) == installed

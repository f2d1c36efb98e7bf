"""Rendering the chart, and reading its manifests as Kubernetes would."""

import base64
import re

import yaml

from tests.deploy.programs import run
from tests.support.processes import ROOT

CHART = ROOT / "helm/stepwell"

EVERYTHING = {
    "app": "shop.agents:app",
    "model": "openai:gpt-5.4",
    "imagePullSecrets": [{"name": "registry"}],
    "env": {
        "STEPWELL_MAX_BODY_BYTES": 16777216,
        "POD": {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    },
    "secretEnv": {"OPENAI_API_KEY": 'k"e: y'},
    "envFrom": [{"secretRef": {"name": "provider-keys"}}],
    "apiKeys": {"existingSecret": "keys"},
    "shutdownGrace": 100,
    "redis": {"external": {"url": "sentinel://:p%40ss@s0:26379,s1:26379/main/0"}},
    "api": {"autoscaling": {"kind": "hpa"}, "maxUnavailable": "25%"},
    "workers": {
        "model": {"autoscaling": {"kind": "keda", "minReplicas": 0}},
        "tools": {"autoscaling": {"kind": "hpa"}},
        "gpu": {
            "queues": ["render", "ocr"],
            "replicas": 0,
            "concurrency": 2,
            "env": {"STEPWELL_MAX_BODY_BYTES": 1},
            "pod": {
                "nodeSelector": {"gpu": "true"},
                "tolerations": [{"key": "gpu", "operator": "Exists"}],
                "priorityClassName": "system-cluster-critical",
                "volumes": [{"name": "cache", "emptyDir": {}}],
                "volumeMounts": [{"name": "cache", "mountPath": "/cache"}],
                "containerSecurityContext": {"readOnlyRootFilesystem": False},
            },
        },
    },
    "pod": {"labels": {"team": 7}, "annotations": {"example.com/audit": True}},
    "keda": {"prometheusUrl": "http://prometheus:9090", "authenticationRef": {"name": "auth"}},
    "ingress": {"enabled": True, "host": "a.example.com", "className": "nginx", "tlsSecret": "tls"},
    "networkPolicy": {"enabled": True},
    "monitoring": {
        "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
        "prometheusRule": {"enabled": True},
        "dashboard": {"enabled": True},
    },
}


def render(home, values=None, release="stepwell"):
    options = ["--namespace", "agents", "--values", "-"]
    text = run(
        "helm", "template", release, CHART, *options, home=home, input=yaml.dump(values or {})
    )
    return Manifests(filter(None, yaml.safe_load_all(text)))


class Manifests(list):
    def all(self, *kinds):
        return [manifest for manifest in self if manifest["kind"] in kinds]

    def one(self, kind, name):
        (found,) = (manifest for manifest in self.all(kind) if name_of(manifest) == name)
        return found

    @property
    def workloads(self):
        return self.all("Deployment", "StatefulSet")

    def selected_by(self, labels):
        return [
            workload
            for workload in self.workloads
            if labels.items() <= workload["spec"]["template"]["metadata"]["labels"].items()
        ]

    def environment(self, workload):
        """A kubelet's reading: in order, with Secrets read and earlier variables expanded."""
        env = {}
        for variable in container_of(workload).get("env", []):
            if "value" in variable:
                env[variable["name"]] = expand(variable["value"], env)
            else:
                ref = variable["valueFrom"]["secretKeyRef"]
                encoded = self.one("Secret", ref["name"])["data"][ref["key"]]
                env[variable["name"]] = base64.b64decode(encoded).decode()
        return env


def expand(text, env):
    return re.sub(r"\$\((\w+)\)", lambda match: env.get(match[1], match[0]), text)


def name_of(manifest):
    return manifest["metadata"]["name"]


def pod_of(workload):
    return workload["spec"]["template"]["spec"]


def container_of(workload):
    (container,) = pod_of(workload)["containers"]
    return container


def port_of(workload, name):
    (port,) = (port for port in container_of(workload)["ports"] if port["name"] == name)
    return port["containerPort"]

"""A real Kubernetes API server on loopback. It has no nodes, so no pod runs."""

import secrets
import ssl
from contextlib import ExitStack, contextmanager

import yaml

from tests.deploy.programs import run, status_of
from tests.support.checks import require_program
from tests.support.processes import Process, free_port


@contextmanager
def api_server(home):
    """Leaves its address in `home`/kubeconfig, where `programs.run` points every tool."""
    data, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token, key = free_port(), secrets.token_hex(16), home / "accounts.key"
    (home / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    run("openssl", "genrsa", "-out", key, "2048", home=home)
    etcd = {
        "data-dir": home / "etcd",
        "listen-client-urls": data,
        "advertise-client-urls": data,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
    }
    apiserver = {
        "etcd-servers": data,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",  # Or it would refuse to advertise loopback.
        "secure-port": port,
        "cert-dir": home,
        "token-auth-file": home / "tokens.csv",
        "authorization-mode": "RBAC",
        "service-cluster-ip-range": "10.96.0.0/24",
        "service-account-issuer": "test",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
    }
    url, certificate = f"https://127.0.0.1:{port}", home / "apiserver.crt"
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [
            {"name": "test", "cluster": {"server": url, "certificate-authority": str(certificate)}}
        ],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (home / "kubeconfig").touch(0o600)
    (home / "kubeconfig").write_text(yaml.dump(config))

    with ExitStack() as exits:
        for program, options in (("etcd", etcd), ("kube-apiserver", apiserver)):
            flags = [f"--{name}={value}" for name, value in options.items()]
            process = Process([require_program(program), *flags], home / f"{program}.log", {})
            exits.callback(process.end)
        process.wait_for((home / "apiserver.key").exists, "it had a certificate")
        access = {
            "verify": ssl.create_default_context(cafile=certificate),
            "headers": {"Authorization": f"Bearer {token}"},
        }
        process.wait_for(lambda: status_of(f"{url}/readyz", **access) == 200, "it was ready")
        yield


def stand_in_definition(manifest):
    """Lets the server store an operator's kind. It checks none of that kind's fields."""
    (group, version), kind = manifest["apiVersion"].split("/"), manifest["kind"]
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }

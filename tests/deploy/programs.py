"""Running the deployment tools, cut off from the developer's own cluster and engine."""

import os
import subprocess

import httpx2

from tests.support.checks import require_program


def attempt(program, *args, home, input=None, env=None):
    isolated = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "KUBECONFIG": str(home / "kubeconfig"),
        "DOCKER_HOST": f"unix://{home}/no-engine",
    }
    return subprocess.run(
        [require_program(program), *map(str, args)],
        input=input or "",
        env=isolated | (env or {}),
        cwd=home,
        capture_output=True,
        text=True,
        timeout=120,
    )


def run(program, *args, **options):
    done = attempt(program, *args, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def status_of(url, **options):
    """None if nothing answers."""
    try:
        return httpx2.get(url, trust_env=False, timeout=20, **options).status_code
    except httpx2.TransportError:
        return None

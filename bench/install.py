"""The peers and the servers, installed once. It needs Linux and micromamba."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
PEERS = ROOT / "bench" / "peers"
# Under root, Postgres runs as `nobody`, who must be able to reach this folder.
CACHE = Path(os.environ.get("BENCH_CACHE", ROOT / ".tools" / "bench")).resolve()


@cache
def server_programs() -> Path:
    prefix = CACHE / "servers"
    if not (prefix / "bin" / "redis-server").exists():
        if not shutil.which("micromamba"):
            sys.exit("The benchmark installs Postgres and Redis with micromamba. Put it on PATH.")
        create = ["micromamba", "create", "-qy", "-r", CACHE / "mamba", "-p", prefix]
        subprocess.check_call([*create, "-c", "conda-forge", "postgresql=18.6", "redis-server"])
    return prefix / "bin"


@cache
def python_of(peer: str) -> Path:
    venv, pins = CACHE / "venvs" / peer, PEERS / "requirements" / f"{peer}.txt"
    installed, python = venv / "pins.txt", venv / "bin" / "python"
    if not installed.exists() or installed.read_text() != pins.read_text():
        uv = ROOT / ".tools" / "uv" / "bin" / "uv"
        subprocess.check_call([uv, "venv", "-q", "--clear", "--python", sys.executable, venv])
        subprocess.check_call([uv, "pip", "install", "-q", "--python", python, "-r", pins])
        shutil.copy(pins, installed)
    return python

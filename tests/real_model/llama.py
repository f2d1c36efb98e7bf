"""SmolLM2-1.7B-Instruct on llama.cpp. What it downloads stays in .tools/real-model/."""

import contextlib
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx2

HERE = Path(__file__).parent
TOOLS = HERE.parents[1] / ".tools"
HOME = TOOLS / "real-model"
REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
FILES = ["config.json", "tokenizer.json", "model.safetensors"]


def run(*command):
    subprocess.run([str(word) for word in command], check=True)


def server_program():
    installed = HOME / "llama.cpp" / "bin" / "llama-server"
    if installed.exists():
        return installed
    if on_path := shutil.which("llama-server"):
        return on_path
    if not shutil.which("micromamba"):
        raise RuntimeError("Put llama.cpp's llama-server on PATH, or micromamba to install it.")
    run(
        "micromamba",
        "create",
        "-yq",
        "-p",
        HOME / "llama.cpp",
        "-c",
        "conda-forge",
        "llama.cpp=*=cpu*",
    )
    return installed


def model_file():
    model, weights = HOME / "model.gguf", HOME / "weights"
    if model.exists():
        return model
    print(f"\nDownloading {REPOSITORY} (3.2 GB) and converting it. This happens once.")
    uv, python = shutil.which("uv") or TOOLS / "uv" / "bin" / "uv", HOME / "venv" / "bin" / "python"
    run(uv, "venv", "-q", "--allow-existing", "--python", sys.executable, HOME / "venv")
    run(uv, "pip", "install", "-q", "--python", python, "gguf", "numpy", "huggingface_hub")
    download = (
        f"snapshot_download({REPOSITORY!r}, allow_patterns={FILES}, local_dir={str(weights)!r})"
    )
    run(python, "-c", f"from huggingface_hub import snapshot_download; {download}")
    unfinished = model.with_suffix(".partial")
    run(python, HERE / "to_gguf.py", weights, unfinished)
    unfinished.rename(model)
    shutil.rmtree(weights)
    return model


@contextlib.contextmanager
def serve():
    """Yields the server's base URL."""
    command = [server_program(), "-m", model_file(), "--alias", "smollm2"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # The model's own template ignores tools.
    command += ["--jinja", "--chat-template-file", HERE / "tools.jinja"]
    command += f"--host 127.0.0.1 --port {port} -t 2 -np 1 -c 2048 --offline --no-ui".split()
    log = HOME / "server.log"
    with log.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            deadline = time.monotonic() + 300
            while not is_ready(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"llama-server did not start. See {log}.")
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_ready(port):
    try:
        return httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False
